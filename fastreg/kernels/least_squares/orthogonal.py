"""Ridge and OLS by orthogonal transformations alone: right at any conditioning, rank and scale.

QR with pivoting gives X = Q·T, where T has one row for each unit of rank. Pivots are chosen in the
caller's units, so each row of T is dominated by its diagonal (Hough and Vavasis, 1997). Rank is
judged in each column's own units: a column is spent once what remains of it is rounding error.
Then w, with u = residual / √l2, is the shortest solution of T·w + √l2·u = Qᵀy, by a second QR.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import EPS, copy, copy_matrix, dot, fill
from ..linalg.householder import BLOCK, apply_q, eliminate, qr, reflect, tail_norm
from ..linalg.magnitudes import normalise, peak
from ..simd import LANES, load, load_first, store_first, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take

# What is known of each column, which follows it through the pivoting. Norms are over its scale.
_COLUMN = np.dtype(
    [
        ("place", int),  # in X
        ("scale", float),
        ("noise", float),  # the norm that rounding explains
        ("remaining", float),  # the norm outside the span of the pivots so far
        ("measured", float),  # the same, when it was last computed afresh
    ]
)
# Downdating a squared norm to below this share of it has cancelled too much.
_CANCELLED = 1e-6


class Orthogonal(NamedTuple):
    tall: Array  # the QR, without pivoting, that first makes a tall X square
    tall_weights: Array
    pivoted: Array  # the QR with pivoting
    pivoted_weights: Array
    known: Array  # records of _COLUMN
    stacked: Array  # memory for the QR of [T, √l2·I]ᵀ
    stacked_weights: Array
    sizes: Array  # what each row of [T, √l2·I] was divided by
    scratch: Array
    # The rest have a row for each target.
    long: Array
    short: Array
    solution: Array


@inline
def take_orthogonal(arena: Arena, n: int, p: int, targets: int) -> Orthogonal:
    height = min(n, p)
    sizes = take(arena, height)
    # As much is taken for a wide X as for a square one, so that smaller problems always fit.
    tall = take(arena, (height, padded(n, sizes)))
    return Orthogonal(
        tall[: p if n > p else 0],
        take(arena, height * BLOCK),
        take(arena, (p, padded(height, sizes))),
        take(arena, height),
        take(arena, p + 1, _COLUMN),
        take(arena, height * padded(p + height, sizes)),
        take(arena, height * BLOCK),
        sizes,
        take(arena, max(height, targets) * BLOCK),
        take(arena, (targets, padded(n, sizes))),
        take(arena, (targets, padded(height, sizes))),
        take(arena, targets * padded(p + height, sizes)),
    )


@helper
def reveal_rank(X: Array, rounding: Array, factors: Orthogonal) -> int:
    """Factor X = Q·T and return the rank, or −1 if X is not finite.

    `rounding` is the relative error that each column had on arrival.
    """
    (n, p), known = X.shape, factors.known
    columns = factors.tall if n > p else factors.pivoted
    copy_matrix(X.T, columns)
    for j in range(p):
        known[j].place, known[j].scale = j, normalise(columns[j], peak(columns[j]))
        if known[j].scale != known[j].scale:
            return -1
        known[j].remaining = known[j].measured = norm = tail_norm(columns, j, 0)
        known[j].noise = norm * ((16 + max(n, p) / 2) * EPS + rounding[j])
    if n > p:
        qr(columns, factors.tall_weights, factors.scratch)
        copy_matrix(columns[:, :p], factors.pivoted)
        for j in range(p):
            fill(factors.pivoted[j, j + 1 :], 0.0)
    for k in range(min(n, p)):
        if not _bring_pivot(factors.pivoted, known, k, factors.scratch):
            return k
        factors.pivoted_weights[k] = eliminate(factors.pivoted, k)
        if k + 1 < min(n, p):
            _downdate_norms(factors.pivoted, known, k)
    return min(n, p)


@inline
def _bring_pivot(columns: Array, known: Array, k: int, scratch: Array) -> bool:
    """Clear what remains of spent columns, and move the largest other one, if any, to place k."""
    while True:
        best, most = -1, 0.0
        for j in range(k, len(columns)):
            if known[j].remaining <= known[j].noise:
                _clear(columns, known, k, j)
            elif known[j].remaining * known[j].scale >= most:
                best, most = j, known[j].remaining * known[j].scale
        if best < 0:
            return False
        if known[best].remaining > _noise(columns, known, k, best, scratch):
            break
        _clear(columns, known, k, best)
    for i in range(columns.shape[1]):
        columns[k, i], columns[best, i] = columns[best, i], columns[k, i]
    known[-1] = known[k]  # records are views, so swapping them takes a spare one
    known[k] = known[best]
    known[best] = known[-1]
    return True


@inline
def _clear(columns: Array, known: Array, k: int, j: int) -> None:
    if known[j].measured:
        fill(columns[j, k:], 0.0)
    known[j].remaining = known[j].measured = 0.0


@inline
def _noise(columns: Array, known: Array, k: int, j: int, shares: Array) -> float:
    """The error in what remains of column j: its own, and its share of each of k pivots'."""
    squares = known[j].noise ** 2
    copy(columns[j, :k], shares)
    _back_substitute(columns, shares[:k])
    for i in range(k):
        squares += (shares[i] * known[i].noise) ** 2
    return math.sqrt(squares)


