"""Matrix products: in registers for small sizes, through BLAS for large ones.

Outputs have contiguous rows and overlap no input.
"""

from numba import uintp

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
from ..simd.views import operand, shaped, target
from ..simd.workspace import padded, stack
from .arrays import contiguous, copy_matrix, fill
from .lapack import LARGEST_SIZE, routine

#: Multiply-adds from which BLAS, with its cache blocking and its threads, is the faster.
BLAS_WORK = 1 << 24
# Elements from which a matrix comes from memory, which BLAS streams better.
_BLAS_ELEMENTS = 1 << 20
# Four rows of this many registers, and one row of B, fit the register file.
_TILE = 4 if LANES == 8 else 3
# A panel of B this deep stays in the first-level cache.
_DEPTH = 128
_PANEL = _DEPTH * _TILE * 2 * LANES

_gemm, _syrk, _gemv = (routine(name, "blas") for name in ("gemm", "syrk", "gemv"))
_PLAIN, _TRANSPOSED, _UPPER = b"NTU"


@inline
def matmul(A: Array, B: Array, out: Array) -> None:
    """out = A @ B, in out's precision, for any layout of A and B.

    Fastest when B's rows are contiguous.
    """
    _product(operand(A), operand(B), target(out), False)


@inline
def gram(A: Array, out: Array) -> None:
    """out = AᵀA at half the cost, padded with zero columns. A may be padded so too."""
    _product(operand(A.T[: len(out)]), operand(A), target(out), True)


@helper
def _product(A: Array, B: Array, out: Array, symmetric: bool) -> None:
    m, depth, n = len(A), len(B), B.shape[1]
    large = m * depth * n >= BLAS_WORK and m >= (128 if symmetric else 16)
    large = large and A.itemsize == B.itemsize == out.itemsize
    if large and _blas_stride(A) and _blas_stride(B) and _blas_stride(out):
        _blas_product(A, B, out, symmetric)
    else:
        spare = stack(_PANEL, B)
        in_place = contiguous(B)
        for k in range(0, max(depth, 1), _DEPTH):
            j = 0
            while j < n:
                left = padded(n - j, out) // lanes(out)
                # A last tile of one register would wait on its own sums.
                width = lanes(out) * (_TILE - 1 if left == _TILE + 1 else min(left, _TILE))
                panel = operand(B[k : k + _DEPTH, j : j + width])
                if not in_place:
                    packed = shaped(spare, (len(panel), width))
                    copy_matrix(panel, packed)
                    panel = operand(packed)
                _panel_product(A[:, k:], panel, out[:, :n], j, k > 0, symmetric)
                j += width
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
def _panel_product(A: Array, B: Array, out: Array, j: int, add: bool, lower: bool) -> None:
    for i in range(j if lower else 0, len(A), 4):
        width = min(B.shape[1], i + 4 - j) if lower else B.shape[1]
        if width > 3 * lanes(out):
            _tile(zeros(out, 4), A, B, out, i, j, add, lower)
        elif width > 2 * lanes(out):
            _tile(zeros(out, 3), A, B, out, i, j, add, lower)
        elif width > lanes(out):
            _tile(zeros(out, 2), A, B, out, i, j, add, lower)
        else:
            _tile(zeros(out, 1), A, B, out, i, j, add, lower)


@inline
def _four_rows(i: int, rows: int) -> tuple[int, int, int, int]:
    """Rows from i, the last repeated as needed; unsigned, so that indexing skips wrap-around."""
    last = rows - 1
    return uintp(i), uintp(min(i + 1, last)), uintp(min(i + 2, last)), uintp(min(i + 3, last))


@inline
def _tile(
    zero: Vector, A: Array, B: Array, out: Array, i: int, j: int, add: bool, lower: bool
) -> None:
    i0, i1, i2, i3 = _four_rows(i, len(A))
    count = out.shape[1] - j
    s0 = s1 = s2 = s3 = zero
    # Each tile fetches its share of what comes next: more rows of a Gram matrix, or the next panel.
    down = (_DEPTH if add else len(B)) * lower
    across = min(i - j, B.shape[1]) if lower else B.shape[1] + min(16 // B.itemsize * i, B.shape[1])
    for k in range(len(B)):
        prefetch(B, (k + down, across))
        b = load_first(zero, B, (k, 0), B.shape[1])
        s0 += A[i0, k] * b
        s1 += A[i1, k] * b
        s2 += A[i2, k] * b
        s3 += A[i3, k] * b
    if add:  # last, so that rounding grows with the number of panels rather than of terms
        s0 += load_first(zero, out, (i0, j), count)
        s1 += load_first(zero, out, (i1, j), count)
        s2 += load_first(zero, out, (i2, j), count)
        s3 += load_first(zero, out, (i3, j), count)
    store_first(s0, out, (i0, j), count)
    store_first(s1, out, (i1, j), count)
    store_first(s2, out, (i2, j), count)
    store_first(s3, out, (i3, j), count)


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
    if contiguous(A):
        zero = zeros(out)
        for i in range(0, m, 4):
            i0, i1, i2, i3 = _four_rows(i, m)
            s0 = s1 = s2 = s3 = zero
            for j in range(0, n, lanes(zero)):
                v = load_first(zero, x, j, n - j)
                s0 += v * load_first(zero, A, (i0, j), n - j)
                s1 += v * load_first(zero, A, (i1, j), n - j)
                s2 += v * load_first(zero, A, (i2, j), n - j)
                s3 += v * load_first(zero, A, (i3, j), n - j)
            out[i0], out[i1], out[i2], out[i3] = total(s0), total(s1), total(s2), total(s3)
        return
    # Long columns go eight at a time, which the hardware prefetcher can follow.
    wide, block = zeros(out, 2), 8 if m > 64 else 128
    for first in range(0, max(n, 1), block):
        end = min(first + block, n)
        for i in range(0, m, lanes(wide)):
            a, b, c, d = load_first(wide, out, i, m - i if first else 0), wide, wide, wide
            for j in range(first, end & -4, 4):
                a += x[uintp(j)] * load_first(wide, A.T, (j, i), m - i)
                b += x[uintp(j + 1)] * load_first(wide, A.T, (j + 1, i), m - i)
                c += x[uintp(j + 2)] * load_first(wide, A.T, (j + 2, i), m - i)
                d += x[uintp(j + 3)] * load_first(wide, A.T, (j + 3, i), m - i)
            for last in range(end & -4, end):
                a += x[last] * load_first(wide, A.T, (last, i), m - i)
            store_first((a + b) + (c + d), out, i, m - i)


@helper
def correlate(X: Array, Y: Array, out: Array) -> None:
    """out = Y @ X, with zeros in its padding."""
    if len(Y) == 1 and (contiguous(X) or contiguous(X.T)):
        matvec(X.T, Y[0], out[0])
    else:
        matmul(Y, X, out)
    for i in range(len(Y)):
        fill(out[i, X.shape[1] :], 0)
