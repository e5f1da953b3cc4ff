"""From the caller's data to unit columns and a target of length near 1, and back."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import Design, load_target, row_count, total_weight
from ..design.staging import rounding_of
from ..design.units import to_caller_units
from ..lasso_solver.problem import noise
from ..linalg.arrays import fill, norm
from ..linalg.magnitudes import normalise
from ..status import Status
from .span import Span


class Data(NamedTuple):
    """Blocks of a chunk, and how to read them."""

    X: Array
    y: Array
    weights: Array
    intercept: bool
    column_eps: Array  # the precision in which the caller held each column
    target_eps: float


class Task(NamedTuple):
    capacity: int  # the most columns in a fit
    per_design: int  # instances that share a design
    whole: bool  # form the Gram matrix
    loaded: bool  # the design is ready


class Outputs(NamedTuple):
    """Each is (count, K), but `coef`, which is (count, K, p)."""

    coef: Array
    intercept: Array
    rss: Array
    n_nonzero: Array
    gap: Array
    effort: Array  # iterations or nodes
    status: Array


class Units(NamedTuple):
    """What a target was centred on and divided by."""

    mean: float
    scale: float  # NaN if it is not finite
    length: float  # once divided


@helper
def load_unit_target(y: Array, design: Design, out: Array) -> Units:
    mean, n = load_target(y, design, out), row_count(design)
    fill(out[n:], 0.0)
    length = norm(out)
    scale = normalise(out, length if length < np.inf else np.nan)
    return Units(mean, scale, length / scale)


@inline
def set_rounding(span: Span, design: Design, inverse_norm: Array, column_eps: Array) -> None:
    """Centring enlarges a column's relative error."""
    root, arithmetic = math.sqrt(total_weight(design)), noise(row_count(design))
    centred, worst = design.summary[0].centred, 0.0
    for j in range(len(column_eps)):
        growth = 1 + abs(design.mean[j]) * inverse_norm[j] * root if centred else 1.0
        span.rounding[j] = rounding_of(column_eps[j], 1) * growth + arithmetic
        worst = max(worst, span.rounding[j])
    span.tally[0].noise, span.tally[0].rounding = arithmetic, worst


@inline
def set_target(span: Span, design: Design, units: Units, eps: float) -> None:
    # The mean is no sum of many terms, so only its last rounding, half a unit, counts.
    level = abs(units.mean) / units.scale * math.sqrt(total_weight(design))
    tally = span.tally[0]
    tally.size, tally.coef_squares = 0, 0.0
    tally.floor = (rounding_of(eps, 1) * units.length + 0.5 * eps * level) ** 2
    tally.rss = tally.squares = units.length**2


class Solution(NamedTuple):
    """A fit in the solver's units."""

    support: Array
    coef: Array  # by slot
    rss: float


@inline
def record(
    solution: Solution,
    design: Design,
    inverse_norm: Array,
    units: Units,
    blank: Array,
    out: Outputs,
    at: tuple[int, int],
) -> None:
    """As `record_columns`. `blank` is zeros by column, and stays so."""
    support = solution.support
    for slot in range(len(support)):
        blank[support[slot]] = solution.coef[slot]
    record_columns(blank, len(support), solution.rss, design, inverse_norm, units, out, at)
    for slot in range(len(support)):
        blank[support[slot]] = 0.0


@inline
def record_columns(
    by_column: Array,
    size: int,
    rss: float,
    design: Design,
    inverse_norm: Array,
    units: Units,
    out: Outputs,
    at: tuple[int, int],
) -> None:
    """Write a fit, as converged unless it overflows."""
    coef = out.coef[at[0], at[1]]
    intercept = to_caller_units(design, by_column, inverse_norm, units.scale, units.mean, coef)
    if intercept != intercept:
        fill(coef, np.nan)
    out.intercept[at], out.n_nonzero[at] = intercept, size
    out.rss[at] = rss * units.scale * units.scale
    out.status[at] = Status.CONVERGED if intercept == intercept else Status.NOT_FINITE


@helper
def give_up(out: Outputs, i: int) -> None:
    for a in range(out.status.shape[1]):
        fill(out.coef[i, a], np.nan)
        out.intercept[i, a] = out.rss[i, a] = out.gap[i, a] = np.nan
        out.status[i, a], out.n_nonzero[i, a], out.effort[i, a] = Status.NOT_FINITE, 0, 0
