"""Passes over a table S of listed cells, none of them NaN, at about twice SciPy's speed.

Dense operands are float64, with contiguous rows.
"""

from ..compiler.jit import Array, kernel
from ..simd import LANES, lanes, load_first, store_first, total, zeros
from .splitting import State
from .table import Table


@kernel
def add_product(S: Table, scale: float, transposed: bool, B: Array, out: Array) -> None:
    """out += scale·S @ B, or scale·S.T @ B."""
    (_, starts, columns, values), like, width = S, zeros(out, 2), out.shape[1]
    for i in range(len(starts) - 1):
        for j in range(0, width, lanes(like)):
            if transposed:
                line = scale * load_first(like, B, (i, j), width - j)
                for cell in range(starts[i], starts[i + 1]):
                    sums = load_first(like, out, (columns[cell], j), width - j)
                    store_first(sums + values[cell] * line, out, (columns[cell], j), width - j)
            else:
                sums = like
                for cell in range(starts[i], starts[i + 1]):
                    sums += values[cell] * load_first(like, B, (columns[cell], j), width - j)
                sums = scale * sums + load_first(like, out, (i, j), width - j)
                store_first(sums, out, (i, j), width - j)


@kernel
def sample_product(S: Table, left: Array, right: Array, out: Array) -> None:
    """The listed cells of left @ right.T."""
    (_, starts, columns, _), like, width = S, zeros(left, 2), left.shape[1]
    for i in range(len(left)):
        for cell in range(starts[i], starts[i + 1]):
            sums = like
            for j in range(0, width, lanes(like)):
                a = load_first(like, left, (i, j), width - j)
                sums += a * load_first(like, right, (columns[cell], j), width - j)
            out[cell] = total(sums)


@kernel
def add_lower_gram(S: Table, out: Array) -> None:
    """Add SᵀS to the lower triangle of `out`."""
    _, starts, columns, values = S
    for i in range(len(starts) - 1):
        for cell in range(starts[i], starts[i + 1]):
            line, value = out[columns[cell]], values[cell]
            for earlier in range(starts[i], cell + 1):
                line[columns[earlier]] += value * values[earlier]


@kernel
def update_dual(
    state: State, level: float, data: Array, multiplier: Array, before: Array, low: Array
) -> float:
    """Turn L's cells into Y's, and set the sums that judge them; returns ‖Y − before‖².

    At a `level` equal to the penalty, Y is the misfit over it. A higher one pulls Y towards the
    multiplier, and the distance between those two is then the primal residual.
    """
    zero, share = zeros(data), 1 - state.penalty / level
    change = moved = squares = overlap = misfit = misfit_squares = zero
    for i in range(0, len(data), LANES):
        count = len(data) - i
        m, pull = load_first(zero, data, i, count), load_first(zero, multiplier, i, count)
        residual = m - load_first(zero, low, i, count)
        y = (1 / level) * residual + share * pull
        store_first(y, low, i, count)
        step = y - load_first(zero, before, i, count)
        change += step * step
        moved += (y - pull) * (y - pull)
        squares += y * y
        overlap += y * m
        misfit += abs(residual)
        misfit_squares += residual * residual
    state.moved, state.dual_squares = share * share * total(moved), total(squares)
    state.overlap, state.misfit = total(overlap), total(misfit)
    state.misfit_squares = total(misfit_squares)
    return total(change)
