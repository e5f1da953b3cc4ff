"""Matrix products: in registers for small sizes, through BLAS for large ones.

Outputs have contiguous rows and overlap no input.
"""

from numba import intp, uintp

from ..compiler.jit import Array, helper, inline
from ..simd import (
    LANES,
    Vector,
    lanes,
    load_first,
    prefetch,
    store_first,
    total,
    transpose_tile,
    zeros,
)
from ..simd.views import following, operand, shaped, target
from ..simd.workspace import padded, stack
from .arrays import contiguous, copy_matrix, fill
from .lane_algebra import Four, Places, add_four
from .lapack import LARGEST_SIZE, routine

#: Multiply-adds from which BLAS, with its cache blocking and its threads, is the faster.
BLAS_WORK = 1 << 24
# Elements from which a matrix comes from memory, which BLAS streams better.
_BLAS_ELEMENTS = 1 << 20
# So many rows of so many registers, and one row of B, fit the register file.
_TILE_ROWS, _TILE = 8 if LANES == 8 else 4, 3
# A panel of B this deep stays in the first-level cache.
_DEPTH = 128
_PANEL = _DEPTH * _TILE * 2 * LANES
#: The hardware's prefetcher can follow so many long rows at once.
STREAMS = 16
# Shorter columns lie so close together that they are one stream.
_SHORT_COLUMN = 64
# Elements between a load and the prefetch beside it.
_AHEAD = 512

_gemm, _syrk, _gemv = (routine(name, "blas") for name in ("gemm", "syrk", "gemv"))
_PLAIN, _TRANSPOSED, _UPPER = b"NTU"


@inline
def matmul(A: Array, B: Array, out: Array, blas_work: int = BLAS_WORK) -> None:
    """out = A @ B, in out's precision, for any layout of A and B.

    Fastest when B's rows are contiguous. BLAS takes over from `blas_work` multiply-adds.
    """
    _product(operand(A), operand(B), target(out), False, blas_work, 0)


