"""Functions of single elements. Each is so cheap that a plain call skips the driver."""

from __future__ import annotations

import math

from numpy.typing import ArrayLike

from .._batch import Job, Spec, values
from .._inputs.checks import NON_NEGATIVE, Range
from .._inputs.containers import Array
from .._results.base import Values
from .._solvers.elementwise import directly, filter_chunk, threshold_chunk
from ..kernels.elementwise import ridge_filter_all, soft_threshold_all

_THRESHOLD = Range("at least 0", high=math.inf)
_SOFT_THRESHOLD = Job(
    inputs={"x": Spec(), "threshold": Spec("", float, _THRESHOLD)},
    outputs={"values": Spec()},
    result=Values,
    solve=threshold_chunk,
    cost=lambda c: 1,
)
_RIDGE_FILTER = Job(
    inputs={"s": Spec("r"), "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec("r")},
    result=Values,
    solve=filter_chunk,
    cost=lambda c: 1 + 0.5 * c.r,
)


def soft_threshold(
    x: ArrayLike, threshold: ArrayLike, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """sign(x)·max(|x| − threshold, 0), element by element: the proximal step of the L1 norm."""
    out = directly(soft_threshold_all, x, threshold) if threads is progress is None else None
    if out is not None:
        return out
    return values(_SOFT_THRESHOLD, {"x": x, "threshold": threshold}, threads, progress)


def ridge_filter(
    s: ArrayLike, l2: ArrayLike = 0, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """The filter of ridge, s / (s² + l2), or of OLS at l2 = 0; it is 0 where s = 0. (..., r)."""
    out = directly(ridge_filter_all, s, l2) if threads is progress is None else None
    if out is not None:
        return out
    return values(_RIDGE_FILTER, {"s": s, "l2": l2}, threads, progress)
