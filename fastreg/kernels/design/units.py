"""The way back from a solver's units to the caller's."""

import numpy as np

from ..compiler.jit import Array, inline
from ..linalg.arrays import dot
from ..simd import LANES, any_lane, load, load_first, maximum, store_first, zeros
from .dense import Design


@inline
def to_caller_units(
    design: Design, solution: Array, factors: Array, scale: float, y_mean: float, coef: Array
) -> float:
    """Write coef = scale·solution·factors. Returns its intercept, or NaN if it is not finite.

    The solver's columns were multiplied by `factors`, and its target divided by `scale`.
    """
    zero = size = nans = zeros(factors)
    for j in range(0, len(coef), LANES):
        value = scale * load_first(zero, solution, j, len(coef) - j) * load(zero, factors, j)
        store_first(value, coef, j, len(coef) - j)
        size, nans = maximum(abs(value), size), nans + 0 * value
    if any_lane(size > np.finfo(coef.dtype).max) or any_lane(nans != 0):
        return np.nan
    # From the coefficients as they are stored, so that it makes up for their rounding.
    return y_mean - dot(design.mean[: len(coef)], coef) if design.summary[0].centred else 0.0
