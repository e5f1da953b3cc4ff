"""What the low-rank jobs share: their options, and a loop over the instances of a chunk."""

from collections.abc import Iterator
from typing import Any

from ..._batch import Chunk, Spec, row_of
from ..._inputs.checks import POSITIVE, Array, whole_number
from .solvers import Tick

#: The outputs that say how a solve went.
REPORT = {"rank": Spec("", int), "gap": Spec("", float), "n_iter": Spec("", int)}


def stopping(tol: float | None, max_iter: int) -> dict[str, Any]:
    """Checked options for `run`; a `tol` of None becomes 0."""
    tol = 0.0 if tol is None else POSITIVE.scalar("tol", tol)
    return {"tol": tol, "max_iter": whole_number("max_iter", max_iter)}


def instances(c: Chunk, *inputs: Array) -> Iterator[tuple[int, Tick, list[Any]]]:
    """Each instance's position, a way to report its progress, and its row of each input."""
    for i in range(c.count):
        rows = [row_of(block, i, c.count)[0] if len(block) else None for block in inputs]
        yield i, share_of(c.tick, i / c.count, 1 / c.count), rows


def share_of(tick: Tick, start: float, length: float) -> Tick:
    """Progress for a stage that takes up part of the whole."""
    return lambda fraction: tick(start + length * fraction)


def is_colour(pixels: Array, grey_axes: int) -> bool:
    """Whether the last axis holds channels: no picture is four pixels wide or less."""
    return pixels.ndim > grey_axes and pixels.shape[-1] <= 4
