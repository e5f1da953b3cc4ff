"""What the solver keeps of a design. Once loaded it is only read, so threads can share it."""

from typing import NamedTuple

from .._jit import Array, helper, inline
from ..arrays import contiguous
from ..design import (
    Design,
    column_norms,
    is_plain,
    load_columns,
    reciprocals,
    row_count,
    scale_columns,
    select_rows,
    take_design,
)
from ..products import gram
from ..workspace import Arena, padded, take
from .factor import skewed

#: The most columns for which a single solve forms the whole Gram matrix.
WHOLE_COLUMNS = 64
# Positions in `Basis.flags`.
_FINITE, _RAW = range(2)


class Basis(NamedTuple):
    """With a whole Gram matrix, the design's columns have unit length. Without, they are as X's."""

    design: Design
    inverse_norm: Array
    gram: Array  # empty if the solver uses a working set
    flags: Array


@inline
def wants_whole_gram(n: int, p: int, targets: int, penalties: int) -> bool:
    """Whether the Gram matrix costs less than the passes over X that it saves, and fits."""
    if penalties == 0:  # only Xᵀy is wanted, which a block of targets gets from one product
        return p <= 4 * targets and p <= max(n, 1024)
    return p <= targets * (WHOLE_COLUMNS + 6 * (penalties - 1)) and p <= max(n, 1024)


@inline
def take_basis(memory: Arena, n: int, p: int, whole: bool) -> Basis:
    flags, design = take(memory, 2), take_design(memory, n, p)
    return Basis(
        design, take(memory, padded(p, flags)), take(memory, (p * whole, skewed(p))), flags
    )


@inline
def is_finite(basis: Basis) -> bool:
    return basis.flags[_FINITE] != 0


@inline
def reads_x(basis: Basis) -> bool:
    """Whether X serves as the design, uncopied."""
    return basis.flags[_RAW] != 0


@helper
def load_basis(X: Array, weights: Array, intercept: bool, basis: Basis) -> None:
    design, whole = basis.design, len(basis.gram) > 0
    finite = select_rows(len(X), weights, intercept, design)
    raw = not whole and is_plain(design) and (contiguous(X) or contiguous(X.T))
    finite = finite and (column_norms(X, design.norm) if raw else load_columns(X, design))
    basis.flags[_FINITE], basis.flags[_RAW] = finite, raw
    reciprocals(design.norm, basis.inverse_norm)
    if whole and finite:
        matrix = design.matrix[: row_count(design)]
        scale_columns(matrix, basis.inverse_norm)
        gram(matrix, basis.gram[:, : matrix.shape[1]])
