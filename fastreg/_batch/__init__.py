"""The one driver behind every batched function: declare a `Job`, then `run` it."""

from .blocks import frozen, repeated
from .driver import run
from .job import Chunk, Job, Spec

__all__ = ["Chunk", "Job", "Spec", "frozen", "repeated", "run"]
