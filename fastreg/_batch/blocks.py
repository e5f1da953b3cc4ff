"""Cutting a batch, and its inputs, into chunks."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._inputs.containers import Array
from .job import Job, Spec
from .shapes import Shape

Box = tuple[slice, ...]


def arrangement(job: Job[Any], batch: Shape, batches: Mapping[str, Shape]) -> tuple[Shape, int]:
    """The batch axes' new order (empty if unchanged), and the instances for each design.

    `batches` has each input's own batch shape. Axes along which the design is shared go last, so
    that its instances are adjacent.
    """
    design = [batches[name] for name in job.design if name in batches]
    order = sorted(range(len(batch)), key=lambda axis: [own[axis] == 1 for own in design])
    shared = [size for k, size in enumerate(batch) if all(own[k] == 1 for own in design)]
    return tuple(order) * (order != sorted(order)), math.prod(shared) if job.design else 1


def boxes(batch: Shape, size: int, last_size: int) -> Iterator[Box]:
    """Boxes of about `size` consecutive instances: whole trailing axes and a run along one more.

    Those at the end of a long batch hold `last_size`, so that the threads finish together.
    """
    axis = next(k for k in range(len(batch)) if math.prod(batch[k + 1 :]) <= size)
    run, short = (max(count // math.prod(batch[axis + 1 :]), 1) for count in (size, last_size))
    tail = (batch[axis] // run - 1) * run if axis == 0 and batch[0] >= 3 * run else batch[axis]
    cuts = [*range(0, tail, run), *range(tail, batch[axis], short), batch[axis]]
    for outer in itertools.product(*map(range, batch[:axis])):
        for start, stop in itertools.pairwise(cuts):
            yield (*(slice(i, i + 1) for i in outer), slice(start, stop))


def within(array: Array, box: Box) -> Box:
    """The box as it applies to an input that is broadcast along some axes."""
    return tuple(
        slice(None) if size == 1 else part for size, part in zip(array.shape, box, strict=False)
    )


def spanned(own: Shape, batch: Shape) -> Shape:
    """An input's batch shape once it is repeated along each axis before the last that it has."""
    varying = max((k + 1 for k, size in enumerate(own) if size > 1), default=0)
    return batch[:varying] + own[varying:]


def input_block(view: Array, batch: Shape, spec: Spec, dtype: np.dtype[Any]) -> Array:
    """The part of an input that serves a box of shape `batch`, as `Chunk` promises it."""
    own, core = view.shape[: len(batch)], view.shape[len(batch) :]
    if (full := spanned(own, batch)) != own:
        view, narrow = np.empty(full + core, spec.dtype or dtype), view
        view[...] = narrow
    return normalised(view.reshape((math.prod(full), *core)), spec, dtype)


def is_ready(array: Array, batch: Shape, spec: Spec, dtype: np.dtype[Any]) -> bool:
    """Whether every block of this input is a view of it."""
    dense = array.flags.c_contiguous or (spec.any_order and array.mT.flags.c_contiguous)
    own, usable = array.shape[: len(batch)], array.dtype == (spec.dtype or dtype)
    return dense and usable and array.flags.aligned and spanned(own, batch) == own


def normalised(block: Array, spec: Spec, dtype: np.dtype[Any]) -> Array:
    """One type for every input, since each layout and read-only flag would compile anew."""
    keep_order = spec.any_order and block.strides[-2] == block.itemsize
    block = np.asarray(block, spec.dtype or dtype, "K" if keep_order else "C")
    if not block.flags.aligned:  # such as a field of packed records
        block = block.copy("K")
    block.setflags(write=False)
    return block


def without_repeats(array: Array, rank: int) -> Array:
    """Undo `np.broadcast_to` along the batch axes, so that what is shared is seen to be."""
    if 0 not in array.strides[:rank]:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides[:rank])]
