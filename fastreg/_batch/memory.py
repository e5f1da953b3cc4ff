"""Solving a batch that is held in memory."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from .._checks import Array
from .blocks import Box, boxes, chunk_size, input_block, normalised, within
from .job import Chunk, Job
from .shapes import Shapes
from .threads import default_threads, run_tasks, serial_blas

# Up to this, a call runs on the calling thread: it ends before Ctrl-C or a bar could matter.
_QUICK_NS = 2e7
# Smaller matrices never make BLAS start its threads.
_BLAS_ELEMENTS = 64 * 64


def solve_in_memory(
    job: Job[Any],
    shapes: Shapes,
    arrays: dict[str, Array],
    settings: dict[str, Any],
    threads: int | None,
    progress: bool | None,
) -> dict[str, Array]:
    """The job's fields. `arrays` have batch axes at full rank; `settings` go on every chunk."""
    dtype, count = settings["dtype"], math.prod(shapes.batch)
    template = Chunk()
    vars(template).update(shapes.sizes, **settings, count=count, total=count, per_design=1)
    if job.summary:
        vars(template).update(job.summary(arrays))
    for name, spec in job.inputs.items():
        if name not in arrays:
            setattr(template, job.attribute(name), _absent(len(spec.core), spec.dtype or dtype))
    if count == 1 and job.cost(template) < _QUICK_NS and not progress:
        return _solve_one(job, shapes, arrays, template)

    # Axes along which the design is shared go last, so that its instances are adjacent.
    rank = len(shapes.batch)
    design = [arrays[name].shape[:rank] for name in job.design if name in arrays]
    order = sorted(range(rank), key=lambda axis: [own[axis] == 1 for own in design])
    batch = tuple(shapes.batch[axis] for axis in order) or (1,)
    outputs = _allocate(job, shapes, batch, dtype)
    if count:
        designs = math.prod(map(max, zip(*design, strict=True))) if design else count
        template.per_design = count // designs
        inputs = {
            name: np.moveaxis(array, order, range(rank)) if rank else array[None]
            for name, array in arrays.items()
        }
        _Batch(job, batch, inputs, outputs, template).solve(threads, progress)
    return {
        name: np.moveaxis(array.reshape(batch[:rank] + shapes.outputs[name][1]), range(rank), order)
        for name, array in outputs.items()
    }


def _solve_one(
    job: Job[Any], shapes: Shapes, arrays: dict[str, Array], chunk: Chunk
) -> dict[str, Array]:
    """One quick instance, for which the general path would cost more than the solver."""
    attributes, dtype = vars(chunk), chunk.dtype
    for name, array in arrays.items():
        block = array.reshape((1, *shapes.inputs[name][1]))
        attributes[job.attribute(name)] = normalised(block, job.inputs[name], dtype)
    fields = {}
    for name, (core, public) in shapes.outputs.items():
        attributes[name] = block = np.empty((1, *core), job.fields[name].dtype or dtype)
        fields[name] = block.reshape(shapes.batch + public)
    chunk.control = np.zeros(2)
    job.solve(chunk)
    return fields


@cache
def _absent(ndim: int, dtype: Any) -> Array:
    empty = np.empty((1,) + (0,) * ndim if ndim else 0, dtype)
    empty.setflags(write=False)
    return empty


def _allocate(
    job: Job[Any], shapes: Shapes, batch: tuple[int, ...], dtype: np.dtype[Any]
) -> dict[str, Array]:
    layouts = {
        name: (batch + shapes.outputs[name][0], np.dtype(spec.dtype or dtype))
        for name, spec in job.fields.items()
    }
    size = sum(math.prod(shape) * kind.itemsize for shape, kind in layouts.values())
    if size > 2**28:
        import psutil

        if size > (memory := psutil.virtual_memory().total):
            raise MemoryError(
                f"the result for a batch of shape {shapes.batch} needs {size / 2**30:,.1f} GiB, "
                f"but this machine has {memory / 2**30:,.1f} GiB: split the batch or use Dask"
            )
    return {name: np.empty(shape, kind) for name, (shape, kind) in layouts.items()}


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
    def __init__(
        self,
        job: Job[Any],
        batch: tuple[int, ...],
        inputs: dict[str, Array],
        outputs: dict[str, Array],
        template: Chunk,
    ) -> None:
        self.job, self.batch, self.outputs, self.template = job, batch, outputs, template
        self.varying, rank = {}, len(batch)
        for name, array in inputs.items():
            if math.prod(array.shape[:rank]) == 1:
                setattr(template, job.attribute(name), self._block(name, array, batch))
            else:
                self.varying[name] = array
        self.largest_core = max(math.prod(array.shape[rank:]) for array in inputs.values())

    def _block(self, name: str, view: Array, shape: tuple[int, ...]) -> Array:
        return input_block(view, shape, self.job.inputs[name], self.template.dtype)

    def solve(self, threads: int | None, progress: bool | None) -> None:
        count, cost = self.template.count, max(self.job.cost(self.template), 1.0)
        size = max(chunk_size(cost, self.job.grain), self.job.least_chunk(self.template))
        tasks = self._tasks(size)
        if count <= size and count * cost < _QUICK_NS and not progress:
            for _, task in tasks:
                task(np.zeros(2))
            return
        threads = threads or default_threads()
        self.template.spare_threads = threads if count <= size else 0
        threads = min(threads, -(-count // size))
        # Chunks side by side would fight over BLAS's threads.
        uses_blas = count > size and self.largest_core >= _BLAS_ELEMENTS
        with serial_blas() if uses_blas else nullcontext():
            run_tasks(tasks, count, threads, progress)

    def _tasks(self, size: int) -> Iterator[tuple[int, Callable[[Array], None]]]:
        design = [self.varying[name] for name in self.job.design if name in self.varying]
        previous, once = None, _Once()
        for box in boxes(self.batch, size):
            if (current := [within(array, box) for array in design]) != previous:
                previous, once = current, _Once()
            shape = self.outputs["status"][box].shape[: len(self.batch)]
            yield math.prod(shape), partial(self._solve_box, box, shape, once)

    def _solve_box(self, box: Box, shape: tuple[int, ...], once: _Once, control: Array) -> None:
        chunk, count = Chunk(), math.prod(shape)
        attributes = vars(chunk)
        attributes.update(vars(self.template), count=count, control=control, _once=once)
        for name, array in self.varying.items():
            block = self._block(name, array[within(array, box)], shape)
            attributes[self.job.attribute(name)] = block
        for name, array in self.outputs.items():
            attributes[name] = array[box].reshape((count, *array.shape[len(shape) :]))
        self.job.solve(chunk)
