"""The cells of a table with gaps: all of them, or a list of the observed ones."""

import math
from typing import NamedTuple

from numba import intp

from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import SAFE_SQUARE, fill

_POWER_STEPS = 12


class Table(NamedTuple):
    """Row i has `values[starts[i]:starts[i + 1]]`, in the same run of `columns`, which rise.

    Without `starts` and `columns`, every row is there in full. A value of NaN is missing.
    """

    shape: tuple[int, int]
    starts: Array
    columns: Array
    values: Array


@inline
def cells_of_row(table: Table, i: int) -> range:
    if len(table.starts):
        return range(intp(table.starts[i]), intp(table.starts[i + 1]))
    return range(i * table.shape[1], (i + 1) * table.shape[1])


@inline
def column_of(table: Table, i: int, cell: int) -> int:
    return intp(table.columns[cell]) if len(table.starts) else cell - i * table.shape[1]


@kernel
def rough_norm(table: Table, work: Array) -> float:
    """‖·‖₂ from below by power iteration, with 0 for what is missing. `work` has two rows."""
    v, image, size = work[0][: table.shape[1]], work[1][: table.shape[1]], 1.0
    for j in range(len(v)):
        image[j] = math.sin(1.0 + j * j)  # as good as random, and the same in every call
    for _ in range(_POWER_STEPS):
        for j in range(len(v)):
            v[j] = image[j] / size
        fill(image, 0.0)
        for i in range(table.shape[0]):
            product = 0.0
            for cell in cells_of_row(table, i):
                product += _or_zero(table.values[cell]) * v[column_of(table, i, cell)]
            for cell in cells_of_row(table, i):
                image[column_of(table, i, cell)] += _or_zero(table.values[cell]) * product
        size = SAFE_SQUARE  # never 0, since it divides
        for j in range(len(v)):
            size += image[j] * image[j]
        size = math.sqrt(size)
    return math.sqrt(size)


@inline
def _or_zero(value: float) -> float:
    return value if value == value else 0.0
