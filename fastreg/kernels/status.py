"""How an instance ended."""

from enum import IntEnum


class Status(IntEnum):
    """The outcome for one instance; usable in `@njit` code."""

    CONVERGED = 0
    MAX_ITER = 1
    PRECISION_LIMIT = 2
    NOT_FINITE = 3
    DIVERGED = 4
    RULE_NOT_MET = 5
    BAD_SHAPE = 6
