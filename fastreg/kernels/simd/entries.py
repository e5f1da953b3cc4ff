"""One formula for a vector (p,) of one instance, and for (p, lanes) with an instance a lane."""

from ..compiler.jit import Array, inline
from .access import load, store
from .kinds import Vector
from .lanewise import zeros


@inline
def entry(array: Array, j: int) -> Vector:
    return array[j] if array.ndim == 1 else load(zeros(array), array, (j, 0))


@inline
def set_entry(array: Array, j: int, value: Vector) -> None:
    if array.ndim == 1:
        array[j] = value
    else:
        store(value, array, (j, 0))
