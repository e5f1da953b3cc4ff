"""The orthogonal solver, for a chunk of instances or for one design that many share."""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import copy_matrix, fill
from ..linalg.householder import apply_q, reflect
from ..linalg.magnitudes import peak
from ..simd.views import operand, oriented
from ..simd.workspace import arena, measuring_arena, stack, words_needed
from ..status import PENDING, Status
from .orthogonal import (
    penalise,
    project,
    read_coef,
    read_triangle,
    recover,
    reveal_rank,
    take_orthogonal,
)

TARGETS_AT_ONCE = 64


@kernel
def orthogonal_words(n: int, p: int, targets: int) -> int:
    measured = measuring_arena()
    take_orthogonal(measured, n, p, targets)
    return words_needed(measured)


@kernel
def orthogonal_chunk(
    X: Array,
    transposed: bool,
    y: Array,
    l2: Array,
    rounding: Array,
    coef: Array,
    ranks: Array,
    status: Array,
    work: Array,
) -> None:
    """Finish every PENDING instance, all in float64. Neighbours share what factors they can."""
    (count, p), n = coef.shape, y.shape[1]
    factors = take_orthogonal(arena(work), n, p, min(count // len(X), TARGETS_AT_ONCE))
    members = stack(TARGETS_AT_ONCE, np.intp)[: len(factors.long)]
    for i in range(count):
        if status[i] == PENDING and not peak(y[row(y, i, count)]) >= 0:
            _fail(i, coef, ranks, status)
    revealed, penalised, rank = -1, -1.0, 0
    size = _gather(0, X, l2, status, members)
    while size:
        d, penalty = row(X, members[0], count), float(l2[row(l2, members[0], count)])
        if revealed != d:
            A = oriented(X[d], transposed)
            rank = reveal_rank(A, operand(rounding[row(rounding, d, len(X))]), factors)
            revealed, penalised = d, -1.0
        if rank >= 0:
            if penalty != penalised:
                penalise(factors, rank, penalty)
                penalised = penalty
            for t in range(size):
                copy_matrix(y[row(y, members[t], count) :][:1], factors.long[t:])
            project(factors, rank, size)
            recover(factors, rank, penalty, size)
        for t, i in enumerate(members[:size]):
            if rank >= 0:
                read_coef(factors, rank, penalty, t, coef[i])
            ranks[i], status[i] = rank, Status.CONVERGED
            if rank < 0 or not peak(coef[i]) >= 0:
                _fail(i, coef, ranks, status)
        size = _gather(members[size - 1] + 1, X, l2, status, members)


@inline
def _gather(start: int, X: Array, l2: Array, status: Array, members: Array) -> int:
    """List the next PENDING instances that share a design and a penalty, and count them."""
    count, size, key = len(status), 0, (-1, 0.0)
    for i in range(start, count):
        if status[i] == PENDING:
            own = row(X, i, count), float(l2[row(l2, i, count)])
            if size == len(members) or (size and own != key):
                break
            members[size], size, key = i, size + 1, own
    return size


@inline
def _fail(i: int, coef: Array, ranks: Array, status: Array) -> None:
    ranks[i], status[i] = 0, Status.NOT_FINITE
    fill(coef[i], np.nan)


@kernel
def orthogonal_factors(
    X: Array,
    transposed: bool,
    l2: float,
    rounding: Array,
    basis: Array,
    T: Array,
    back: Array,
    work: Array,
) -> int:
    """Return the rank of X[0], or −1, and fill so many rows of `basis` = Qᵀ, of T and of `back`.

    The solution for any y is then (basis @ y) @ back.
    """
    (height, n), p = basis.shape, back.shape[1]
    factors = take_orthogonal(arena(work), n, p, height)
    rank = reveal_rank(oriented(X[0], transposed), operand(rounding), factors)
    if rank <= 0:
        return rank
    short, long = factors.short[:rank], factors.long[:rank]
    for i in range(rank):
        fill(short[i], 0.0)
        short[i, i] = 1.0
    penalise(factors, rank, l2)
    recover(factors, rank, l2, rank)
    for i in range(rank):
        read_coef(factors, rank, l2, i, back[i])
    read_triangle(factors, T[:rank])
    for k in range(rank - 1, -1, -1):
        reflect(factors.pivoted, k, factors.pivoted_weights[k], short[k:])
    copy_matrix(short[:, :height], long)
    if len(factors.tall):
        apply_q(factors.tall, factors.tall_weights, False, long, factors.scratch)
    copy_matrix(long[:, :n], basis)
    return rank
