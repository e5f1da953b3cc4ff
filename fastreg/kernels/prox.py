"""Soft thresholding, for scalars and vectors alike."""

from .compiler.jit import inline, kernel
from .simd import Vector, maximum, minimum


@inline
def shrink(x: Vector, low: Vector, high: Vector) -> Vector:
    """What is left of x beyond [low, high]: the proximal step of a penalty with those slopes."""
    return x - minimum(maximum(x, low), high)


@kernel
def soft_threshold(x: float, t: float) -> float:
    """sign(x)·max(|x| − t, 0), the proximal step of t·|x|."""
    return shrink(x, -t, t)
