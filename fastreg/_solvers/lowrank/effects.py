"""What a table holds besides low rank: an effect for each row and column, and columns' units."""

from typing import NamedTuple

import numpy as np

from ..._inputs.checks import Array

# Effects count from this F statistic, which is about 1 where there are none.
_SIGNIFICANT = 2.0
# With fewer cells, a column says little about its unit, or about the effects that it shares.
_FEW_CELLS = 10
# Standard errors by which row effects must spoil a column's predictions, and the rows to try.
_CLEARLY, _SAMPLE_ROWS = 4.0, 2000
# The widest spread over the lower quartile's. In a random low-rank matrix it seldom passes 10.
_UNEVEN = 20.0


def remove_effects(M: Array, always: bool) -> tuple[Array, Array]:
    """Subtract an effect from each row and column, in place, and return them.

    Unless `always`, effects that would spoil predictions stay 0.
    """
    seen = ~np.isnan(M)
    rows, columns, significant = _fit_effects(M, seen)
    if not (always or significant):  # they would only add noise of rank 2
        return 0 * rows, 0 * columns
    if not (always or _columns_share_row_effects(M[:: len(M) // _SAMPLE_ROWS + 1], columns)):
        rows, columns = 0 * rows, _column_means(M, seen)
    M -= columns
    M -= rows[:, None]
    return rows, columns


def _column_means(M: Array, seen: Array) -> Array:
    return np.sum(M, 0, float, where=seen) / seen.sum(axis=0).clip(1)


def _fit_effects(M: Array, seen: Array) -> tuple[Array, Array, bool]:
    """The row effects, the column effects, and whether chance could not explain them."""
    cells, counts = np.count_nonzero(seen), [seen.sum(axis) for axis in (1, 0)]
    sums = [np.sum(M, axis, float, where=seen) for axis in (1, 0)]
    mean = sums[0].sum() / max(cells, 1)
    sums = [total - mean * count for total, count in zip(sums, counts, strict=True)]
    links, rows = seen.astype(M.dtype), np.zeros(len(M))
    for _ in range(50):
        columns = (sums[1] - rows.astype(M.dtype) @ links) / counts[1].clip(1)
        rows, before = (sums[0] - links @ columns.astype(M.dtype)) / counts[0].clip(1), rows
        if np.abs(rows - before).max() <= 1e-6 * np.abs(rows).max():
            break
    explained, effects = rows @ sums[0] + columns @ sums[1] + cells * mean**2, sum(M.shape) - 1
    left = np.sum(np.square(M, out=links), dtype=float, where=seen) - explained
    return rows, columns + mean, explained * (cells - effects) >= _SIGNIFICANT * effects * left


def _columns_share_row_effects(M: Array, columns: Array) -> bool:
    """False if the rest of a row misleads about some column, as where that falls as others rise."""
    seen = ~np.isnan(M)
    centred = np.where(seen, M - columns.astype(M.dtype), 0)
    others = centred.sum(axis=1, keepdims=True) - centred
    others /= (seen.sum(axis=1, keepdims=True) - 1).clip(1)
    others *= seen
    harm = others * (others - 2 * centred)  # what they add to each squared error
    noise = np.sqrt(np.vecdot(harm.T, harm.T))
    return not (harm.sum(axis=0) > _CLEARLY * noise).any()


class Units(NamedTuple):
    """Each column's mean and its spread, as a share of the widest."""

    mean: Array
    spread: Array


def _spreads(M: Array) -> tuple[Array, Array]:
    """Each column's mean and spread; the spread is 0 where it says nothing about a unit."""
    seen = ~np.isnan(M)
    mean = _column_means(M, seen)
    spread = np.sqrt(_column_means(np.square(M - mean.astype(M.dtype)), seen))
    varies = (seen.sum(axis=0) >= _FEW_CELLS) & (spread > 1e3 * np.finfo(M.dtype).eps * abs(mean))
    return mean, spread * varies


def _unevenness(spread: Array) -> float:
    return spread.max() / np.quantile(spread[spread > 0], 0.25) if spread.any() else 1.0


def variables_are_rows(M: Array) -> bool:
    """Variables are the lines whose units clearly differ, or else the less numerous."""
    across, down = _unevenness(_spreads(M)[1]), _unevenness(_spreads(M.T)[1])
    return down > across if max(across, down) > _UNEVEN else len(M) < M.shape[1]


def column_units(M: Array) -> Units | None:
    """None unless some columns would drown the others.

    That shows in their spreads, or in row effects far larger than a column's own spread.
    """
    mean, spread = _spreads(M)
    if _unevenness(spread) <= _UNEVEN:
        rows, _, significant = _fit_effects(M, ~np.isnan(M))
        if not significant or rows.std() <= 2 * spread.min(where=spread > 0, initial=np.inf):
            return None
    return Units(mean, np.where(spread > 0, spread / spread.max(), 1))
