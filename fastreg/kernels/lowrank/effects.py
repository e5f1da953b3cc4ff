"""What a table holds besides low rank: its variables' levels and units, and row effects.

Tables are of unit scale. `work` has four rows as long as the table's longer side, and `eps` is the
rounding of the caller's data.
"""

import math
from typing import NamedTuple

from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import EPS, fill
from .table import Table, cells_of_row, column_of

#: How effects are fitted: not at all, by least squares, or by empirical Bayes.
NO_EFFECTS, IN_FULL, SHRUNK = range(3)

# Spreads within this factor of the median's pass for one unit, and the rest are scaled to it.
_SAME_UNIT = 2.0
# Rows that merely share a factor vary less than the columns too, but seldom this many times less.
_CLEARLY_LESS = 2.0
# In log-likelihood, of estimating a line's mean and spread: Schwarz's figure for 50 cells.
_COST_OF_A_LINE = 4.0
# From this many variables, rows get effects too. Fewer can each learn their own share in a row's.
_MANY_VARIABLES = 32
# Least-squares effects are additive in the table's own unit, up to this ratio between units.
_ADDITIVE = 5.0
# Row and column effects are fitted in turn, until they move by this share of the spread.
_SETTLED, _MOST_SWEEPS = 1e-3, 50
# Bisection finds a median among all spreads that can be squared, with no sort to compile.
_ANY_SPREAD, _MEDIAN_PRECISION = 1e150, 1e-12


class Effects(NamedTuple):
    """A table is (rest + rows[:, None] + columns)·units."""

    rows: Array
    columns: Array
    units: Array


class Moments(NamedTuple):
    """Of the observed cells in each row, or in each column."""

    counts: Array
    means: Array
    #: About the mean, and 0 if only rounding.
    squares: Array
    spreads: Array


@inline
def _clear(effects: Effects) -> None:
    fill(effects.rows, 0.0)
    fill(effects.columns, 0.0)
    fill(effects.units, 1.0)


@inline
def _rest(table: Table, effects: Effects, i: int, j: int, cell: int) -> float:
    return table.values[cell] / effects.units[j] - effects.columns[j] - effects.rows[i]


@helper
def _measure(table: Table, effects: Effects, of_rows: bool, eps: float, work: Array) -> Moments:
    """Of what the effects leave. The first pass finds the means, and the second the squares."""
    size = table.shape[0] if of_rows else table.shape[1]
    counts, means, squares, sums = work[0][:size], work[1][:size], work[2][:size], work[3][:size]
    fill(means, 0.0)
    for _ in range(2):
        for k in range(size):
            counts[k] = sums[k] = squares[k] = 0.0
        for i in range(table.shape[0]):
            for cell in cells_of_row(table, i):
                j = column_of(table, i, cell)
                k = i if of_rows else j
                deviation = _rest(table, effects, i, j, cell) - means[k]
                if deviation == deviation:
                    counts[k] += 1
                    sums[k] += deviation
                    squares[k] += deviation * deviation
        for k in range(size):
            means[k] += sums[k] / max(counts[k], 1.0)

    spreads, least = sums, math.inf
    for k in range(size):
        if squares[k] > counts[k] * (means[k] * (2 * eps + counts[k] * EPS)) ** 2:
            spreads[k] = math.sqrt(squares[k] / max(counts[k] - 1, 1.0))
            least = min(least, spreads[k])
        else:
            squares[k] = 0.0
    for k in range(size):
        if squares[k] == 0:  # it may be in any unit, and the smallest can do it no harm
            spreads[k] = (least if least < math.inf else 1.0) / max(counts[k], 1.0)
    return Moments(counts, means, squares, spreads)


@helper
def _typical_spread(lines: Moments) -> float:
    """The geometric mean over cells, which ranks Gaussian models as their likelihood does."""
    cost = freedom = 0.0
    for k in range(len(lines.counts)):
        if lines.counts[k] > 1:
            cost += (lines.counts[k] - 1) * math.log(lines.spreads[k]) + _COST_OF_A_LINE
            freedom += lines.counts[k] - 1
    return math.exp(cost / max(freedom, 1.0))


