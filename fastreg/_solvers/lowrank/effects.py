"""What a table holds besides low rank: its variables' levels and units, and row effects."""

from typing import NamedTuple

import numpy as np

from ..._inputs.containers import Array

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

#: The rows and the columns of some cells.
Cells = tuple[Array, Array]


class Effects(NamedTuple):
    """A table is (rest + rows[:, None])·units + columns."""

    rows: Array
    columns: Array
    units: Array

    @classmethod
    def none(cls, m: int, n: int) -> "Effects":
        return cls(np.zeros(m), np.zeros(n), np.ones(n))

    def rest(self, values: Array, cells: Cells) -> Array:
        rows, columns = cells
        return (values - self.columns[columns]) / self.units[columns] - self.rows[rows]

    def restore(self, rest: Array) -> None:
        rest += self.rows[:, None]
        rest *= self.units
        rest += self.columns


class _Moments(NamedTuple):
    """Of each column's observed cells. `squares` is about the mean, and 0 if only rounding."""

    counts: Array
    mean: Array
    squares: Array

    @classmethod
    def of(cls, M: Array) -> "_Moments":
        seen = ~np.isnan(M)
        count = seen.sum(axis=0)
        mean = np.sum(M, 0, float, where=seen) / count.clip(1)
        squares = np.sum(np.square(M - mean.astype(M.dtype)), 0, float, where=seen)
        rounding = mean * (2 * np.finfo(M.dtype).eps + count * np.finfo(float).eps)
        return cls(count, mean, np.where(squares > count * rounding**2, squares, 0))

    def spreads(self) -> Array:
        """A column that never varied may be in any unit, and the smallest can do it no harm."""
        spreads = np.sqrt(self.squares / (self.counts - 1).clip(1))
        least = spreads.min(where=spreads > 0, initial=spreads.max() or 1)
        return np.where(spreads > 0, spreads, least / self.counts.clip(1))

    def typical_spread(self) -> float:
        """The geometric mean over cells, which ranks Gaussian models as their likelihood does."""
        freedom = (self.counts - 1).clip(0)
        cost = freedom @ np.log(self.spreads()) + _COST_OF_A_LINE * np.count_nonzero(freedom)
        return np.exp(cost / max(freedom.sum(), 1))

    def units(self) -> Array:
        spreads, varies = self.spreads(), self.squares > 0
        ratios = spreads / np.median(spreads[varies] if varies.any() else spreads)
        return ratios / ratios.clip(1 / _SAME_UNIT, _SAME_UNIT)

    def shrunk_means(self) -> Array:
        """Empirical Bayes: means move to the grand mean as far as chance explains their scatter."""
        count, mean, cells = self.counts, self.mean, max(self.counts.sum(), 1)
        lines, grand = np.count_nonzero(count), count @ mean / cells
        within = self.squares.sum() / max(cells - lines, 1)
        # As in Akaike's criterion, effects must explain twice what chance would.
        between = max(count @ (mean - grand) ** 2 - 2 * (lines - 1) * within, 0) / cells
        return mean + (grand - mean) * (
            within / (within + count.clip(1) * between) if within else 0
        )


def variables_are_rows(M: Array) -> bool:
    """Whether the rows vary clearly less than the columns do."""
    return _CLEARLY_LESS * _Moments.of(M.T).typical_spread() < _Moments.of(M).typical_spread()


def remove_effects(M: Array, in_full: bool, rescale: bool, held: Cells) -> Effects:
    """Standardise the columns in place. Effects are shrunk, or `in_full` by least squares.

    The `held` cells become NaN first: a line that summed to 0 with them would give them away.
    """
    moments = _Moments.of(M)
    rows, units = np.zeros(len(M)), moments.units()
    if not rescale or (in_full and units.max() < _ADDITIVE * units.min()):
        units.fill(1)
    M -= moments.mean
    M /= units
    M[held] = np.nan

    def levels(lines: _Moments, removed: Array) -> Array:
        lines = lines._replace(mean=lines.mean + removed)
        return lines.mean if in_full else lines.shrunk_means()

    columns = moments.mean / units
    for _ in range(_MOST_SWEEPS):
        moments = _Moments.of(M)
        M -= (change := levels(moments, columns) - columns)
        columns += change
        if not in_full and M.shape[1] < _MANY_VARIABLES:
            break
        M -= (change := levels(_Moments.of(M.T), rows) - rows)[:, None]
        rows += change
        if change.std() <= _SETTLED * moments.typical_spread():
            break
    return Effects(rows, columns * units, units)
