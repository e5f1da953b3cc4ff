"""The one driver behind every batched function: declare a `Job`, then `run` it."""

from .blocks import ABSENT, c_ordered, frozen, repeated, row_of
from .driver import run, values
from .job import Chunk, Job, Spec
from .quick import is_small_and_dense

__all__ = [
    "ABSENT",
    "Chunk",
    "Job",
    "Spec",
    "c_ordered",
    "frozen",
    "is_small_and_dense",
    "repeated",
    "row_of",
    "run",
    "values",
]
