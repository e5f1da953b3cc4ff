"""Which kernel applies a function of single elements."""

import math
from typing import Any

import numpy as np

from .._batch import Chunk, is_small_and_dense, repeated
from .._inputs.containers import Array
from ..kernels import elementwise


def threshold_chunk(c: Chunk) -> None:
    x = repeated(c.x, c.count)
    if len(c.threshold) == 1:
        c.flag_nan(elementwise.soft_threshold_all(x, c.threshold[0], c.values))
    else:
        c.flag_nan(elementwise.soft_threshold_each(x, repeated(c.threshold, c.count), c.values))


def filter_chunk(c: Chunk) -> None:
    if len(c.l2) == 1 and len(c.s) == c.count:  # one run, so that short spectra fill the lanes too
        c.flag_nan(elementwise.ridge_filter_all(c.s.ravel(), c.l2[0], c.values.ravel()))
    else:
        c.flag_nan(elementwise.ridge_filter_each(c.s, c.l2, c.values))


def directly(kernel: Any, x: Any, parameter: Any) -> Array | None:
    """None leaves the call, with whatever is wrong or unusual about it, to the driver."""
    if not (
        is_small_and_dense(x) and isinstance(parameter, float | int) and 0 <= parameter < math.inf
    ):
        return None
    out = np.empty(x.shape, x.dtype)
    return out if kernel(x.ravel(), float(parameter), out.ravel()) else None
