"""Norms and condition numbers."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, repeated, run
from .._checks import Array, choice
from .._results import Values
from ..kernels.base.simd import LANES
from ..kernels.base.status import Status
from ..kernels.linalg import norms
from .svd import singular_values, svd_cost


@np.errstate(all="ignore")
def _summarise(c: Chunk, A: Array, ratio: bool) -> None:
    s = singular_values(A)
    values = np.where(s[:, -1] == 0, np.inf, s[:, 0] / s[:, -1]) if ratio else s.sum(axis=1)
    c.values.reshape(len(s), -1)[:] = values[:, None]
    np.multiply(np.isnan(c.values), Status.NOT_FINITE, out=c.status, casting="unsafe")


def _vector_norms(c: Chunk) -> None:
    norms.norm_chunk(repeated(c.x, c.count), c.order, c.values, c.status)


_COND = Job(
    inputs={"A": Spec("n p", any_order=True)},
    outputs={"values": Spec()},
    result=Values,
    solve=lambda c: _summarise(c, c.A, True),
    cost=lambda c: svd_cost(c.n, c.p, vectors=False),
    grain=LANES,
)
_NUCLEAR = replace(
    _COND, inputs={"x": _COND.inputs["A"]}, solve=lambda c: _summarise(c, c.x, False)
)
_NORM = replace(
    _COND,
    inputs={"x": Spec("p")},
    solve=_vector_norms,
    cost=lambda c: 1 + 0.1 * c.p,
    may_be_empty=("p",),
)


def cond(A: ArrayLike, *, threads: int | None = None, progress: bool | None = None) -> Array:
    """The 2-norm condition number max(s) / min(s) of matrices (..., n, p); inf if min(s) = 0."""
    return run(_COND, {"A": A}, threads, progress).values


def norm(
    x: ArrayLike,
    ord: Literal[0, 1, 2, "nuc"] = 2,
    *,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The count of non-zeros (0), the sum of magnitudes (1) or the length (2) over the last axis;
    or the sum of singular values ("nuc") over the last two.
    """
    if choice("ord", ord, (0, 1, 2, "nuc")) == "nuc":
        return run(_NUCLEAR, {"x": x}, threads, progress).values
    return run(_NORM, {"x": x}, threads, progress, order=int(ord)).values
