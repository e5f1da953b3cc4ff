"""Ridge's errors on held-out rows, for many penalties and targets from one SVD of the others."""

from ..chunks import row
from ..compiler.jit import Array, kernel
from ..filters.descent import ridge_factor
from ..linalg.arrays import fill
from ..linalg.products import matmul
from ..simd import LANES, load, load_first, store, total, zeros
from ..simd.workspace import arena, buffer, padded, take

# Few enough that their predictions at every penalty stay in cache.
_ROWS_AT_ONCE = 128


def held_out_workspace(r: int, penalties: int) -> Array:
    return buffer(penalties * (2 * (r + LANES) + _ROWS_AT_ONCE))


@kernel
def held_out_chunk(
    images: Array, s: Array, l2s: Array, y: Array, coordinates: Array, out: Array, work: Array
) -> None:
    """Sums of squared errors, (count, A). `images`, (m, r, rows), is v times the held rows."""
    (count, A), (_, r, n), scratch = out.shape, images.shape, arena(work)
    filters, weights = take(scratch, (A, padded(r, work))), take(scratch, (A, padded(r, work)))
    predictions, zero = take(scratch, (A, _ROWS_AT_ONCE)), zeros(work)
    tabulated = (-1, -1)
    for i in range(count):
        d, grid, at = row(s, i, count), row(l2s, i, count), row(y, i, count)
        for j in range(0, r, LANES):
            values, c = (
                load_first(zero, s, (d, j), r - j),
                load_first(zero, coordinates, (at, j), r - j),
            )
            for a in range(A):
                if tabulated != (d, grid):
                    store(ridge_factor(values, l2s[grid, a]), filters, (a, j))
                store(c * load(zero, filters, (a, j)), weights, (a, j))
        tabulated = d, grid
        fill(out[i], 0.0)
        for first in range(0, n, _ROWS_AT_ONCE):
            size = min(_ROWS_AT_ONCE, n - first)
            matmul(weights[:, :r], images[d, :, first : first + size], predictions)
            for a in range(A):
                squares = zero
                for k in range(0, size, LANES):
                    error = load_first(zero, y, (at, first + k), size - k)
                    error -= load_first(zero, predictions, (a, k), size - k)
                    squares += error * error
                out[i, a] += total(squares)
