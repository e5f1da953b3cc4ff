"""What the cells of a matrix say before it is solved: their scales, and which they link."""

import math

import numpy as np

from ..compiler.jit import Array, inline, kernel
from ..simd.views import operand, target
from ..simd.workspace import stack

#: `peak` is the largest size and `typical` the median, of the cells that are neither 0 nor NaN.
#: `relief` is what an offset for each row and column leaves of a cell, as a share of it.
SCALES = np.dtype([("peak", "f8"), ("typical", "f8"), ("relief", "f8")])
# All but the peak come from a sample of this size, drawn in at most so many tries.
_SAMPLE, _TRIES = 32, 256


@inline
def _quantile(sample: Array, share: float, default: float) -> float:
    least = math.inf if len(sample) else default
    for candidate in sample:
        below = 0
        for k in range(len(sample)):
            below += sample[k] <= candidate
        least = min(least, candidate if below > share * len(sample) else math.inf)
    return least


@inline
def _scattered(k: int, prime: int, size: int) -> int:
    """The k-th of a sequence of positions that covers range(size) evenly (Weyl)."""
    turns = k * math.sqrt(prime)
    return int((turns - int(turns)) * size)


@kernel
def measure_scales(stack_of_matrices: Array, eps: float, out: Array) -> None:
    sizes, reliefs = stack(_SAMPLE, np.float64), stack(_SAMPLE, np.float64)
    m, n = stack_of_matrices.shape[1:]
    for index in range(len(out)):
        M, peak, sized, relieved = stack_of_matrices[index], 0.0, 0, 0
        for x in M.flat:
            peak = abs(x) if abs(x) > peak else peak
        for k in range(_TRIES):
            top, low = M[_scattered(k, 2, m)], M[_scattered(k, 3, m)]
            i, j = _scattered(k, 5, n), _scattered(k, 7, n)
            if sized < _SAMPLE and abs(top[i]) > 0:
                sizes[sized], sized = abs(top[i]), sized + 1
            # Offsets cancel around the corners of a rectangle.
            relief = abs((top[i] - top[j]) - (low[i] - low[j])) / max(abs(top[i]), abs(low[j]))
            if relief > 8 * eps:
                reliefs[relieved], relieved = relief, relieved + 1
            if relieved == _SAMPLE:
                break
        out[index].peak = peak
        out[index].typical = _quantile(sizes[:sized], 0.5, peak)
        # One outlier spoils a whole rectangle, so the median may be spoilt too.
        out[index].relief = _quantile(reliefs[:relieved], 0.25, 1.0)


@inline
def _root(parents: Array, j: int) -> int:
    while parents[j] != j:
        parents[j] = parents[parents[j]]
        j = parents[j]
    return j


@inline
def _first_observed(line: Array) -> int:
    j = 0
    while j < len(line) and math.isnan(line[j]):
        j += 1
    return j


@kernel
def blank_unlinked(M: Array, out: Array, parents: Array) -> bool:
    """Put NaN in each cell of `out` whose row and column no chain of M's observed cells links.

    Returns whether there was one. `parents` is integer scratch, longer than M's shorter side.
    """
    if M.shape[0] < M.shape[1]:
        data, lines = operand(M.T), target(out.T)
    else:
        data, lines = operand(M), target(out)
    groups = n = data.shape[1]
    for j in range(n + 1):  # an empty row belongs to column n, which links to nothing
        parents[j] = j
    for i in range(len(data)):
        first = _first_observed(data[i])
        for j in range(first + 1, n):
            if not math.isnan(data[i, j]) and _root(parents, j) != _root(parents, first):
                parents[_root(parents, j)] = _root(parents, first)
                groups -= 1
        if groups == 1:
            break
    found = False
    for i in range(len(data)):
        first = _first_observed(data[i])
        if groups > 1 or first == n:
            found = True
            for j in range(n):
                if _root(parents, j) != _root(parents, first):
                    lines[i, j] = math.nan
    return found
