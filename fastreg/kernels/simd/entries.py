"""Entry j of a value that may be held in several ways, so that one formula serves them all."""

from numba import types

from ..compiler.jit import Array, inline
from ..compiler.terms import by_class
from .access import load, store
from .kinds import Vector
from .lanewise import zeros


@inline
def entry(array: Array, j: int) -> Vector:
    """Of (p,) for one instance, or of (p, lanes) with an instance a lane."""
    return array[j] if array.ndim == 1 else load(zeros(array), array, (j, 0))


@inline
def set_entry(array: Array, j: int, value: Vector) -> None:
    if array.ndim == 1:
        array[j] = value
    else:
        store(value, array, (j, 0))


#: Entry j of an array, or a number that stands for all entries.
one_or_each = by_class({types.Array: lambda array, j: array[j], object: lambda number, j: number})
#: Whether such a value serves p entries.
has_entries = by_class({types.Array: lambda array, p: len(array) == p, object: lambda _, p: True})
