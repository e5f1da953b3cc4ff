"""The one driver behind every batched function: declare a `Job`, then `run` it."""

from .driver import run, values
from .job import Chunk, Job, Spec
from .quick import is_small_and_dense
from .rows import ABSENT, c_ordered, frozen, repeated, row_of, rows_for
from .sizes import fill_a_group, in_groups

__all__ = [
    "ABSENT",
    "Chunk",
    "Job",
    "Spec",
    "c_ordered",
    "fill_a_group",
    "frozen",
    "in_groups",
    "is_small_and_dense",
    "repeated",
    "row_of",
    "rows_for",
    "run",
    "values",
]
