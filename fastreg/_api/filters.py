"""Filters and condition numbers of spectra."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, repeated, values
from .._inputs.checks import NON_NEGATIVE, POSITIVE, STEPS, Array, choice
from .._results.base import Iterates
from ..kernels.filters import conditions
from ..kernels.filters.paths import filter_chunk, filter_workspace
from ..kernels.simd import LANES

# With fewer steps than these, lanes are better filled with instances, or else with one spectrum.
_SOME_STEPS, _FEW_STEPS = 64, 8


def _filter_into(z: Array, c: Chunk) -> None:
    blocks = c.s, c.steps, c.step_size, c.l2, c.z0
    filter_chunk(blocks, c.status, c.stable_step, z, filter_workspace(c.r))


def _track_condition(c: Chunk) -> None:
    blocks: tuple[Array, ...] = c.s, c.steps, c.step_size, c.l2, c.z0
    track = conditions.across_steps
    if c.K < _SOME_STEPS and c.batch_count >= LANES and len(c.steps) == 1:
        blocks = tuple(a if len(a) == 1 else repeated(a, c.count) for a in blocks)
        track = conditions.across_instances
    elif c.K < _FEW_STEPS:
        _filter_into(z := np.empty((c.count, c.K, c.r)), c)
        return conditions.from_filters(c.s, z, c.weak_strong, c.values)
    work = conditions.condition_workspace(c.r, min(c.K, _SOME_STEPS))
    track(blocks, c.weak_strong, c.status, c.stable_step, c.values, work)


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
    cost=lambda c: (0.1 * c.K + 2) * (c.r + 4),
    grain=LANES,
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
    return values(_FILTER, arguments, threads, progress)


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
    return values(_CONDITION, arguments, threads, progress, weak_strong=weak_strong)
