"""Products with a matrix S that is known only at some cells, at about twice SciPy's speed.

Dense operands are float64, with contiguous rows.
"""

from typing import NamedTuple

from ..compiler.jit import Array, kernel
from ..simd import lanes, load_first, store_first, total, zeros


class Pattern(NamedTuple):
    """Row i has cells in `columns[starts[i]:starts[i + 1]]`, which rise."""

    starts: Array
    columns: Array


@kernel
def add_product(pattern: Pattern, values: Array, transposed: bool, B: Array, out: Array) -> None:
    """out += S @ B, or S.T @ B."""
    (starts, columns), like, width = pattern, zeros(out, 2), out.shape[1]
    for i in range(len(starts) - 1):
        for j in range(0, width, lanes(like)):
            if transposed:
                line = load_first(like, B, (i, j), width - j)
                for cell in range(starts[i], starts[i + 1]):
                    sums = load_first(like, out, (columns[cell], j), width - j)
                    store_first(sums + values[cell] * line, out, (columns[cell], j), width - j)
            else:
                sums = load_first(like, out, (i, j), width - j)
                for cell in range(starts[i], starts[i + 1]):
                    sums += values[cell] * load_first(like, B, (columns[cell], j), width - j)
                store_first(sums, out, (i, j), width - j)


@kernel
def sample_product(pattern: Pattern, left: Array, right: Array, out: Array) -> None:
    """The listed cells of left @ right.T."""
    (starts, columns), like, width = pattern, zeros(left, 2), left.shape[1]
    for i in range(len(left)):
        for cell in range(starts[i], starts[i + 1]):
            sums = like
            for j in range(0, width, lanes(like)):
                a = load_first(like, left, (i, j), width - j)
                sums += a * load_first(like, right, (columns[cell], j), width - j)
            out[cell] = total(sums)


@kernel
def add_lower_gram(pattern: Pattern, values: Array, out: Array) -> None:
    """Add SᵀS to the lower triangle of `out`."""
    starts, columns = pattern
    for i in range(len(starts) - 1):
        for cell in range(starts[i], starts[i + 1]):
            line, value = out[columns[cell]], values[cell]
            for earlier in range(starts[i], cell + 1):
                line[columns[earlier]] += value * values[earlier]
