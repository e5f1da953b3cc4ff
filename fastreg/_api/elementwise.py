"""Functions of single elements. Each is so cheap that a plain call skips the driver."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, is_small_and_dense, repeated, values
from .._inputs.checks import NON_NEGATIVE, Range
from .._inputs.containers import Array
from .._results.base import Values
from ..kernels import elementwise

_THRESHOLD = Range("at least 0", high=math.inf)


def _threshold(c: Chunk) -> None:
    x = repeated(c.x, c.count)
    if len(c.threshold) == 1:
        c.flag_nan(elementwise.soft_threshold_all(x, c.threshold[0], c.values))
    else:
        c.flag_nan(elementwise.soft_threshold_each(x, repeated(c.threshold, c.count), c.values))


def _filter(c: Chunk) -> None:
    if len(c.l2) == 1 and len(c.s) == c.count:  # one run, so that short spectra fill the lanes too
        c.flag_nan(elementwise.ridge_filter_all(c.s.ravel(), c.l2[0], c.values.ravel()))
    else:
        c.flag_nan(elementwise.ridge_filter_each(c.s, c.l2, c.values))


_SOFT_THRESHOLD = Job(
    inputs={"x": Spec(), "threshold": Spec("", float, _THRESHOLD)},
    outputs={"values": Spec()},
    result=Values,
    solve=_threshold,
    cost=lambda c: 1,
)
_RIDGE_FILTER = Job(
    inputs={"s": Spec("r"), "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec("r")},
    result=Values,
    solve=_filter,
    cost=lambda c: 1 + 0.5 * c.r,
)


def _directly(kernel: Any, x: Any, parameter: Any) -> Array | None:
    """None leaves the call, with whatever is wrong or unusual about it, to the driver."""
    if not (
        is_small_and_dense(x) and isinstance(parameter, float | int) and 0 <= parameter < math.inf
    ):
        return None
    out = np.empty(x.shape, x.dtype)
    return out if kernel(x.ravel(), float(parameter), out.ravel()) else None


def soft_threshold(
    x: ArrayLike, threshold: ArrayLike, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """sign(x)·max(|x| − threshold, 0), element by element: the proximal step of the L1 norm."""
    out = (
        _directly(elementwise.soft_threshold_all, x, threshold)
        if threads is progress is None
        else None
    )
    if out is not None:
        return out
    return values(_SOFT_THRESHOLD, {"x": x, "threshold": threshold}, threads, progress)


def ridge_filter(
    s: ArrayLike, l2: ArrayLike = 0, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """The filter of ridge, s / (s² + l2), or of OLS at l2 = 0; it is 0 where s = 0. (..., r)."""
    out = _directly(elementwise.ridge_filter_all, s, l2) if threads is progress is None else None
    if out is not None:
        return out
    return values(_RIDGE_FILTER, {"s": s, "l2": l2}, threads, progress)