@helper
def _middle_spread(lines: Moments, upper: bool) -> float:
    """The lower or upper median of the lines that vary, by bisection; 1 if none does."""
    low, high = 1 / _ANY_SPREAD, _ANY_SPREAD
    while high > low * (1 + _MEDIAN_PRECISION):
        middle, balance, varying = math.sqrt(low * high), 0, 0
        for k in range(len(lines.counts)):
            if lines.squares[k] > 0:
                balance, varying = balance + (1 if lines.spreads[k] > middle else -1), 1
        if not varying:
            return 1.0
        low, high = (middle, high) if balance + upper > 0 else (low, middle)
    return high


@helper
def _find_units(lines: Moments, units: Array) -> float:
    """Returns the ratio of the largest to the smallest."""
    median = (_middle_spread(lines, False) + _middle_spread(lines, True)) / 2
    least, most = math.inf, 0.0
    for k in range(len(lines.counts)):
        ratio = lines.spreads[k] / median
        units[k] = ratio / min(max(ratio, 1 / _SAME_UNIT), _SAME_UNIT)
        least, most = min(least, units[k]), max(most, units[k])
    return most / least


@helper
def _refit(lines: Moments, levels: Array, shrunk: bool) -> float:
    """Add the lines' means to their levels; returns the standard deviation of the change.

    If `shrunk`, levels move to the grand mean as far as chance explains their scatter.
    """
    counts, means = lines.counts, lines.means
    cells = present = grand = within = scatter = moved = moved_squares = 0.0
    for k in range(len(counts)):
        means[k] += levels[k]
        cells, present = cells + counts[k], present + (counts[k] > 0)
        grand, within = grand + counts[k] * means[k], within + lines.squares[k]
    grand, within = grand / max(cells, 1.0), shrunk * within / max(cells - present, 1.0)
    for k in range(len(counts)):
        scatter += counts[k] * (means[k] - grand) ** 2
    # As in Akaike's criterion, effects must explain twice what chance would.
    between = max(scatter - 2 * (present - 1) * within, 0.0) / max(cells, 1.0)
    for k in range(len(counts)):
        by_chance = within / (within + max(counts[k], 1.0) * between) if within else 0.0
        change = means[k] + (grand - means[k]) * by_chance - levels[k]
        levels[k] += change
        moved, moved_squares = moved + change, moved_squares + change * change
    return math.sqrt(max(moved_squares - moved * moved / len(counts), 0.0) / len(counts))


@kernel
def variables_are_rows(table: Table, eps: float, spare: Effects, work: Array) -> bool:
    """Whether the rows vary clearly less than the columns do."""
    _clear(spare)
    across_rows = _typical_spread(_measure(table, spare, True, eps, work))
    return _CLEARLY_LESS * across_rows < _typical_spread(_measure(table, spare, False, eps, work))


class Standardising(NamedTuple):
    #: NO_EFFECTS, IN_FULL or SHRUNK.
    kind: int
    eps: float


@kernel
def standardise(
    table: Table, held: Array, how: Standardising, exact: bool, effects: Effects, work: Array
) -> None:
    """Find the effects, and leave the rest in the table. An `exact` fit is never rescaled.

    The `held` cells become NaN first: a line that summed to 0 with them would give them away.
    """
    shrunk, values = how.kind == SHRUNK, table.values
    wanted = how.kind == IN_FULL or (shrunk and not exact)
    _clear(effects)
    if wanted:
        lines = _measure(table, effects, False, how.eps, work)
        if exact or (_find_units(lines, effects.units) < _ADDITIVE and not shrunk):
            fill(effects.units, 1.0)
        for j in range(table.shape[1]):
            effects.columns[j] = lines.means[j] / effects.units[j]
    for cell in held:
        values[cell] = math.nan
    if not wanted:
        return
    for _ in range(_MOST_SWEEPS):
        lines = _measure(table, effects, False, how.eps, work)
        settled = _SETTLED * _typical_spread(lines)
        _refit(lines, effects.columns, shrunk)
        if shrunk and table.shape[1] < _MANY_VARIABLES:
            break
        if _refit(_measure(table, effects, True, how.eps, work), effects.rows, shrunk) <= settled:
            break
    for i in range(table.shape[0]):
        for cell in cells_of_row(table, i):
            values[cell] = _rest(table, effects, i, column_of(table, i, cell), cell)
