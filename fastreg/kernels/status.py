"""How an instance ended."""

from enum import IntEnum
from typing import Any

from numba import types
from numba.extending import intrinsic

from .compiler.jit import Array, inline


class Status(IntEnum):
    """The outcome for one instance; usable in `@njit` code."""

    CONVERGED = 0
    MAX_ITER = 1
    PRECISION_LIMIT = 2
    NOT_FINITE = 3
    DIVERGED = 4
    RULE_NOT_MET = 5
    BAD_SHAPE = 6
    NO_SOLUTION = 7


#: In a chunk's `status`, an instance that awaits a solver.
PENDING = -1


@intrinsic
def as_status(typing: Any, code: Any) -> Any:
    """In compiled code, the `Status` that an array holds as an integer."""
    return types.IntEnumMember(Status, types.int64)(types.int64), lambda _, __, ___, args: args[0]


@inline
def any_is(statuses: Array, code: int) -> bool:
    found = False
    for i in range(len(statuses)):
        found |= statuses[i] == code
    return found
