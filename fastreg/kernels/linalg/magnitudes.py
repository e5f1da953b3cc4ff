"""How large an array is, and scaling it to order 1 without rounding."""

import math

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..simd import LANES, lanes, largest, load, load_first, maximum, store, total, zeros
from ..simd.views import operand
from .arrays import fill

# Beyond this or its reciprocal, squares overflow or lose their digits.
_SQUARABLE = 1e145


@inline
def peak(values: Array) -> float:
    """The largest magnitude among contiguous values; NaN unless all are finite."""
    return _peak(operand(values))


@helper
def _peak(values: Array) -> float:
    most = nans = zeros(values, 4)
    bulk = len(values) & -lanes(most)
    for i in range(0, bulk, lanes(most)):
        value = load(most, values, i)
        most, nans = maximum(abs(value), most), nans + 0 * value
    rest = rest_nans = zeros(values)
    for i in range(bulk, len(values), lanes(values)):
        last = load_first(rest, values, i, len(values) - i)
        rest, rest_nans = maximum(abs(last), rest), rest_nans + 0 * last
    size = largest(rest) + total(rest_nans)
    return maximum(largest(most), size) + total(nans) if bulk else size


@inline
def is_squarable(size: float) -> bool:
    return size == 0 or 1 / _SQUARABLE < size < _SQUARABLE


@kernel
def find_unsquarable(s: Array, coordinates: Array, out: Array) -> None:
    """Mark the instances whose descending spectrum or whose coordinates cannot be squared."""
    for i in range(len(out)):
        out[i] = False
        for size in s[row(s, i, len(out)), 0], peak(coordinates[row(coordinates, i, len(out))]):
            out[i] |= not is_squarable(size)


@kernel
def power_of_two(peak: float) -> float:
    """A unit near `peak` by which division is exact, and whose reciprocal is finite."""
    return math.ldexp(1.0, min(max(math.frexp(peak)[1], -1000), 1000))


@helper
def normalise(values: Array, size: float) -> float:
    """Divide whole registers by a power of two near their `peak`, and return that power.

    If the peak is NaN, so is the power, and the values become 0.
    """
    if size != size:
        fill(values, 0.0)
        return size
    scale = power_of_two(size)
    for i in range(0, len(values), LANES):
        store(load(zeros(values), values, i) * (1 / scale), values, i)
    return scale
