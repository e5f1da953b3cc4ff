"""Soft thresholding and the ridge filter over flat arrays. Each returns whether all was finite."""

import numpy as np

from .chunks import row
from .compiler.jit import Array, kernel
from .filters.descent import ridge_factor
from .prox import shrink
from .simd import any_lane, bits, lanes, load, load_first, splat, store, store_first, where, zeros

# Neither this nor its reciprocal is near the end of float32's range.
_SAFE_SQUARE = 1e30


@kernel
def soft_threshold_all(x: Array, threshold: float, out: Array) -> bool:
    """Infinities pass, as the limit of the formula."""
    wide, bulk = zeros(out, 4), len(out) & -4 * lanes(out)
    unusable, t = False, splat(zeros(out), threshold)
    for i in range(0, bulk, lanes(wide)):
        values = shrink(load(wide, x, i), -t, t)
        store(values, out, i)
        unusable |= any_lane(values != values)
    for i in range(bulk, len(out), lanes(t)):
        last = shrink(load_first(t, x, i, len(out) - i), -t, t)
        store_first(last, out, i, len(out) - i)
        unusable |= any_lane(last != last)
    return not unusable


@kernel
def soft_threshold_each(x: Array, thresholds: Array, out: Array) -> bool:
    usable = True
    for i in range(len(out)):
        t = x.dtype.type(thresholds[i])
        out[i] = value = shrink(x[i], -t, t)
        usable &= value == value
    return usable


@kernel
def ridge_filter_all(s: Array, l2: float, out: Array) -> bool:
    zero, finite = zeros(out), True
    for i in range(0, len(out), lanes(zero)):
        value = load_first(zero, s, i, len(out) - i)
        square = value * value + l2
        store_first(value / square, out, i, len(out) - i)
        unsafe = bits(where(square < _SAFE_SQUARE, square, 0) < 1 / _SAFE_SQUARE)
        if not unsafe:
            continue
        for k in range(i, min(i + lanes(zero), len(out))):
            if unsafe >> (k - i) & 1:
                out[k] = ridge_factor(s[k], l2) if abs(s[k]) < np.inf else np.nan
                finite &= abs(s[k]) < np.inf
    return finite


@kernel
def ridge_filter_each(s: Array, l2: Array, out: Array) -> bool:
    """A row of `out` for each instance."""
    finite, count = True, len(out)
    for i in range(count):
        finite &= ridge_filter_all(s[row(s, i, count)], l2[row(l2, i, count)], out[i])
    return finite
