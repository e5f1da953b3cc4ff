"""Matrices as left @ right.T, with any batch axes."""

import math

import numpy as np

from .._inputs.containers import Array

# Rows of the factors are gathered so many numbers at a time, which stay in the cache.
_BLOCK_NUMBERS = 1 << 15
# A singular value under so many roundings of the whole matrix is left out.
_ROUNDINGS = 4


def cells_of(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """The cells at two vectors of positions, without forming the matrix."""
    out = np.empty((*left.shape[:-2], len(rows)), left.dtype)
    run = 1 + _BLOCK_NUMBERS // max(left.size // left.shape[-2], 1)
    for first in range(0, len(rows), run):
        part = slice(first, first + run)
        out[..., part] = np.vecdot(left.take(rows[part], -2), right.take(columns[part], -2))
    return out


def factors_of(matrix: Array) -> tuple[Array, Array]:
    """As few columns as rounding allows. NaN counts as 0, unless it fills a row or a column."""
    missing = np.isnan(matrix)
    scaled, scales = np.where(missing, 0, matrix).astype(float, copy=False), []
    for axis in -2, -1:  # so that a line in a small unit keeps its digits
        peak = np.abs(scaled).max(axis, keepdims=True)
        scales.append(np.where(peak > 0, peak, 1))
        scaled /= scales[-1]
    U, values, Vt = np.linalg.svd(scaled, full_matrices=False)
    rounding = np.finfo(matrix.dtype).eps * np.linalg.norm(values, axis=-1, keepdims=True)
    rank = (values > _ROUNDINGS * rounding).sum(axis=-1).max(initial=1)
    roots = np.sqrt(scales[0].max(axis=-1, keepdims=True))  # shared, so that neither overflows
    left = U[..., :rank] * values[..., None, :rank] * scales[1] * roots
    right = (Vt[..., :rank, :] * (scales[0] / roots)).mT
    left[missing.all(axis=-1)] = right[missing.all(axis=-2)] = math.nan
    return left.astype(matrix.dtype), right.astype(matrix.dtype, order="C")


def stacked(factors: Array, lines: int, dtype: np.dtype[np.generic]) -> Array:
    """An array of matrices with so many rows as one array, with zeros for the columns they lack."""
    rank = max((factor.shape[1] for factor in factors.flat), default=1)
    out = np.zeros((*factors.shape, lines, rank), dtype)
    for index in np.ndindex(factors.shape):
        out[index][:, : factors[index].shape[1]] = factors[index]
    return out
