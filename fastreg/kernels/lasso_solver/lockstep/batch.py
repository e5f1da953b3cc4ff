"""A chunk's inputs and outputs, and the instances that may enter the lanes."""

from typing import Any, NamedTuple

from ...chunks import row
from ...compiler.jit import Array, inline
from ...simd import LANES, Vector, bits
from ...status import Status

# Squared lengths between this and its reciprocal can be multiplied and divided freely.
_SAFE = 1e-60


class Batch(NamedTuple):
    """Blocks of a chunk, with empty rows where an option is absent."""

    weights: Array
    y: Array
    l1: Array  # with one column, as is `l2`
    l2: Array
    factors: Array
    kind: Any  # L1, a `Group` without factors, or a `Simplex`


class Fits(NamedTuple):
    coef: Array
    intercept: Array
    gap: Array
    n_iter: Array
    status: Array


@inline
def in_range(squares: Vector) -> int:
    return bits(squares > _SAFE) & bits(squares < 1 / _SAFE)


@inline
def load_penalties(batch: Batch, first: int, count: int, l1: Array, l2: Array) -> None:
    """Of the instances from `first`, into arrays of (1, LANES)."""
    for lane in range(LANES):
        i = min(first + lane, count - 1)
        l1[0, lane], l2[0, lane] = (
            batch.l1[row(batch.l1, i, count), 0],
            batch.l2[row(batch.l2, i, count), 0],
        )


@inline
def record(out: Fits, i: int, intercept: float, gap: float, objective: float, moves: float) -> None:
    out.gap[i] = min(gap / objective, 1.0) if gap else 0.0
    out.intercept[i], out.n_iter[i], out.status[i] = intercept, moves, Status.CONVERGED
