"""The columns worth solving for, when the Gram matrix of all would cost too much."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import row_count
from ..linalg.arrays import contiguous, copy_matrix, fill
from ..linalg.products import gram, matmul
from ..simd import (
    LANES,
    Vector,
    iota,
    largest,
    list_places,
    load,
    load_down,
    maximum,
    prefetch,
    store,
    total,
    where,
    zeros,
)
from ..simd.views import operand
from ..simd.workspace import Arena, padded, take
from .basis import AFFORDABLE_ORDER, Basis
from .factor import skewed
from .problem import Problem, pull, slack

# An X of more elements than this is read from memory, which makes passes over it dearer.
_CACHED = 1 << 20
# Such a pass costs as much as this many in cache.
_UNCACHED_COST = 4
# A round adds up to this share of the support, and a support below it leaves room to exchange.
_GROWTH = 0.75
# With this share of so many members in use, and most outsiders pulling too, the solution is dense.
_DENSE_SHARE, _DENSE_MEMBERS = 0.9, 64
# On 3000×700 this growth then saves two rounds of six; more would overshoot supports of 100 to 200.
_DENSE_GROWTH = 4.0
# Smaller blocks of the Gram matrix take about a hundredth of a second, and gain nothing from BLAS.
_BLAS_WORK = 1 << 31
# Bisections for the score that admits the wanted number of columns; scores this near are tied.
_BISECTIONS, _TIE = 24, 1e-9
# Scores are counted four registers at a time, since one sum would wait on itself.
_WIDE = 4 * LANES


class WorkingSet(NamedTuple):
    members: Array
    columns: Array  # the members' columns at unit length, as rows
    gram: Array  # valid while the members fit
    score: Array


@inline
def gram_capacity(n: int, p: int) -> int:
    """Room for any support without l2, which is at most n, and for columns to exchange."""
    return min(p, max(2 * n, AFFORDABLE_ORDER))


@inline
def gram_order(matrix: Array, p: int) -> int:
    """That capacity, for a design's matrix."""
    return gram_capacity(len(matrix), p)


@inline
def take_columns(memory: Arena, matrix: Array, count: int) -> tuple[Array]:
    """Room for so many columns of a design's matrix, as rows."""
    return (take(memory, (count, padded(len(matrix), matrix))),)


@inline
def take_working_set(memory: Arena, matrix: Array, p: int, like: Array) -> WorkingSet:
    capacity = gram_order(matrix, p)
    members, score = take(memory, padded(p, like), np.uint32), take(memory, -(-p // _WIDE) * _WIDE)
    gram = take(memory, (capacity, skewed(capacity)))
    return WorkingSet(members, take_columns(memory, matrix, p)[0], gram, score)


@inline
def least_entrants(columns: Array, p: int) -> int:
    """So many cost about as much as one pass over X: here, for their Gram matrix."""
    return int(np.sqrt(p * (1 if columns.size < _CACHED else _UNCACHED_COST)))


@helper
def nominate(
    full: Problem, working: WorkingSet, size: int, p: int, support: int
) -> tuple[int, int]:
    """List, after the `size` members, the outsiders nearest to moving.

    Returns how many are listed, and how many outsiders would move.
    """
    score, zero = working.score, zeros(full.w)
    for j in range(0, p, LANES):
        excess = pull(load(zero, full.correlation, j), full.low) - load(zero, full.l1, j)
        store(excess - slack(full), score, j)
    fill(score[p:], -np.inf)
    for k in range(size):
        score[working.members[k]] = -np.inf
    violators = _count_above(score, 0.0)
    if violators == 0:
        return 0, 0

    # Near misses come too: they are cheaper than another pass over X.
    least = least_entrants(working.columns, p)
    dense = support > _DENSE_SHARE * max(size, _DENSE_MEMBERS) and 2 * violators > p - size
    growth = _DENSE_GROWTH if dense else _GROWTH
    wanted = min(max(least, int(growth * support)), violators + violators // 2 + least // 3)
    wanted = min(padded(size + wanted, score), p) - size
    room = len(working.gram) - size
    if support < _GROWTH * len(working.gram) and room > 0:
        wanted = min(wanted, room)
    top = zero
    for j in range(0, p, LANES):
        top = maximum(top, load(zero, score, j))
    low, high = 0.0 if violators >= wanted else -1.0, largest(top)
    for _ in range(_BISECTIONS):
        middle = 0.5 * (low + high)
        found = _count_above(score, middle)
        low, high = (middle, high) if found >= wanted else (low, middle)
        if wanted <= found <= wanted + wanted // 8:
            break
    # The clear leaders go first, so that ties and near ties cannot crowd them out.
    high = min(high, largest(top) * (1 - _TIE))
    chosen = working.members[size : size + wanted]
    return _collect(score, low, high, chosen, _collect(score, high, np.inf, chosen, 0)), violators


@inline
def _count_above(score: Array, level: float) -> int:
    wide = count = zeros(score, 4)
    for j in range(0, len(score), _WIDE):
        count = where(load(wide, score, j) > level, count + 1, count)
    return int(total(count))


@inline
def _collect(score: Array, low: float, high: float, out: Array, count: int) -> int:
    """Fill `out` further, from `count` on, with the columns whose score is in (low, high]."""
    for j in range(0, len(score), LANES):
        value = load(zeros(score), score, j)
        count = list_places(where(value <= high, value, low) > low, j, out, count)
    return count


@helper
def fetch_columns(X: Array, basis: Basis, members: Array, out: Array) -> None:
    """These columns of the design, at unit length, as rows."""
    if basis.flags[0].reads_x:
        _gather(X, basis.inverse_norm, members, out)
    else:
        design = operand(basis.design.matrix[: row_count(basis.design)])
        _gather(design, basis.inverse_norm, members, out)


@helper
def extend_gram(working: WorkingSet, n: int, old: int, size: int) -> None:
    """To the members from `old` to `size`, if they fit."""
    columns, G = working.columns, working.gram
    if not old < size <= len(G):
        return
    new, width = columns[old:size, :n].T, padded(size, G)
    gram(new, G[old:size, old:width], _BLAS_WORK)
    if old:
        matmul(columns[:old, :n], new, G[:old, old:size], _BLAS_WORK)
        copy_matrix(G[:old, old:size].T, G[old:size, :old])
    if size < width:
        for i in range(old):
            fill(G[i, size:width], 0.0)


@helper
def _gather(X: Array, scale: Array, members: Array, out: Array) -> None:
    zero, n = zeros(out), len(X)
    if contiguous(X):  # a few rows at a time, so that each cache line is fetched once
        for i in range(0, n, LANES):
            for k in range(len(members)):
                if X.size > _CACHED:
                    for ahead in range(i + LANES, i + 2 * LANES):
                        prefetch(X, (ahead, members[k]))
                store(_entries(zero, X, scale, i, members[k]), out, (k, i))
    else:
        for k in range(len(members)):
            for i in range(0, n, LANES):
                store(_entries(zero, X, scale, i, members[k]), out, (k, i))
    if padded(n, out) < out.shape[1]:
        for k in range(len(members)):
            fill(out[k, n:], 0.0)


@inline
def _entries(zero: Vector, X: Array, scale: Array, i: int, j: int) -> Vector:
    """Of the scaled column j, from row i on, with zeros past its end."""
    return where(iota(zero) < len(X) - i, scale[j] * load_down(zero, X, i, j), 0)
