"""What the cells of a stack of matrices say without a solve: their scales, and which they link."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ..._batch import frozen
from ..._inputs.containers import Array
from ...kernels.lowrank.decompose import Stack

# The two rows and two columns of some rectangles, as shares of a matrix's sides.
_RECTANGLES = np.random.default_rng(0).random((4, 40))


def _peak(M: Array, axes: tuple[int, ...] | None = None) -> Array:
    """The largest magnitude, ignoring NaN."""
    return np.fmax(np.fmax.reduce(M, axes, initial=0), -np.fmin.reduce(M, axes, initial=0))


def peaks(M: Array) -> Array:
    """Of each matrix of a stack."""
    return _peak(M, (1, 2)).astype(float)


def units_of(sizes: Array, dtype: np.dtype[Any]) -> Array:
    """Powers of two near some finite peaks. They and their reciprocals are finite in `dtype`."""
    limit = np.finfo(dtype).maxexp - 2
    return np.ldexp(1.0, np.minimum(np.maximum(np.frexp(sizes)[1], -limit), limit))


def unit_of(M: Array) -> float:
    """A power of two near M's largest entry, so that no square overflows; inf if M holds one."""
    peak = _peak(M)
    return float(units_of(peak, M.dtype) if peak < math.inf else peak)


@lru_cache
def _corners(m: int, n: int) -> Array:
    top, low, left, right = (_RECTANGLES * np.array([m, m, n, n])[:, None]).astype(int)
    return n * np.array([top, top, low, low]) + np.array([left, right, left, right])


def with_scales(M: Array, weight: Array, penalty: Array) -> Stack:
    """All but the peaks come from a sample."""
    # Unlike an index, `take` releases the GIL.
    a, b, c, d = M.reshape(len(M), -1).take(_corners(*M.shape[1:]), axis=1).swapaxes(0, 1)
    with np.errstate(all="ignore"):  # offsets cancel around a rectangle
        reliefs = np.abs((a - b) - (c - d)) / np.maximum(np.abs(a), np.abs(d))
    # One outlier spoils a whole rectangle, so the median may be spoilt too.
    relief = quantile_above(reliefs, 8 * np.finfo(M.dtype).eps, 0.25).clip(max=1)
    typical = quantile_above(np.abs(a), 0, 0.5)
    return Stack(frozen(M), frozen(weight), frozen(penalty), peaks(M), typical, relief)


def quantile_above(samples: Array, least: float, share: float) -> Array:
    """Of each row's values above `least`; infinite if it has none."""
    valid = samples > least
    ranks = (share * valid.sum(axis=1)).astype(int)
    return np.sort(np.where(valid, samples, np.inf))[np.arange(len(samples)), ranks].astype(float)


def linked_groups(M: Any) -> Array:
    """A number for each row of a CSR matrix and then each column, equal where cells link them."""
    from scipy.sparse import csgraph, csr_array

    (m, n), edges = M.shape, np.ones(M.nnz)
    starts = np.pad(M.indptr, (0, n), "edge")
    graph = csr_array((edges, M.indices + m, starts), (m + n, m + n))
    return csgraph.connected_components(graph, connection="weak")[1]


def blank_unlinked(M: Array, out: Array) -> Array | bool:
    """Put NaN in each cell of `out` whose row and column no chain of M's observed cells links.

    Returns whether each matrix has such a cell. The highest column number spreads along the links.
    """
    if (seen := M == M).all():
        return False
    columns = np.tile(np.arange(1, M.shape[2] + 1, dtype=np.int32), (len(M), 1))
    before_first = M.shape[2] * np.arange(len(M))[:, None] - 1
    while True:
        rows = (seen * columns[:, None]).max(axis=2, keepdims=True)
        linked = np.maximum(columns, (seen * rows).max(axis=1))
        if np.array_equal(linked, columns):
            break
        columns = linked.take(linked + before_first)
    if (columns == M.shape[2]).all() and rows.all():
        return False
    unlinked = rows != columns[:, None]
    np.copyto(out, math.nan, where=unlinked)
    return unlinked.any(axis=(1, 2))
