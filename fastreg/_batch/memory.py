"""Solving a batch that is held in memory."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._checks import Array
from .blocks import Box, boxes, chunk_size, frozen, input_block, normalised, within
from .job import Chunk, Job
from .shapes import Shape, Shapes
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
    count, rank = math.prod(shapes.batch), len(shapes.batch)
    template = Chunk()
    attributes = vars(template)
    attributes.update(_absences(job, tuple(arrays), settings["dtype"]), **shapes.sizes, **settings)
    template.count, template.total, template.per_design = count, count, 1
    if job.summary:
        attributes.update(job.summary(arrays))
    if count == 1 and job.cost(template) < _QUICK_NS and not progress:
        return _solve_at_once(job, shapes, shapes.batch, arrays, template)

    design = tuple([arrays[name].shape[:rank] for name in job.design if name in arrays])
    order, batch, template.per_design = _arrangement(shapes.batch, design)
    if order:
        arrays = {name: _reordered(array, order) for name, array in arrays.items()}
    cost = max(job.cost(template), 1.0) if count else 1.0
    size = max(chunk_size(cost, job.grain), job.least_chunk(template)) if count else 0
    quick = count * cost < _QUICK_NS and not progress
    if quick and 0 < count <= size:
        fields = _solve_at_once(job, shapes, batch, arrays, template)
    else:
        outputs = _allocate(job, shapes, batch or (1,), template.dtype)
        if count:
            inputs = arrays if rank else {name: array[None] for name, array in arrays.items()}
            _Batch(job, batch or (1,), inputs, outputs, template).solve(
                size, quick, threads, progress
            )
        fields = {name: a.reshape(batch + shapes.outputs[name][1]) for name, a in outputs.items()}
    if not order:
        return fields
    back = tuple(map(order.index, range(rank)))
    return {name: _reordered(array, back) for name, array in fields.items()}


@lru_cache(maxsize=256)
def _arrangement(batch: Shape, design: tuple[Shape, ...]) -> tuple[Shape, Shape, int]:
    """The batch axes' new order (empty if unchanged), their lengths, and instances per design.

    Axes along which the design is shared go last, so that its instances are adjacent.
    """
    order = sorted(range(len(batch)), key=lambda axis: [own[axis] == 1 for own in design])
    count = math.prod(batch)
    per_design = count // math.prod(map(max, zip(*design, strict=True))) if design and count else 1
    return tuple(order) * (order != sorted(order)), tuple(batch[k] for k in order), per_design


def _reordered(array: Array, order: Shape) -> Array:
    return array.transpose(*order, *range(len(order), array.ndim))


def _solve_at_once(
    job: Job[Any], shapes: Shapes, batch: Shape, arrays: dict[str, Array], chunk: Chunk
) -> dict[str, Array]:
    """One quick chunk, for which the general path would cost more than the solver."""
    attributes, dtype, count, rank = vars(chunk), chunk.dtype, chunk.count, len(batch)
    for name, array in arrays.items():
        spec, core = job.inputs[name], shapes.inputs[name][1]
        rows = math.prod(array.shape[:rank]) if rank else 1
        attributes[job.attribute(name)] = (
            normalised(array.reshape((rows, *core)), spec, dtype)
            if rows in (1, count)
            else input_block(array, batch, spec, dtype)
        )
    fields = {}
    for name, (core, public) in shapes.outputs.items():
        attributes[name] = block = np.empty((count, *core), job.fields[name].dtype or dtype)
        fields[name] = block.reshape(batch + public)
    attributes["control"] = np.zeros(2)
    if count > 1:
        attributes["_once"] = _Once()
    job.solve(chunk)
    return fields


@lru_cache(maxsize=256)
def _absences(job: Job[Any], given: tuple[str, ...], dtype: np.dtype[Any]) -> dict[str, Array]:
    return {
        job.attribute(name): _absent(len(spec.core), spec.dtype or dtype)
        for name, spec in job.inputs.items()
        if name not in given
    }


def _absent(ndim: int, dtype: Any) -> Array:
    return frozen(np.empty((1,) + (0,) * ndim if ndim else 0, dtype))


def _allocate(
    job: Job[Any], shapes: Shapes, batch: tuple[int, ...], dtype: np.dtype[Any]
) -> dict[str, Array]:
    check_memory(job, shapes, dtype)
    return {
        name: np.empty(batch + shapes.outputs[name][0], spec.dtype or dtype)
        for name, spec in job.fields.items()
    }


def check_memory(job: Job[Any], shapes: Shapes, dtype: np.dtype[Any]) -> None:
    size = math.prod(shapes.batch) * sum(
        math.prod(shapes.outputs[name][0]) * np.dtype(spec.dtype or dtype).itemsize
        for name, spec in job.fields.items()
    )
    if size > 2**28:
        import psutil

        if size > (memory := psutil.virtual_memory().total):
            raise MemoryError(
                f"the result for a batch of shape {shapes.batch} needs {size / 2**30:,.1f} GiB, "
                f"but this machine has {memory / 2**30:,.1f} GiB: split the batch or use Dask"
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

    def solve(self, size: int, quick: bool, threads: int | None, progress: bool | None) -> None:
        count, tasks = self.template.count, self._tasks(size)
        threads = threads or default_threads()
        self.template.spare_threads = threads if count <= size else 0
        threads = min(threads, -(-count // size))
        # Chunks side by side would fight over BLAS's threads.
        uses_blas = count > size and self.largest_core >= _BLAS_ELEMENTS
        with serial_blas() if uses_blas else nullcontext():
            if quick and threads == 1:
                for _, task in tasks:
                    task(np.zeros(2))
            else:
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
