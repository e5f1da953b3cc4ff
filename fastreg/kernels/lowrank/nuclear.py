"""Singular value thresholding, the proximal step of the nuclear norm, for one matrix.

With AᵀA = V·diag(σ²)·Vᵀ the result is A·V·diag(soft_threshold(σ, τ)/σ)·Vᵀ, which needs only the
eigenpairs above τ². Squaring costs accuracy, so `gram_floor` says when to take an SVD instead.
"""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, allocating, helper, inline, kernel
from ..linalg.arrays import EPS, contiguous, copy, copy_matrix, dot, fill
from ..linalg.eigenpairs import (
    STRIP,
    Spectrum,
    bisect,
    count_above,
    find_vectors,
    reduce_gram,
    take_spectrum,
)
from ..linalg.lapack import routine
from ..linalg.magnitudes import normalise, peak
from ..linalg.products import matmul
from ..prox import shrink
from ..simd import LANES, iota, load, maximum, sqrt, store, where, zeros
from ..simd.views import operand, oriented, shaped, target
from ..simd.workspace import Arena, arena, measuring_arena, overflowed, take, words_needed
from ..status import PENDING, Status

_gesdd = routine("gesdd")


class Thresholding(NamedTuple):
    """Scratch for a tall matrix, whose rows are padded with zeros to whole registers."""

    matrix: Array
    result: Array
    left: Array
    spectrum: Spectrum
    lapack: Array
    integers: Array


@inline
def take_thresholding(arena: Arena, m: int, n: int) -> Thresholding:
    m, n = max(m, n), min(m, n)
    columns = -(-n // LANES) * LANES
    return Thresholding(
        take(arena, (m, columns)),
        take(arena, (m, columns)),
        take(arena, m * columns),
        take_spectrum(arena, n),
        take(arena, 4 * n * n + 64 * n + m),
        take(arena, 8 * n + 1, np.int32),
    )


@kernel
def accuracy(out: Array) -> float:
    """The error that `svt` allows itself, relative to ‖A‖_F."""
    return 1e-12 if out.itemsize == 8 else 1e-7


@kernel
def gram_floor(top_square: float, allowed: float) -> float:
    """The least singular value that a Gram matrix thresholds to within `allowed`."""
    return 2 * EPS * top_square / allowed


@helper
def threshold_matrix(work: Thresholding, threshold: float, allowed: float) -> int:
    """Threshold `work.matrix` into `work.result`, with an error of the order of `allowed`.

    Returns the rank; the singular values above the threshold start `work.spectrum.values`.
    """
    s, like = work.spectrum, zeros(work.matrix, 2)
    unit = reduce_gram(work.matrix, s)
    level = max(threshold, gram_floor(unit, allowed))
    rank = count_above(s, level * level / unit)
    width = min(max(0.1 * allowed * level / unit, EPS), 1e-4)
    trusted = level == threshold or rank == len(s.diagonal)
    if trusted:
        bisect(s, level * level / unit, rank, width)
        trusted = find_vectors(s, rank, width)
        for j in range(0, rank, STRIP):
            store(sqrt(maximum(unit * load(like, s.values, j), like)), s.values, j)
    if not trusted:
        rank = _singular_pairs(work, threshold)

    for j in range(0, rank, STRIP):
        sigma = load(like, s.values, j)
        weight = sqrt(shrink(sigma, -threshold, threshold) / maximum(sigma, 1e-300))
        kept = iota(like) < rank - j
        for i in range(len(s.vectors)):
            store(where(kept, weight * load(like, s.vectors, (i, j)), like), s.vectors, (i, j))
    n, columns = len(s.vectors), -(-rank // LANES) * LANES
    left = shaped(work.left, (len(work.matrix), columns))
    matmul(work.matrix[:, :n], s.vectors[:, :columns], left)
    right = s.gram[:rank]
    copy_matrix(s.vectors[:, :rank].T, right)
    matmul(left[:, :rank], right, work.result)
    return rank


@inline
def _singular_pairs(work: Thresholding, threshold: float) -> int:
    """Singular values and right vectors by LAPACK, which sees the transpose; NaN if it fails."""
    s, A, info, integers = work.spectrum, work.result, work.integers[:1], work.integers[1:]
    m, n, stride = len(A), len(s.gram), A.shape[1]
    copy(shaped(work.matrix, (work.matrix.size,)), shaped(A, (A.size,)))
    factors = (s.values, s.gram, stride, work.left, n)
    _gesdd((ord("S"), n, m, A, stride, *factors, work.lapack, len(work.lapack), integers, info))
    if info[0]:
        s.values[0] = math.nan
        fill(shaped(s.vectors, (s.vectors.size,)), math.nan)
        return 1
    copy_matrix(s.gram[:, :n].T, s.vectors)
    rank = 0
    while rank < n and s.values[rank] > threshold:
        rank += 1
    return rank


@inline
def rescale(x: Array, factor: float) -> None:
    for i in range(len(x)):
        x[i] *= factor


@inline
def load_tall(A: Array, out: Array) -> None:
    copy_matrix(oriented(A, A.shape[0] < A.shape[1]), out)


@inline
def store_tall(source: Array, out: Array) -> None:
    """The inverse of `load_tall`."""
    m, n = out.shape
    part = operand(source[:, :n]) if m >= n else operand(source[:, :m].T)
    if contiguous(out):
        copy_matrix(part, out)
    else:
        for i in range(m):
            for j in range(n):
                out[i, j] = part[i, j]


@allocating
def svt_workspace(m: int, n: int) -> Array:
    """Scratch for `svt` on any matrix up to m×n or n×m, of either dtype."""
    measured = measuring_arena()
    take_thresholding(measured, m, n)
    return np.empty(words_needed(measured))


@kernel
def svt(A: Array, threshold: float, out: Array, work: Array) -> tuple[int, int]:
    """out = argmin ½‖Z − A‖² + threshold·‖Z‖_*, for A and out of shape (m, n); out may be A.

    Returns (status, rank). `work` comes from `svt_workspace`.
    """
    return _svt(operand(A), float(threshold), target(out), work)


@helper
def _svt(A: Array, threshold: float, out: Array, buffer: Array) -> tuple[int, int]:
    memory = arena(buffer)
    work = take_thresholding(memory, A.shape[0], A.shape[1])
    if A.shape != out.shape or A.size == 0 or overflowed(memory):
        return Status.BAD_SHAPE.value, 0
    load_tall(A, work.matrix)
    cells = shaped(work.matrix, (work.matrix.size,))
    largest = peak(cells)
    if largest >= 0 and threshold >= 0:
        unit = normalise(cells, largest)
        allowed = accuracy(out) * math.sqrt(dot(cells, cells)) + 1e-300
        rank = threshold_matrix(work, threshold / unit, allowed)
    else:
        rank, unit = 0, math.nan
    rescale(shaped(work.result, (work.result.size,)), unit)
    store_tall(work.result, out)
    if math.isnan(work.result[0, 0]):
        return Status.NOT_FINITE.value, 0
    return Status.CONVERGED.value, rank


@kernel
def svt_chunk(A: Array, threshold: Array, out: Array, status: Array, work: Array) -> None:
    """Solve the PENDING instances."""
    for i in range(len(out)):
        matrix, level = A[row(A, i, len(out))], threshold[row(threshold, i, len(out))]
        if status[i] == PENDING:
            status[i] = _svt(operand(matrix), level, target(out[i]), work)[0]
