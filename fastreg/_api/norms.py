"""The L0, L1, L2 and nuclear norms, and the condition number."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, is_small_and_dense, repeated, values
from .._inputs.checks import choice
from .._inputs.containers import Array
from .._results.base import Values
from .._solvers.least_squares import gram, svd
from ..kernels.linalg.norms import norm_chunk
from ..kernels.linalg.svd import summarise


def _measure(c: Chunk) -> None:
    c.flag_nan(norm_chunk(repeated(c.x, c.count), c.order, c.values))


def _summarise(c: Chunk, matrices: Array, ratio: bool) -> None:
    c.flag_nan(summarise(gram.singular_values(matrices, c.batch_count), ratio, c.values))


_NORM = Job(
    inputs={"x": Spec("p")},
    outputs={"values": Spec()},
    result=Values,
    solve=_measure,
    cost=lambda c: 1 + 0.1 * c.p,
    may_be_empty=("p",),
)
_COND = Job(
    inputs={"A": Spec("n p", any_order=True)},
    outputs={"values": Spec()},
    result=Values,
    solve=lambda c: _summarise(c, c.A, True),
    cost=lambda c: svd.cost(c.n, c.p, vectors=False),
    grain=8,
)
_NUCLEAR = replace(
    _COND, inputs={"x": _COND.inputs["A"]}, solve=lambda c: _summarise(c, c.x, False)
)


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
        return values(_NUCLEAR, {"x": x}, threads, progress)
    if threads is progress is None and is_small_and_dense(x) and x.ndim <= 2:
        rows = x if x.ndim == 2 else x[None]
        out = np.empty(len(rows), x.dtype)
        if norm_chunk(rows, int(ord), out):
            return out if x.ndim == 2 else out[0]
    return values(_NORM, {"x": x}, threads, progress, order=int(ord))


def cond(A: ArrayLike, *, threads: int | None = None, progress: bool | None = None) -> Array:
    """The 2-norm condition number max(s) / min(s) of matrices (..., n, p); inf if min(s) = 0."""
    return values(_COND, {"A": A}, threads, progress)
