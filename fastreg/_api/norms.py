"""The L0, L1, L2 and nuclear norms, and the condition number."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, cast

from numpy.typing import ArrayLike

from .._batch import Job, Spec, is_small_and_dense, values
from .._inputs.checks import choice
from .._inputs.containers import Array
from .._results.base import Values
from .._solvers import norms

_NORM = Job(
    inputs={"x": Spec("p")},
    outputs={"values": Spec()},
    result=Values,
    solve=norms.solve_norm,
    cost=norms.norm_cost,
    may_be_empty=("p",),
)
_COND = Job(
    inputs={"A": Spec("n p", any_order=True)},
    outputs={"values": Spec()},
    result=Values,
    solve=norms.solve_cond,
    cost=norms.spectrum_cost,
    grain=8,
    scratch=norms.spectrum_scratch,
)
_NUCLEAR = replace(_COND, inputs={"x": _COND.inputs["A"]}, solve=norms.solve_nuclear)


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
    small = threads is progress is None and is_small_and_dense(x) and x.ndim <= 2
    if small and (found := norms.small_norms(cast(Array, x), int(ord))) is not None:
        return found
    return values(_NORM, {"x": x}, threads, progress, order=int(ord))


def cond(A: ArrayLike, *, threads: int | None = None, progress: bool | None = None) -> Array:
    """The 2-norm condition number max(s) / min(s) of matrices (..., n, p); inf if min(s) = 0."""
    return values(_COND, {"A": A}, threads, progress)
