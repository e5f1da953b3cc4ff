"""Solving a batch that is held in memory."""

import math
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._inputs.containers import Array
from .._results.warning import any_failed
from .blas import serial_blas
from .blocks import (
    Box,
    arrangement,
    boxes,
    input_block,
    is_ready,
    spanned,
    within,
)
from .job import Chunk, Job
from .resources import default_threads, usable_memory
from .shapes import Shape, Shapes
from .sizes import chunk_size, is_quick
from .threads import Task, run_tasks

# Smaller matrices never make BLAS start its threads.
_BLAS_ELEMENTS = 64 * 64
# Bytes of a result that is too small to be worth the look-up of the memory limit.
_ALWAYS_FITS = 2**28
# Chunks that are cut at once, while the code that does so is in the caches.
_CUT_AT_ONCE = 64


def solve_in_memory(
    job: Job[Any],
    shapes: Shapes,
    arrays: dict[str, Array],
    settings: dict[str, Any],
    threads: int | None,
    progress: bool | None,
) -> dict[str, Array]:
    """The job's fields. `arrays` have batch axes at full rank; `settings` go on every chunk.

    A bare array comes with the other fields only if some instance failed.
    """
    rank = len(shapes.batch)
    batches = {name: array.shape[:rank] for name, array in arrays.items()}
    order, per_design = arrangement(job, shapes.batch, batches)
    template = job.chunk(arrays, shapes.sizes | settings, math.prod(shapes.batch), per_design)
    batch = tuple(shapes.batch[axis] for axis in order) or shapes.batch
    arrays = {name: _transposed(a, order) if rank else a[None] for name, a in arrays.items()}
    solver = _Batch(job, batch or (1,), shapes, template)
    if template.count:
        solver.solve(arrays, threads, progress)
    back = tuple(map(order.index, range(len(order))))
    return {
        name: _transposed(array.reshape(batch + shapes.outputs[name][1]), back)
        for name, array in solver.outputs.items()
    }


def _transposed(array: Array, order: Shape) -> Array:
    return array.transpose(*order, *range(len(order), array.ndim)) if order else array


def check_memory(job: Job[Any], shapes: Shapes, dtype: np.dtype[Any]) -> None:
    size = math.prod(shapes.batch) * sum(
        math.prod(shapes.outputs[name][0]) * job.dtype_of(name, dtype).itemsize
        for name in job.returned
    )
    if size > _ALWAYS_FITS and size > (memory := usable_memory()):
        raise MemoryError(
            f"the result for a batch of shape {shapes.batch} needs {size / 2**30:,.1f} GiB, "
            f"but this process may use {memory / 2**30:,.1f} GiB: split the batch or use Dask"
        )


