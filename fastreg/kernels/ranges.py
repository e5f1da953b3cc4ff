"""Checking an argument's values in one pass."""

import numpy as np

from .compiler.jit import Array, kernel


@kernel
def all_within(values: Array, low: float, high: float, whole: bool) -> bool:
    """For a flat float64 array."""
    outside = 0
    for i in range(len(values)):
        value = values[i]
        outside += not ((low <= value) & (value <= high) & ((np.floor(value) == value) | ~whole))
    return outside == 0