@helper
def _back_substitute(columns: Array, b: Array) -> None:
    """Solve in place with the top left of R."""
    zero = zeros(b)
    for j in range(len(b) - 1, -1, -1):
        b[j] = value = b[j] / columns[j, j]
        for i in range(0, j, LANES):
            rest = load_first(zero, b, i, j - i) - value * load(zero, columns, (j, i))
            store_first(rest, b, i, j - i)


@inline
def _downdate_norms(columns: Array, known: Array, k: int) -> None:
    for j in range(k + 1, len(columns)):
        entry = columns[j, k]
        square = known[j].remaining ** 2 - entry * entry
        if square < _CANCELLED * known[j].measured ** 2:
            known[j].remaining = known[j].measured = tail_norm(columns, j, k + 1)
        else:
            known[j].remaining = math.sqrt(square)


@inline
def _entry(factors: Orthogonal, i: int, j: int) -> float:
    """Of T, with its columns in pivot order."""
    return factors.pivoted[j, i] * factors.known[j].scale if j >= i else 0.0


@inline
def _stacked_width(factors: Orthogonal, rank: int, l2: float) -> int:
    return padded(len(factors.pivoted) + (rank if l2 else 0), factors.stacked)


@inline
def _slot(factors: Orthogonal, rank: int, root: float, j: int) -> int:
    """Where w[j] stands among the unknowns: it trades with u[j] if √l2 is the better pivot."""
    return len(factors.pivoted) + j if j < rank and root > abs(_entry(factors, j, j)) else j


@helper
def penalise(factors: Orthogonal, rank: int, l2: float) -> None:
    """The second QR, unless T is square and there is no penalty."""
    p, root = len(factors.pivoted), math.sqrt(l2)
    if not rank or (rank == p and not l2):
        return
    stacked = shaped(factors.stacked, (rank, _stacked_width(factors, rank, l2)))
    fill(factors.stacked[: stacked.size], 0.0)
    for i in range(rank):
        factors.sizes[i] = max(abs(_entry(factors, i, i)), root)
    for j in range(p):
        slot = _slot(factors, rank, root, j)
        for i in range(min(j + 1, rank)):
            stacked[i, slot] = _entry(factors, i, j) / factors.sizes[i]
        if l2 and j < rank:
            stacked[j, p + j if slot == j else j] = root / factors.sizes[j]
    qr(stacked, factors.stacked_weights, factors.scratch)


@helper
def project(factors: Orthogonal, rank: int, count: int) -> None:
    """Take the first rows of `long` from y to Qᵀy, in `short`."""
    long, short = factors.long[:count], factors.short[:count]
    if len(factors.tall):
        apply_q(factors.tall, factors.tall_weights, True, long, factors.scratch)
    copy_matrix(long[:, : min(len(factors.pivoted), long.shape[1])], short)
    for k in range(rank):
        reflect(factors.pivoted, k, factors.pivoted_weights[k], short)


@helper
def recover(factors: Orthogonal, rank: int, l2: float, count: int) -> None:
    """Solve for the first rows of `short`, ready for `read_coef`."""
    p, width = len(factors.pivoted), _stacked_width(factors, rank, l2)
    solution, stacked = (
        shaped(factors.solution, (count, width)),
        shaped(factors.stacked, (rank, width)),
    )
    copy_matrix(factors.short[:count, :rank], solution)
    for t in range(count):
        w = solution[t]
        if rank == p and not l2:
            _back_substitute(factors.pivoted, w[:p])
            for j in range(p):
                w[j] /= factors.known[j].scale
        else:
            for j in range(rank):
                w[j] = (w[j] / factors.sizes[j] - dot(stacked[j, :j], w)) / stacked[j, j]
    if rank and (rank < p or l2):
        apply_q(stacked, factors.stacked_weights, False, solution, factors.scratch)


@helper
def read_coef(factors: Orthogonal, rank: int, l2: float, t: int, out: Array) -> None:
    """The coefficients that `recover` found for target t."""
    start, root = t * _stacked_width(factors, rank, l2), math.sqrt(l2)
    for j in range(len(out)):
        value = factors.solution[start + _slot(factors, rank, root, j)]
        out[factors.known[j].place] = value


@helper
def read_triangle(factors: Orthogonal, out: Array) -> None:
    """The first rows of T, with its columns in the caller's order."""
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, factors.known[j].place] = _entry(factors, i, j)
