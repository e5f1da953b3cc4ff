"""Turning a chunk of weighted, centred or scaled regressions into plain ones, and back again.

Each design keeps its means, scales and weights in one row of a `store`.
"""

import math

import numpy as np

from ._jit import Array, helper, inline, kernel
from .arrays import copy_matrix, fill
from .chunks import row
from .design import (
    Design,
    deviation,
    fitted_intercept,
    load_design,
    load_target,
    row_count,
    scale_columns,
    select_rows,
    take_design,
    total_weight,
)
from .magnitudes import peak
from .simd import LANES, load, store_first, zeros
from .status import Status
from .workspace import arena, operand, padded, shaped

#: Rounding the data can take a column this many eps·√p of its norm from a span that it was in.
BLUR = 4


def store_words(n: int, p: int) -> int:
    return 2 * (n + p) + 128


@inline
def stored_design(store: Array, n: int, p: int) -> Design:
    """A design without its matrix. Its `norm` holds the factor that each column was scaled by."""
    scratch = arena(store)
    columns, rows = take_design(scratch, 0, p), take_design(scratch, n, 0)
    return Design(columns.matrix, columns.mean, columns.norm, rows.rows, rows.root, rows.facts)


@helper
def stage(
    X: Array, weights: Array, intercept: bool, standardize: bool, design: Design, blur: Array
) -> float:
    """Load and scale one design, and leave the columns' factors in its `norm`.

    `blur` gets each column's relative error, which centring enlarges. Returns the worst, or NaN if
    the design is unusable.
    """
    if not load_design(X, weights, intercept, design):
        return np.nan
    worst, root = 0.0, math.sqrt(total_weight(design))
    rounding = BLUR * math.sqrt(len(blur)) * np.finfo(X.dtype).eps
    for j in range(len(blur)):
        norm = design.norm[j]
        blur[j] = rounding * (1 + abs(design.mean[j]) * root / norm if norm else 1.0)
        worst = max(worst, blur[j])
        design.norm[j] = 1 / deviation(design, norm) if standardize and norm else 1.0
    if standardize:
        scale_columns(design.matrix[: row_count(design)], design.norm)
    return worst


@kernel
def stage_designs(
    X: Array,
    transposed: bool,
    weights: Array,
    intercept: bool,
    standardize: bool,
    store: Array,
    matrices: Array,
    blur: Array,
    worst: Array,
) -> None:
    """Pack the designs, (m, n, p) with absent rows 0 and last, into the flat array `matrices`.

    That has n·LANES entries to spare. An unusable design is NaN.
    """
    (count, p), n = blur.shape, X.shape[2 if transposed else 1]
    zero, width = zeros(matrices), padded(p, matrices)
    for d in range(count):
        out, at = matrices[d * n * p :], row(X, d, count)
        design = Design(shaped(out, (n, width)), *stored_design(store[d], n, p)[1:])
        A = operand(X[at].T) if transposed else operand(X[at])
        present = operand(weights[row(weights, d, count)])
        worst[d] = stage(A, present, intercept, standardize, design, blur[d])
        if not worst[d] >= 0:
            fill(out[: n * p], np.nan)
            continue
        for i in range(row_count(design) if width > p else 0):
            for j in range(0, p, LANES):
                store_first(load(zero, design.matrix, (i, j)), out, i * p + j, p - j)
        fill(out[row_count(design) * p : n * p], 0.0)


@kernel
def describe_plain(n: int, p: int, store: Array) -> None:
    """Fill one row of a store for designs that are X itself."""
    design = stored_design(store[0], n, p)
    select_rows(n, store[0, :0], False, design)
    fill(design.mean, 0.0)
    fill(design.norm, 1.0)


@kernel
def stage_targets(y: Array, store: Array, p: int, out: Array, means: Array, work: Array) -> None:
    """Treat each y as its design was. `work` holds a row, and a register more."""
    count, n = out.shape
    for i in range(count):
        design = stored_design(store[row(store, i, count)], n, p)
        means[i] = load_target(y[row(y, i, count)], design, work)
        copy_matrix(shaped(work, (1, row_count(design))), out[i:])


@inline
def to_caller_units(design: Design, y_mean: float, solution: Array) -> float:
    """Unscale a contiguous float64 solution in place, and return its intercept."""
    for j in range(len(solution)):
        solution[j] *= design.norm[j]
    return fitted_intercept(design, y_mean, solution)


@kernel
def restore(
    solution: Array,
    store: Array,
    n: int,
    means: Array,
    wanted: Array,
    coef: Array,
    intercept: Array,
    status: Array,
) -> None:
    """Write the `wanted` instances' fits in the caller's units. What is not finite is flagged."""
    count, p = coef.shape
    for i in range(count):
        if not wanted[i]:
            continue
        design = stored_design(store[row(store, i, count)], n, p)
        intercept[i] = to_caller_units(design, means[row(means, i, count)], solution[i])
        copy_matrix(solution[i : i + 1], coef[i:])
        _flag(coef, intercept, status, i)


@kernel
def flag_failures(coef: Array, intercept: Array, status: Array) -> None:
    """For fits that need no restoring."""
    fill(intercept, 0.0)
    if not peak(shaped(coef, (coef.size,))) >= 0:
        for i in range(len(coef)):
            _flag(coef, intercept, status, i)


@inline
def _flag(coef: Array, intercept: Array, status: Array, i: int) -> None:
    if not peak(coef[i]) + 0 * intercept[i] >= 0:
        fill(coef[i], np.nan)
        intercept[i] = np.nan
        if status[i] != Status.DIVERGED:
            status[i] = Status.NOT_FINITE


@kernel
def read_columns(store: Array, n: int, means: Array, factors: Array) -> None:
    """What each design's columns were centred on, and then scaled by."""
    for d in range(len(store)):
        design = stored_design(store[d], n, means.shape[1])
        for j in range(means.shape[1]):
            means[d, j], factors[d, j] = design.mean[j], design.norm[j]
