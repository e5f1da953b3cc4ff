"""The X of a group, which is each lane's own or else shared, and its three products.

It has q columns: p that are centred if there is an intercept, and then ones. Absent rows and unused
columns are 0.
"""

from typing import NamedTuple

from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..linalg.lane_algebra import (
    Upcoming,
    add_gram,
    add_product,
    flipped,
    layout_of,
    put,
    to_lanes,
    unpack_triangle,
)
from ..linalg.products import matmul
from ..simd import LANES, zeros
from ..simd.workspace import Arena, take

# Entries that stay in the nearest cache while their Gram matrix is formed; and the fewest rows.
_PANEL, _LEAST_ROWS = 600, 16


class Own(NamedTuple):
    """Each array is (size, LANES)."""

    X: Array
    given: Array  # as the caller stores it


class Shared(NamedTuple):
    X: Array  # (n, q)
    pairs: Array  # each row's products xᵢ·xⱼ for i ≥ j, by columns of that triangle
    means: Array
    ridge: Array
    sums: Array  # (LANES, pairs)


@inline
def take_own(memory: Arena, n: int, p: int, q: int) -> Own:
    return Own(take(memory, (n * q, LANES)), take(memory, (n * p, LANES)))


@inline
def _clear(out: Array) -> None:
    for j in range(len(out)):
        put(out, j, zeros(out))


@helper
def _own_times(own: Own, w: Array, out: Array) -> None:
    _clear(out)
    add_product(own.X, layout_of(len(out), len(w), False), w, 1.0, out)


@helper
def _own_correlate(own: Own, values: Array, out: Array) -> None:
    _clear(out)
    add_product(own.X, flipped(layout_of(len(values), len(out), False)), values, 1.0, out)


@helper
def _own_gram(own: Own, weights: Array, q: int, out: Array, upcoming: Upcoming) -> None:
    rows = max(_PANEL // q, _LEAST_ROWS)
    for first in range(0, len(weights), rows):
        layout = layout_of(min(rows, len(weights) - first), q, False)
        add_gram(own.X[first * q :], layout, weights[first:], first > 0, out, upcoming)


@helper
def _shared_gram(shared: Shared, weights: Array, q: int, out: Array, upcoming: Upcoming) -> None:
    matmul(weights.T, shared.pairs, shared.sums)
    to_lanes(shared.sums, out, None)
    unpack_triangle(out, q)


#: out = X·w
times = by_class({Own: _own_times, Shared: lambda shared, w, out: matmul(shared.X, w, out)})
#: out = Xᵀ·values
correlate = by_class(
    {Own: _own_correlate, Shared: lambda shared, values, out: matmul(shared.X.T, values, out)}
)
#: Xᵀ·diag(weights)·X, as `lane_gram` lays it out.
weighted_gram = by_class({Own: _own_gram, Shared: _shared_gram})