@inline
def gram(A: Array, out: Array, blas_work: int = BLAS_WORK) -> None:
    """out = AᵀA at half the cost, padded with zero columns. A may be padded so too."""
    next_rows = min(len(A), _DEPTH) * (A.strides[0] // A.itemsize)  # or the next matrix
    _product(operand(A.T[: len(out)]), operand(A), target(out), True, blas_work, next_rows)


@inline
def gram_of_copy(A: Array, out: Array, source: Array) -> None:
    """As `gram`, and meanwhile fetch the matrix after the `source` of A."""
    ahead = (intp(following(source).ctypes.data) - intp(A.ctypes.data)) // A.itemsize
    _product(operand(A.T[: len(out)]), operand(A), target(out), True, BLAS_WORK, ahead)


@helper
def _product(A: Array, B: Array, out: Array, symmetric: bool, blas_work: int, ahead: int) -> None:
    m, depth, n = len(A), len(B), B.shape[1]
    large = m * depth * n >= blas_work and m >= (128 if symmetric else 16)
    large = large and A.itemsize == B.itemsize == out.itemsize
    if large and _blas_stride(A) and _blas_stride(B) and _blas_stride(out):
        _blas_product(A, B, out, symmetric)
    else:
        for k in range(0, max(depth, 1), _DEPTH):
            _add_tiles(A[:, k:], B[k : k + _DEPTH], out[:m, :n], k > 0, symmetric, ahead)
    if symmetric:
        like = zeros(out)
        for i in range(m):
            for j in range(m, out.shape[1], lanes(out)):
                store_first(like, out, (i, j), out.shape[1] - j)
        for i in range(0, m, lanes(out)):
            for j in range(0, i + 1, lanes(out)):
                if j < i or large:
                    _mirror(like, out, i, j)


@inline
def _mirror(like: Vector, out: Array, i: int, j: int) -> None:
    if j < i:
        transpose_tile(like, out[:, : len(out)], out, i, j)
    else:
        for a in range(i, min(i + lanes(out), len(out))):
            for b in range(i, a):
                out[b, a] = out[a, b]


@inline
def _add_tiles(A: Array, B: Array, out: Array, add: bool, lower: bool, ahead: int) -> None:
    """Over the few terms of B's rows, a panel of its columns at a time.

    The tiles of a `lower` triangle share out the fetching of as much again from element `ahead`.
    Others fetch the next panel.
    """
    (m, n), spare, j = out.shape, stack(_PANEL, B), 0
    pace = -(-n // _lower_tiles(out)) if lower else B.strides[0] // B.itemsize
    while j < n:
        left = padded(n - j, out) // lanes(out)
        # A last tile of one register would wait on its loads.
        width = lanes(out) * (_TILE - 1 if left == _TILE + 1 and not lower else min(left, _TILE))
        panel = operand(B[:, j : j + width])
        if not contiguous(B):
            packed = shaped(spare, (len(B), width))
            copy_matrix(panel, packed)
            panel = operand(packed)
        for i in range(j if lower else 0, m, _TILE_ROWS):
            start = ahead - j if lower else width
            used = min(width, i + _TILE_ROWS - j) if lower else width
            rows, part = A[i:], out[i:, j:]
            if used > 2 * lanes(out):
                _tile(zeros(out, 3), rows, panel, part, add, start, pace)
            elif used > lanes(out):
                _tile(zeros(out, 2), rows, panel, part, add, start, pace)
            else:
                _tile(zeros(out, 1), rows, panel, part, add, start, pace)
            ahead += len(B) * pace
        j += width


@inline
def _lower_tiles(out: Array) -> int:
    tiles = 0
    for j in range(0, out.shape[1], _TILE * lanes(out)):
        tiles += (len(out) - j + _TILE_ROWS - 1) // _TILE_ROWS
    return max(tiles, 1)


@inline
def _four_rows(i: int, rows: int) -> tuple[int, int, int, int]:
    """Rows from i, the last repeated as needed; unsigned, so that indexing skips wrap-around."""
    last = rows - 1
    return (
        uintp(min(i, last)),
        uintp(min(i + 1, last)),
        uintp(min(i + 2, last)),
        uintp(min(i + 3, last)),
    )


@inline
def _tile(zero: Vector, A: Array, B: Array, out: Array, add: bool, start: int, pace: int) -> None:
    """The first rows of A @ B. Meanwhile it fetches B from element `start`, at this pace."""
    upper, lower = _four_rows(0, len(A)), _four_rows(4, len(A))
    above = below = zero, zero, zero, zero
    if _TILE_ROWS > 4 and len(A) > 4:
        for k in range(len(B)):
            b = _row(zero, B, k, start + k * pace)
            above, below = (
                add_four(above, b, _entries(A, upper, k)),
                add_four(below, b, _entries(A, lower, k)),
            )
        _write(below, out, lower, add)
    else:
        for k in range(len(B)):
            above = add_four(above, _row(zero, B, k, start + k * pace), _entries(A, upper, k))
    _write(above, out, upper, add)


@inline
def _row(zero: Vector, B: Array, k: int, ahead: int) -> Vector:
    prefetch(B, (0, ahead))
    if lanes(zero) > 2 * LANES:  # narrower tiles have no loads to spare
        prefetch(B, (0, ahead + lanes(zero) // 3))
        prefetch(B, (0, ahead + 2 * lanes(zero) // 3))
    return load_first(zero, B, (k, 0), B.shape[1])


@inline
def _entries(A: Array, rows: Places, k: int) -> Four:
    return A[rows[0], k], A[rows[1], k], A[rows[2], k], A[rows[3], k]


@inline
def _write(sums: Four, out: Array, rows: Places, add: bool) -> None:
    (s0, s1, s2, s3), (i0, i1, i2, i3), count = sums, rows, out.shape[1]
    if add:  # last, so that rounding grows with the number of panels rather than of terms
        s0 += load_first(s0, out, (i0, 0), count)
        s1 += load_first(s1, out, (i1, 0), count)
        s2 += load_first(s2, out, (i2, 0), count)
        s3 += load_first(s3, out, (i3, 0), count)
    store_first(s0, out, (i0, 0), count)
    store_first(s1, out, (i1, 0), count)
    store_first(s2, out, (i2, 0), count)
    store_first(s3, out, (i3, 0), count)


@inline
def _blas_stride(A: Array) -> int:
    """The leading dimension, or 0 if BLAS cannot read A."""
    axis = 0 if A.strides[1] == A.itemsize else 1
    stride = A.strides[axis] // A.itemsize
    dense = A.strides[1 - axis] == A.itemsize and stride >= A.shape[1 - axis]
    whole = stride * A.itemsize == A.strides[axis] and _aligned(A)
    return stride if dense and whole and max(stride, A.shape[axis]) <= LARGEST_SIZE else 0


@inline
def _aligned(a: Array) -> bool:
    return a.ctypes.data & uintp(a.itemsize - 1) == 0


@inline
def _blas_product(A: Array, B: Array, out: Array, lower: bool) -> None:
    # Fortran sees every row-major array transposed, so it is asked for outᵀ = BᵀAᵀ.
    a = _PLAIN if A.strides[1] == A.itemsize else _TRANSPOSED
    b = _PLAIN if B.strides[1] == B.itemsize else _TRANSPOSED
    m, depth, n = len(A), len(B), B.shape[1]
    stride = out.strides[0] // out.itemsize
    if lower:
        _syrk((_UPPER, b, m, depth, 1.0, B, _blas_stride(B), 0.0, out, stride))
    else:
        _gemm((b, a, n, m, depth, 1.0, B, _blas_stride(B), A, _blas_stride(A), 0.0, out, stride))


@inline
def matvec(A: Array, x: Array, out: Array) -> None:
    """out[:len(A)] = A @ x in out's precision. x, and A's rows or columns, are contiguous."""
    _matvec(operand(A), operand(x), target(out))


@helper
def _matvec(A: Array, x: Array, out: Array) -> None:
    m, n = A.shape
    alike = A.itemsize == x.itemsize == out.itemsize == out.strides[0]
    if A.size >= _BLAS_ELEMENTS and alike and _blas_stride(A) and _aligned(x):
        order, rows, columns = (_TRANSPOSED, n, m) if A.strides[1] == A.itemsize else (_PLAIN, m, n)
        _gemv((order, rows, columns, 1.0, A, _blas_stride(A), x, 1, 0.0, out, 1))
        return
    # Whole vectors are loaded apart, since the hardware's prefetcher does not follow masked loads.
    zero, wide = zeros(out), zeros(out, 4)
    if contiguous(A):
        whole = n & -lanes(zero)
        for i in range(0, m, 4):
            rows, sums = _four_rows(i, m), (zero, zero, zero, zero)
            for j in range(0, whole, lanes(zero)):
                sums = _add_terms(sums, A, x, rows, j, lanes(zero))
            if whole < n:
                sums = _add_terms(sums, A, x, rows, whole, n - whole)
            out[rows[0]], out[rows[1]] = total(sums[0]), total(sums[1])
            out[rows[2]], out[rows[3]] = total(sums[2]), total(sums[3])
        return
    block = STREAMS if m > _SHORT_COLUMN else _DEPTH
    for first in range(0, max(n, 1), block):
        terms, i = (first, min(first + block, n)), 0
        while i < m:
            if m - i >= lanes(wide):
                i += _add_columns(wide, A.T, x, out, i, lanes(wide), terms)
            elif m - i > 2 * lanes(zero):
                i += _add_columns(wide, A.T, x, out, i, m - i, terms)
            else:
                i += _add_columns(zero, A.T, x, out, i, min(m - i, lanes(zero)), terms)


@inline
def _add_terms(sums: Four, A: Array, x: Array, rows: Places, j: int, count: int) -> Four:
    entries = (
        load_first(sums[0], A, (rows[0], j), count),
        load_first(sums[0], A, (rows[1], j), count),
        load_first(sums[0], A, (rows[2], j), count),
        load_first(sums[0], A, (rows[3], j), count),
    )
    return add_four(sums, load_first(sums[0], x, j, count), entries)


@inline
def _add_columns(
    zero: Vector, columns: Array, x: Array, out: Array, i: int, count: int, terms: tuple[int, int]
) -> int:
    """Take `count` entries of `out`, from i on, through a range of terms. Returns `count`."""
    first, end = terms
    a, b, c, d = load_first(zero, out, i, count) if first else zero, zero, zero, zero
    for j in range(first, end & -4, 4):
        if lanes(zero) == lanes(out):  # one register is always masked
            for k in range(j, j + 4):
                prefetch(columns, (k, i + _AHEAD))
        elif columns.itemsize < out.itemsize:  # widening leaves too few loads in flight
            for k in range(j, j + 4):
                prefetch(columns, (k, i + _AHEAD))
                prefetch(columns, (k, i + _AHEAD + 2 * LANES))
        a += x[uintp(j)] * load_first(zero, columns, (j, i), count)
        b += x[uintp(j + 1)] * load_first(zero, columns, (j + 1, i), count)
        c += x[uintp(j + 2)] * load_first(zero, columns, (j + 2, i), count)
        d += x[uintp(j + 3)] * load_first(zero, columns, (j + 3, i), count)
    for last in range(end & -4, end):
        a += x[last] * load_first(zero, columns, (last, i), count)
    store_first((a + b) + (c + d), out, i, count)
    return count


@helper
def correlate(X: Array, Y: Array, out: Array) -> None:
    """out = Y @ X, with zeros in its padding."""
    if len(Y) == 1 and (contiguous(X) or contiguous(X.T)):
        matvec(X.T, Y[0], out[0])
    else:
        matmul(Y, X, out)
    for i in range(len(Y)):
        fill(out[i, X.shape[1] :], 0)
