"""Turning a chunk of weighted, centred or scaled regressions into plain ones, and back again."""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, formula, helper, inline, kernel
from ..linalg.arrays import fill
from ..linalg.magnitudes import peak
from ..simd import LANES
from ..simd.views import operand, oriented, shaped
from ..status import Status
from .dense import (
    SUMMARY,
    Design,
    deviation,
    load_design,
    load_target,
    row_count,
    scale_columns,
    total_weight,
)
from .units import to_caller_units

# Rounding the data can take a column this many eps·√p of its norm from a span that it was in.
_ROUNDING = 2
# Half precision is only for storing data, whose errors therefore do not add up over columns.
_MOST_ROUNDING = 2.0**-10


class Staged(NamedTuple):
    """A stack of designs: the fields of `Design`, with a row for each."""

    matrices: Array  # absent rows are 0 and last; an unusable design is NaN
    means: Array
    factors: Array  # what each column was multiplied by, in the place of its norm
    rows: Array
    roots: Array
    summaries: Array


def empty_stack(count: int, n: int, p: int) -> Staged:
    means, factors = np.empty((2, count, -(-p // LANES) * LANES))
    rows, roots = np.empty((count, n), np.uint32), np.empty((count, n + LANES))
    return Staged(np.empty((count, n, p)), means, factors, rows, roots, np.empty(count, SUMMARY))


@inline
def _design(stack: Staged, d: int) -> Design:
    columns = stack.matrices[d], stack.means[d], stack.factors[d]
    return Design(*columns, stack.rows[d], stack.roots[d], stack.summaries[d:])


@formula
def rounding_of(eps: float, p: int) -> float:
    """The relative error of one of p columns that have precision `eps` and are not centred."""
    return min(_ROUNDING * math.sqrt(p) * eps, _MOST_ROUNDING)


@helper
def stage(
    X: Array, weights: Array, intercept: bool, standardize: bool, design: Design, rounding: Array
) -> float:
    """Load and scale one design, and leave the columns' factors in its `norm`.

    `rounding` holds each column's relative error, which centring enlarges. Returns the worst, or
    NaN if the design is unusable.
    """
    if not load_design(X, weights, intercept, design):
        return np.nan
    worst, root = 0.0, math.sqrt(total_weight(design))
    for j in range(len(rounding)):
        norm = design.norm[j]
        rounding[j] *= 1 + abs(design.mean[j]) * root / norm if norm else 1.0
        worst = max(worst, rounding[j])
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
    centre: Array,
    standardize: bool,
    stack: Staged,
    rounding: Array,
    worst: Array,
) -> None:
    count, n, p = stack.matrices.shape
    for d in range(count):
        design, A = _design(stack, d), oriented(X[row(X, d, count)], transposed)
        present, flat = operand(weights[row(weights, d, count)]), shaped(design.matrix, (n * p,))
        worst[d] = stage(
            A, present, centre[row(centre, d, count)], standardize, design, rounding[d]
        )
        if worst[d] >= 0:
            fill(flat[row_count(design) * p :], 0.0)
        else:
            fill(flat, np.nan)


@kernel
def stage_targets(y: Array, stack: Staged, out: Array, means: Array) -> None:
    """Treat each y as its design was."""
    count, run = len(out), len(out) // len(stack.means)
    for d in range(len(stack.means)):
        design = _design(stack, d)
        for i in range(d * run, (d + 1) * run):
            means[i] = load_target(y[row(y, i, count)], design, out[i])
            fill(out[i, row_count(design) :], 0.0)


@kernel
def restore(
    solution: Array, stack: Staged, means: Array, coef: Array, intercept: Array, status: Array
) -> None:
    """Write fits in the caller's units. What is not finite is flagged."""
    count = len(coef)
    for i in range(count):
        design, y_mean = _design(stack, row(stack.means, i, count)), means[row(means, i, count)]
        intercept[i] = to_caller_units(design, solution[i], design.norm, 1.0, y_mean, coef[i])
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