class _Once:
    """Runs one preparation for all the chunks that hold it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[Hashable, Any] = {}

    def __call__(self, prepare: Callable[[], Any], key: Hashable) -> Any:
        with self._lock:
            if key not in self._values:
                self._values[key] = prepare()
        return self._values[key]


class _Batch:
    def __init__(self, job: Job[Any], batch: Shape, shapes: Shapes, template: Chunk) -> None:
        self.job, self.batch, self.template = job, batch, template
        self.layouts = {
            name: (core, job.dtype_of(name, template.dtype))
            for name, (core, _) in shapes.outputs.items()
        }
        self.outputs = {name: self._new(np.empty, batch, name) for name in job.returned}
        self.unseen = [name for name in self.layouts if name not in job.returned]
        #: Blocks for the whole batch, by attribute, of which each chunk gets a view.
        self.blocks = {
            name: array.reshape(template.count, *self.layouts[name][0])
            for name, array in self.outputs.items()
        }
        #: The inputs that each chunk converts or repeats for itself.
        self.unready: dict[str, Array] = {}
        self._lock = threading.Lock()

    def _new(self, fill: Callable[..., Array], batch: Shape, name: str) -> Array:
        core, dtype = self.layouts[name]
        return fill(batch + core, dtype)

    def _block(self, name: str, view: Array, shape: Shape) -> Array:
        return input_block(view, shape, self.job.inputs[name], self.template.dtype)

    def solve(self, inputs: dict[str, Array], threads: int | None, progress: bool | None) -> None:
        job, whole, rank, design = self.job, self.template, len(self.batch), []
        for name, array in inputs.items():
            if math.prod(array.shape[:rank]) == 1:
                setattr(whole, job.attribute(name), self._block(name, array, self.batch))
                continue
            if name in job.design:
                design.append(array)
            if is_ready(array, self.batch, job.inputs[name], whole.dtype):
                self.blocks[job.attribute(name)] = self._block(name, array, self.batch)
            else:
                self.unready[name] = array
        size, last_size = (chunk_size(job, whole, self._copied(), share) for share in (1, 0.3))
        largest_core = max(math.prod(array.shape[rank:]) for array in inputs.values())
        count, threads = whole.count, threads or default_threads()
        chunks = -(-count // size)
        whole.alone, whole.spare_threads = chunks == 1, -(-threads // chunks)
        threads = min(threads, chunks)
        tasks = _in_runs(self._tasks(boxes(self.batch, size, last_size), design))
        # Chunks side by side would fight over BLAS's threads.
        uses_blas = chunks > 1 and (whole.sparse_x or largest_core >= _BLAS_ELEMENTS)
        with serial_blas() if uses_blas else nullcontext():
            if threads == 1 and not progress and is_quick(job, whole):
                for _, task in tasks:
                    task(np.zeros(2))
            else:
                run_tasks(tasks, count, threads, progress)

    def _copied(self) -> float:
        """Bytes for each instance."""
        rank, layouts = len(self.batch), (self.layouts[name] for name in self.unseen)
        size: float = sum(math.prod(core) * dtype.itemsize for core, dtype in layouts)
        for array in self.unready.values():
            rows = math.prod(spanned(array.shape[:rank], self.batch))
            size += 8 * math.prod(array.shape[rank:]) * rows / self.template.count
        return size

    def _tasks(self, cuts: Iterator[Box], design: list[Array]) -> Iterator[Task]:
        previous, once, start = None, _Once(), 0
        runs = [
            (name, rows, self.template.count // len(rows)) for name, rows in self.blocks.items()
        ]
        for box in cuts:
            if (current := [within(array, box) for array in design]) != previous:
                previous, once = current, _Once()
            shape = (*(part.stop - part.start for part in box), *self.batch[len(box) :])
            stop = start + math.prod(shape)
            views = {name: rows[start // run : -(-stop // run)] for name, rows, run in runs}
            given = {**vars(self.template), **views, "count": stop - start, "_once": once}
            yield stop - start, partial(self._solve_box, given, box, shape)
            start = stop

    def _solve_box(
        self, attributes: dict[str, Any], box: Box, shape: Shape, control: Array
    ) -> None:
        chunk = Chunk()
        chunk.__dict__, chunk.control = attributes, control
        for name, array in self.unready.items():
            block = self._block(name, array[within(array, box)], shape)
            attributes[self.job.attribute(name)] = block
        for name in self.unseen:
            attributes[name] = self._new(np.empty, (chunk.count,), name)
        self.job.solve(chunk)
        if not (self.unseen and any_failed(chunk.status)):
            return
        for name in self.unseen:
            with self._lock:
                if name not in self.outputs:
                    self.outputs[name] = self._new(np.zeros, self.batch, name)
            self.outputs[name][box] = attributes[name].reshape(shape + self.layouts[name][0])


def _in_runs(tasks: Iterator[Task]) -> Iterator[Task]:
    while run := deque(islice(tasks, _CUT_AT_ONCE)):
        while run:
            yield run.popleft()  # so that what a design's chunks share goes when they do
