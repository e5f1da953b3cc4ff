"""Products with a matrix known only at some cells, which are listed row by row.

Row i owns `columns[starts[i]:starts[i + 1]]`. Dense operands are float64, with contiguous rows.
"""

from ..compiler.jit import Array, kernel
from ..simd import lanes, load_first, store_first, total, zeros


@kernel
def add_product(starts: Array, columns: Array, values: Array, B: Array, out: Array) -> None:
    """out += S @ B for the sparse matrix S."""
    like, width = zeros(out, 2), out.shape[1]
    for i in range(len(out)):
        for j in range(0, width, lanes(like)):
            sums = load_first(like, out, (i, j), width - j)
            for cell in range(starts[i], starts[i + 1]):
                sums += values[cell] * load_first(like, B, (columns[cell], j), width - j)
            store_first(sums, out, (i, j), width - j)


@kernel
def sample_product(starts: Array, columns: Array, left: Array, right: Array, out: Array) -> None:
    """The listed cells of left @ right.T."""
    like, width = zeros(left, 2), left.shape[1]
    for i in range(len(left)):
        for cell in range(starts[i], starts[i + 1]):
            sums = like
            for j in range(0, width, lanes(like)):
                a = load_first(like, left, (i, j), width - j)
                sums += a * load_first(like, right, (columns[cell], j), width - j)
            out[cell] = total(sums)


@kernel
def add_lower_gram(starts: Array, columns: Array, values: Array, out: Array) -> None:
    """Add SᵀS to the lower triangle of `out`; each row's columns are in rising order."""
    for i in range(len(starts) - 1):
        for cell in range(starts[i], starts[i + 1]):
            line, value = out[columns[cell]], values[cell]
            for earlier in range(starts[i], cell + 1):
                line[columns[earlier]] += value * values[earlier]
