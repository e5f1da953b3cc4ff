"""Cutting a batch into chunks. Nothing here depends on the number of threads."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._checks import Array
from .job import Spec
from .shapes import Shape

Box = tuple[slice, ...]

# Long enough to hide the Python around a chunk, and short enough to balance threads.
_CHUNK_NS = 3e6
# The most that a chunk may take for the sake of a job's grain.
_GRAIN_NS = 1e8


def chunk_size(cost: float, grain: int) -> int:
    size = math.ceil(_CHUNK_NS / cost)
    return -(-size // grain) * grain if grain * cost <= _GRAIN_NS else math.ceil(_GRAIN_NS / cost)


def boxes(batch: Shape, size: int) -> Iterator[Box]:
    """Boxes of about `size` consecutive instances: whole trailing axes and a run along one more."""
    axis = next(k for k in range(len(batch)) if math.prod(batch[k + 1 :]) <= size)
    run = size // math.prod(batch[axis + 1 :])
    for outer in itertools.product(*map(range, batch[:axis])):
        for start in range(0, batch[axis], run):
            yield (*(slice(i, i + 1) for i in outer), slice(start, start + run))


def within(array: Array, box: Box) -> Box:
    """The box as it applies to an input that is broadcast along some axes."""
    return tuple(
        slice(None) if size == 1 else part for size, part in zip(array.shape, box, strict=False)
    )


def input_block(view: Array, batch: Shape, spec: Spec, dtype: np.dtype[Any]) -> Array:
    """The part of an input that serves a box of shape `batch`, as `Chunk` promises it."""
    own, core = view.shape[: len(batch)], view.shape[len(batch) :]
    if own != batch:
        varying = max((k + 1 for k, size in enumerate(own) if size > 1), default=0)
        if own[:varying] != batch[:varying]:
            own = batch[:varying] + own[varying:]
            view = np.broadcast_to(view, own + core)
    return normalised(view.reshape((math.prod(own), *core)), spec, dtype)


def normalised(block: Array, spec: Spec, dtype: np.dtype[Any]) -> Array:
    """One type for every input, since each layout and read-only flag would compile anew."""
    keep_order = spec.any_order and block.strides[-2] == block.itemsize
    block = np.asarray(block, spec.dtype or dtype, "K" if keep_order else "C")
    block.setflags(write=False)
    return block


def without_repeats(array: Array, rank: int) -> Array:
    """Undo `np.broadcast_to` along the batch axes, so that what is shared is seen to be."""
    if 0 not in array.strides[:rank]:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides[:rank])]


def frozen(array: Array) -> Array:
    """A read-only, C-ordered view like the driver's inputs, so that kernels compile once."""
    array = np.ascontiguousarray(array).view()
    array.setflags(write=False)
    return array


def repeated(block: Array, rows: int) -> Array:
    """An input block with at least so many rows."""
    return block if len(block) >= rows else frozen(block.repeat(rows // len(block), axis=0))
