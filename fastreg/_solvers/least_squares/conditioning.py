"""What the singular values alone tell: the condition number and the nuclear norm."""

from __future__ import annotations

from dataclasses import replace

from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, values
from ..._inputs.checks import Array
from ..._results.base import Values
from ...kernels.linalg.svd import summarise
from ...kernels.simd import LANES
from .svd import singular_values, svd_cost


def _summarise(c: Chunk, A: Array, ratio: bool) -> None:
    c.flag_nan(summarise(singular_values(A), ratio, c.values))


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


def cond(A: ArrayLike, *, threads: int | None = None, progress: bool | None = None) -> Array:
    """The 2-norm condition number max(s) / min(s) of matrices (..., n, p); inf if min(s) = 0."""
    return values(_COND, {"A": A}, threads, progress)


def nuclear_norm(x: ArrayLike, threads: int | None, progress: bool | None) -> Array:
    return values(_NUCLEAR, {"x": x}, threads, progress)
