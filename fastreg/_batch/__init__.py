"""The one driver behind every batched function: declare a `Job`, then `run` it."""

from .blocks import repeated
from .driver import run
from .job import Chunk, Job, Spec

__all__ = ["Chunk", "Job", "Spec", "repeated", "run"]
