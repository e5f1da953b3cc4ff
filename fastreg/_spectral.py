"""Filters and condition numbers of spectra."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._batch import Chunk, Job, Spec, run
from ._checks import NON_NEGATIVE, POSITIVE, STEPS, Array, choice
from ._results import Iterates, Values
from .kernels.descent import filter_paths

# With fewer steps than this, lanes are better filled with spectra than with steps.
_FEW_STEPS = 8


def _filter_into(z: Array, c: Chunk) -> None:
    filter_paths.check_spectra(c.s, c.step_size, c.l2, c.z0, c.status, c.stable_step)
    work = filter_paths.filter_workspace(c.r)
    filter_paths.filter_chunk(c.s, c.steps, c.step_size, c.l2, c.z0, c.status, z, work)


def _track_condition(c: Chunk) -> None:
    if c.K < _FEW_STEPS:
        z = np.empty((c.count, c.K, c.r))
        _filter_into(z, c)
        filter_paths.stored_condition_chunk(c.s, z, c.weak_strong, c.values)
    else:
        filter_paths.check_spectra(c.s, c.step_size, c.l2, c.z0, c.status, c.stable_step)
        work = filter_paths.filter_workspace(c.r)
        filter_paths.condition_chunk(
            c.s, c.steps, c.step_size, c.l2, c.z0, c.weak_strong, c.status, c.values, work
        )


_FILTER = Job(
    inputs={
        "s": Spec("r"),
        "steps": Spec("K?", float, STEPS),
        "step_size": Spec("", float, POSITIVE),
        "l2": Spec("", float, NON_NEGATIVE),
        "z0": Spec("r", float, optional=True),
    },
    outputs={"values": Spec("K r"), "stable_step": Spec("", float)},
    result=Iterates,
    solve=lambda c: _filter_into(c.values, c),
    cost=lambda c: 10 + 0.5 * (c.K + 4) * c.r,
)
_CONDITION = replace(
    _FILTER,
    outputs={**_FILTER.outputs, "values": Spec("K")},
    solve=_track_condition,
    cost=lambda c: 10 + 0.1 * c.K * (c.r + 4) + 10 * c.r,
)
_RIDGE = Job(
    inputs={"s": Spec("r"), "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec("r")},
    result=Values,
    solve=lambda c: filter_paths.ridge_chunk(c.s, c.l2, c.status, c.values),
    cost=lambda c: 3 + c.r,
)


def gd_filter(
    s: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike,
    l2: ArrayLike = 0,
    z0: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The filter of gradient descent, z_k = (1 − a·l2 − a·s²)·z_{k−1} + a·s, with a = step_size.

    With X = U·diag(s)·Vᵀ, the k-th iterate is V·diag(z_k)·Uᵀy. Singular values `s` and the start
    `z0` (default 0) are (..., r), and `steps` is (..., K) or a scalar. Returns (..., K, r), at a
    cost that does not grow with the steps.
    """
    arguments = {"s": s, "steps": steps, "step_size": step_size, "l2": l2, "z0": z0}
    return run(_FILTER, arguments, threads, progress).values


def gd_condition(
    s: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike,
    l2: ArrayLike = 0,
    z0: ArrayLike | None = None,
    kind: Literal["max_min", "weak_strong"] = "max_min",
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The condition number of `gd_filter` at each step, (..., K), without storing the filter.

    "max_min" is max|z_k| / min|z_k|, the 2-norm condition number of the map from y to w_k; it is
    infinite where some z_k is 0. "weak_strong" is z_k at the smallest s over z_k at the largest,
    which rises as regularisation weakens; it is NaN where both are 0, as at step 0.
    """
    weak_strong = choice("kind", kind, ("max_min", "weak_strong")) == "weak_strong"
    arguments = {"s": s, "steps": steps, "step_size": step_size, "l2": l2, "z0": z0}
    return run(_CONDITION, arguments, threads, progress, weak_strong=weak_strong).values


def ridge_filter(
    s: ArrayLike, l2: ArrayLike = 0, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """The filter of ridge, s / (s² + l2), or of OLS at l2 = 0; it is 0 where s = 0. (..., r)."""
    return run(_RIDGE, {"s": s, "l2": l2}, threads, progress).values
