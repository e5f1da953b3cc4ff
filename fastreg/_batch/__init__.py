"""The one driver behind every batched function: declare a `Job`, then `run` it."""

from .blocks import c_ordered, frozen, repeated, row_of
from .driver import run, values
from .job import Chunk, Job, Spec
from .quick import is_plain

__all__ = [
    "Chunk",
    "Job",
    "Spec",
    "c_ordered",
    "frozen",
    "is_plain",
    "repeated",
    "row_of",
    "run",
    "values",
]
