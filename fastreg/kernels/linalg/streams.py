"""Very many rows times one matrix that stays in the cache.

BLAS waits for each block of rows to come from memory. Here the next are fetched meanwhile, while
`products` fetches its other operand.
"""

import numpy as np

from ..compiler.jit import Array, inline, kernel
from ..simd import LANES, Vector, lanes, load, prefetch, store_first, zeros
from .arrays import dot
from .lane_algebra import Places, add_four, four

# Four rows of this many registers, and one row of the matrix, fit the register file.
_WIDEST = 5 if LANES == 8 else 3
# The fetching is this many elements ahead, at least.
_AHEAD = 1024


@kernel
def stream_products(rows: Array, matrices: Array, out: Array, squares: Array) -> None:
    """Equal runs of rows times each matrix, whose own rows are padded to whole registers.

    Unless it is empty, `squares` gets each row's squared length.
    """
    run = len(rows) // len(matrices)
    for d in range(len(matrices)):
        M, end = matrices[d], (d + 1) * run
        for first in range(d * run, end, 4):
            at, j = four(first, end), 0
            while j < M.shape[1]:
                left = (M.shape[1] - j) // lanes(M)
                # A last tile of one register would wait on its own sums.
                registers = _WIDEST - 1 if left == _WIDEST + 1 else min(left, _WIDEST)
                if registers == 5:
                    j += _tile(zeros(M, 5), rows, at, M, j, out)
                elif registers == 4:
                    j += _tile(zeros(M, 4), rows, at, M, j, out)
                elif registers == 3:
                    j += _tile(zeros(M, 3), rows, at, M, j, out)
                elif registers == 2:
                    j += _tile(zeros(M, 2), rows, at, M, j, out)
                else:
                    j += _tile(zeros(M, 1), rows, at, M, j, out)
            for i in range(first, min(first + 4, end, len(squares))):
                squares[i] = dot(rows[i], rows[i])


@inline
def _tile(zero: Vector, rows: Array, at: Places, M: Array, j: int, out: Array) -> int:
    """Returns the columns done."""
    a, b, c, d = rows[at[0]], rows[at[1]], rows[at[2]], rows[at[3]]
    sums, ahead = (zero, zero, zero, zero), max(4 * len(M), _AHEAD)
    for k in range(np.uintp(len(M))):
        prefetch(a, ahead + 4 * np.intp(k))
        sums = add_four(sums, load(zero, M, (k, j)), (a[k], b[k], c[k], d[k]))
    store_first(sums[0], out, (at[0], j), out.shape[1] - j)
    store_first(sums[1], out, (at[1], j), out.shape[1] - j)
    store_first(sums[2], out, (at[2], j), out.shape[1] - j)
    store_first(sums[3], out, (at[3], j), out.shape[1] - j)
    return lanes(zero)
