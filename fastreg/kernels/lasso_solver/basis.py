"""What the solver keeps of a design. Once loaded it is only read, so threads can share it."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, formula, helper, inline
from ..design.dense import (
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
from ..linalg.arrays import SAFE_SQUARE, careful_norm, contiguous, copy_matrix
from ..linalg.column_gram import gram_in_any_order
from ..linalg.products import correlate, gram_of_copy
from ..simd import LANES, load, sqrt, store, zeros
from ..simd.views import operand
from ..simd.workspace import Arena, take
from .factor import skewed

#: The most columns for which a single solve forms the whole Gram matrix.
WHOLE_COLUMNS = 64
_WHOLE_FOR_NEWTON = 48
# Each further penalty of a path repays this many more columns.
_COLUMNS_A_PENALTY = 6
# More targets than this repay an aligned copy of X.
_TARGETS_FOR_A_COPY = 4
#: A Gram matrix of this order is affordable however small X is.
AFFORDABLE_ORDER = 1024
# `reads_x` says that X serves as the design, uncopied.
_FLAGS = np.dtype([("finite", bool), ("reads_x", bool)])


class Basis(NamedTuple):
    """The design's columns are scaled to unit length only if copied for a whole Gram matrix."""

    design: Design
    inverse_norm: Array
    gram: Array  # empty if the solver uses a working set
    columns: Array  # at unit length, as rows, if Newton steps need them all
    flags: Array  # one record of _FLAGS


@formula
def wants_whole_gram(n: int, p: int, targets: int, penalties: int, squared: bool) -> bool:
    """Whether the Gram matrix costs less than the passes over X that it saves, and fits."""
    if not squared:  # each new model needs a Gram matrix of its own
        return p <= _WHOLE_FOR_NEWTON
    repaid = targets * (WHOLE_COLUMNS + _COLUMNS_A_PENALTY * (penalties - 1))
    return p <= min(repaid, max(n, AFFORDABLE_ORDER))


@inline
def repays_copy(targets: int) -> bool:
    return targets > _TARGETS_FOR_A_COPY


@inline
def take_basis(memory: Arena, n: int, p: int, whole: bool, newton: bool) -> Basis:
    flags, design = take(memory, 1, _FLAGS), take_design(memory, n, p)
    inverse_norm = take(memory, len(design.norm))
    columns = take(memory, (p * whole * newton, len(design.root)))
    return Basis(design, inverse_norm, take(memory, (p * whole, skewed(p))), columns, flags)


@inline
def to_unit_columns(basis: Basis, values: Array, out: Array) -> None:
    """Scale each column's value as the column itself has yet to be scaled."""
    zero, scaled = zeros(out), len(basis.gram) > 0 and not basis.flags[0].reads_x
    for j in range(0, len(basis.inverse_norm), LANES):
        value = load(zero, values, j)
        store(value if scaled else value * load(zero, basis.inverse_norm, j), out, j)


@inline
def correlations(X: Array, basis: Basis, targets: Array, out: Array) -> None:
    """Of each row of `targets` with the design's columns, before `to_unit_columns`."""
    n = row_count(basis.design)
    if basis.flags[0].reads_x:
        correlate(X, operand(targets[:, :n]), out)
    else:
        correlate(operand(basis.design.matrix[:n]), operand(targets[:, :n]), out)


@helper
def load_basis(X: Array, weights: Array, intercept: bool, copy: bool, basis: Basis) -> None:
    """`copy` says that an aligned copy of X would repay its cost."""
    design, whole = basis.design, len(basis.gram) > 0
    finite = select_rows(len(X), weights, intercept, design)
    raw = is_plain(design) and (contiguous(X) or contiguous(X.T))
    if raw and whole:
        raw = not copy and _gram_of_x(X, basis)
    else:
        finite = finite and (not raw or column_norms(X, design.norm))
    finite = finite and (raw or load_columns(X, design))
    basis.flags[0].finite, basis.flags[0].reads_x = finite, raw
    if not (whole and raw):
        reciprocals(design.norm, basis.inverse_norm)
    matrix = design.matrix[: row_count(design)]
    if whole and finite and not raw:
        scale_columns(matrix, basis.inverse_norm)
        gram_of_copy(matrix, basis.gram[:, : matrix.shape[1]], X)
    columns = basis.columns
    if len(columns) and raw:
        copy_matrix(X.T, columns)
        for j in range(len(columns)):
            for i in range(0, columns.shape[1], LANES):
                store(
                    basis.inverse_norm[j] * load(zeros(columns), columns, (j, i)), columns, (j, i)
                )
    elif len(columns) and finite:
        copy_matrix(matrix[:, : len(columns)].T, columns)


@inline
def _gram_of_x(X: Array, basis: Basis) -> bool:
    """Scale XᵀX rather than X, unless some column's squares are out of range."""
    G, norm, scale, zero = basis.gram, basis.design.norm, basis.inverse_norm, zeros(basis.gram)
    gram_in_any_order(X, G[:, : len(norm)])
    store(zero, norm, len(norm) - LANES)
    for j in range(len(G)):
        norm[j] = G[j, j]
        if not SAFE_SQUARE < G[j, j] < 1 / SAFE_SQUARE and careful_norm(X[:, j]) != 0:
            return False
    for j in range(0, len(norm), LANES):
        store(sqrt(load(zero, norm, j)), norm, j)
    reciprocals(norm, scale)
    for i in range(len(G)):
        for j in range(0, len(norm), LANES):
            store(scale[i] * load(zero, G, (i, j)) * load(zero, scale, j), G, (i, j))
    return True
