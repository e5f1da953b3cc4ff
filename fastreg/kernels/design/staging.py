"""Turning a chunk of weighted, centred or scaled regressions into plain ones, and back again.

Each design keeps its means, scales and weights in one row of a `store`.
"""

import math

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import fill
from ..linalg.magnitudes import peak
from ..simd import LANES, largest, load, load_first, maximum, store_first, total, zeros
from ..simd.views import operand, oriented, shaped
from ..simd.workspace import arena
from ..status import Status
from .dense import (
    Design,
    deviation,
    load_design,
    load_target,
    row_count,
    scale_columns,
    select_rows,
    take_design,
    total_weight,
)

# Rounding the data can take a column this many eps·√p of its norm from a span that it was in.
_BLUR = 2


def store_words(n: int, p: int) -> int:
    return 2 * (n + p) + 128


@inline
def stored_design(store: Array, n: int, p: int) -> Design:
    """A design without its matrix. Its `norm` holds the factor that each column was scaled by."""
    scratch = arena(store)
    columns, rows = take_design(scratch, 0, p), take_design(scratch, n, 0)
    return Design(columns.matrix, columns.mean, columns.norm, rows.rows, rows.root, rows.facts)


@kernel
def rounding(X: Array) -> float:
    """The blur of a column of X that has not been centred."""
    return _BLUR * math.sqrt(X.shape[-1]) * np.finfo(X.dtype).eps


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
    for j in range(len(blur)):
        norm = design.norm[j]
        blur[j] = rounding(X) * (1 + abs(design.mean[j]) * root / norm if norm else 1.0)
        worst = max(worst, blur[j])
        # A factor of 0 gives an empty column a coefficient of exactly 0.
        design.norm[j] = (1 / deviation(design, norm) if standardize else 1.0) if norm else 0.0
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
    """Fill `matrices` (m, n, p), where absent rows are 0 and last. An unusable design is NaN."""
    count, n, p = matrices.shape
    for d in range(count):
        at, out = row(X, d, count), shaped(matrices[d], (n * p,))
        design = Design(matrices[d], *stored_design(store[d], n, p)[1:])
        A = oriented(X[at], transposed)
        present = operand(weights[row(weights, d, count)])
        worst[d] = stage(A, present, intercept, standardize, design, blur[d])
        if worst[d] >= 0:
            fill(out[row_count(design) * p :], 0.0)
        else:
            fill(out, np.nan)


@kernel
def describe_plain(X: Array, store: Array, blur: Array, worst: Array) -> None:
    """As `stage_designs`, in one row, for designs that are X itself."""
    _, n, p = X.shape
    design, worst[0] = stored_design(store[0], n, p), rounding(X)
    fill(blur[0], worst[0])
    select_rows(n, store[0, :0], False, design)
    fill(design.mean, 0.0)
    fill(design.norm, 1.0)


@kernel
def stage_targets(y: Array, store: Array, p: int, out: Array, means: Array) -> None:
    """Treat each y as its design was."""
    (count, n), run = out.shape, len(out) // len(store)
    for d in range(len(store)):
        design = stored_design(store[d], n, p)
        for i in range(d * run, (d + 1) * run):
            means[i] = load_target(y[row(y, i, count)], design, out[i])
            fill(out[i, row_count(design) :], 0.0)


@inline
def to_caller_units(design: Design, y_mean: float, solution: Array, out: Array) -> float:
    """Unscale a solution into `out`, and return its intercept, or NaN if either does not fit."""
    zero = offset = size = zeros(design.norm)
    for j in range(0, len(solution), LANES):
        coef = load_first(zero, solution, j, len(out) - j) * load(zero, design.norm, j)
        store_first(coef, out, j, len(out) - j)
        offset, size = offset + coef * load(zero, design.mean, j), maximum(abs(coef), size)
    return y_mean - total(offset) if largest(size) <= np.finfo(out.dtype).max else np.nan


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
        intercept[i] = to_caller_units(design, means[row(means, i, count)], solution[i], coef[i])
        if not abs(intercept[i]) < np.inf:
            _flag(coef, intercept, status, i)


@kernel
def flag_failures(coef: Array, intercept: Array, status: Array) -> None:
    """For fits that need no restoring."""
    fill(intercept, 0.0)
    if not peak(shaped(coef, (coef.size,))) >= 0:
        for i in range(len(coef)):
            if not peak(coef[i]) >= 0:
                _flag(coef, intercept, status, i)


@inline
def _flag(coef: Array, intercept: Array, status: Array, i: int) -> None:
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
