"""Sparse products: sums of those rows of a matrix where a vector is not zero."""

from typing import Any

from ..compiler.jit import Array, Compiled, inline
from ..simd import Vector, lanes, list_places, load, load_first, store, zeros


def by_strips(strip: Compiled) -> Compiled:
    """Make `run(row, args)`, which covers a row of whole registers with vectors as wide as fit.

    It calls `strip(zero vector, position, *args)` for each, and says whether any returned True.
    """

    @inline
    def run(row: Array, args: tuple[Any, ...]) -> bool:
        j, width, flagged = 0, lanes(row), False
        while j < len(row):
            left = len(row) - j
            if left >= 8 * width:
                flagged, j = flagged | strip(zeros(row, 8), j, *args), j + 8 * width
            elif left == 5 * width:
                flagged, j = flagged | strip(zeros(row, 5), j, *args), j + 5 * width
            elif left >= 4 * width:
                flagged, j = flagged | strip(zeros(row, 4), j, *args), j + 4 * width
            elif left == 3 * width:
                flagged, j = flagged | strip(zeros(row, 3), j, *args), j + 3 * width
            elif left == 2 * width:
                flagged, j = flagged | strip(zeros(row, 2), j, *args), j + 2 * width
            else:
                flagged, j = flagged | strip(zeros(row, 1), j, *args), j + width
        return flagged

    return run


@inline
def add_rows(sums: Vector, M: Array, x: Array, rows: Array, j: int) -> Vector:
    """sums + Σ x[i]·M[i, j:] over i in `rows`. If x has two axes, x[i] has a weight a lane."""
    for k in range(len(rows)):
        weight = x[rows[k]] if x.ndim == 1 else load(zeros(x), x, (rows[k], 0))
        sums += weight * load(sums, M, (rows[k], j))
    return sums


@inline
def _combine_strip(zero: Vector, j: int, M: Array, x: Array, rows: Array, out: Array) -> bool:
    store(add_rows(zero, M, x, rows, j), out, j)
    return False


_combine = by_strips(_combine_strip)


@inline
def combine(M: Array, x: Array, rows: Array, out: Array) -> None:
    """out = Σ x[i]·M[i] over i in `rows`, an index array. M's rows and out hold whole registers."""
    _combine(out, (M, x, rows, out))


@inline
def find_support(w: Array, out: Array) -> int:
    """List where w, of whole registers, is not zero; return how many places that is.

    Places from len(out) on are padding, which a NaN may have reached, and do not count.
    """
    size = 0
    for j in range(0, len(w), lanes(w)):
        size = list_places(load_first(zeros(w), w, j, len(out) - j) != 0, j, out, size)
    return size
