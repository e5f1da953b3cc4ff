"""Solving a batch of Dask arrays: one task for each block, from which every field is picked."""

import math
import sys
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate, count, islice, pairwise
from operator import itemgetter
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from .._inputs.containers import Array, is_lazy, real_array
from .._results.warning import SolverWarning, describe_failures
from .allocator import reusing_freed_memory
from .blas import serial_blas
from .blocks import without_repeats
from .job import Job
from .memory import check_memory, solve_in_memory
from .shapes import Shape, Shapes

#: Dask's form: the lengths of the blocks along each axis.
Lengths = tuple[tuple[int, ...], ...]


def solve_lazily(
    job: Job[Any],
    shapes: Shapes,
    arrays: dict[str, Any],
    settings: dict[str, Any],
    threads: int | None,
) -> dict[str, Any]:
    """As `solve_in_memory`, but the fields are Dask arrays."""
    rank = len(shapes.batch)
    fields = {
        name: (shapes.outputs[name][1], job.dtype_of(name, settings["dtype"]))
        for name in job.returned
    }
    lengths, batch_axes = _block_lengths(shapes.batch, arrays, fields), tuple(range(rank))
    numbers = {name: a for name, a in arrays.items() if a.size == 1 and not is_lazy(a)}
    arrays = {name: array for name, array in arrays.items() if name not in numbers}
    # Every operand adds to the graph's cost, so a block learns its place only if it must.
    spanned = np.broadcast_shapes(*(array.shape[:rank] for array in arrays.values()))
    placed = spanned != shapes.batch or "index" in job.inputs or "status" not in fields
    operands: list[Any] = []
    for axis, size in enumerate(shapes.batch if placed else ()):
        operands += da.arange(size, chunks=(lengths[axis],)), (axis,)
    labels = count(rank)
    for array in arrays.values():
        core_axes = tuple(islice(labels, array.ndim - rank))
        operands += _in_blocks(array, lengths), batch_axes + core_axes
    options = settings, threads or 1, uuid4().hex
    solver = _BlockSolver(job, shapes, tuple(arrays), numbers, *options)
    solved = da.blockwise(
        solver,
        batch_axes,
        *operands,
        token="fastreg",
        adjust_chunks=dict(enumerate(lengths)),
        meta=_meta(rank, object),
        align_arrays=False,
    )
    if "status" in fields:
        fields["converged"] = fields["status"][0], np.dtype(bool)
    return {
        name: da.blockwise(
            itemgetter(name),
            tuple(range(rank + len(core))),
            solved,
            batch_axes,
            new_axes=dict(enumerate(core, rank)),
            token=name,
            meta=_meta(rank + len(core), dtype),
            align_arrays=False,
        )
        for name, (core, dtype) in fields.items()
    }


def _meta(ndim: int, dtype: Any) -> Array:
    return np.empty((0,) * ndim, dtype)


def _block_lengths(
    batch: Shape, arrays: dict[str, Any], fields: dict[str, tuple[Shape, np.dtype[Any]]]
) -> Lengths:
    """The caller's blocks, halved while joining core axes or a large output would swell them."""
    lazy, rank = [array for array in arrays.values() if is_lazy(array)], len(batch)
    lengths = []
    for axis, size in enumerate(batch):
        cuts = (accumulate(array.chunks[axis]) for array in lazy if array.shape[axis] == size)
        ends = sorted({0, size}.union(*cuts))
        lengths.append([stop - start for start, stop in pairwise(ends)] or [0])

    given = [math.prod(map(max, array.chunks)) * array.dtype.itemsize for array in lazy]
    limit = max(parse_bytes(dask.config.get("array.chunk-size")), *given)
    layouts = [(array.shape, array.dtype.itemsize) for array in arrays.values()]
    layouts += [(batch + core, dtype.itemsize) for core, dtype in fields.values()]
    for shape, itemsize in layouts:
        varying = [axis for axis in range(rank) if shape[axis] > 1]
        most = max(limit // max(math.prod(shape[rank:]) * itemsize, 1), 1)
        while math.prod(longest := [max(lengths[axis]) for axis in varying]) > most:
            axis = varying[np.argmax(longest)]
            lengths[axis] = [part for n in lengths[axis] for part in (n - n // 2, n // 2) if part]
    return tuple(map(tuple, lengths))


def _in_blocks(array: Any, lengths: Lengths) -> Any:
    """An input with whole core axes. What all blocks share is one key, which travels once."""
    own = [(1,) if size == 1 else parts for size, parts in zip(array.shape, lengths, strict=False)]
    chunks = (*own, *((size,) for size in array.shape[len(own) :]))
    if not is_lazy(array):
        return da.from_array(array, chunks, name=False, meta=_meta(array.ndim, array.dtype))
    return array if array.chunks == chunks else array.rechunk(chunks)


@dataclass(frozen=True, eq=False)
class _BlockSolver:
    job: Job[Any]
    shapes: Shapes
    names: tuple[str, ...]
    numbers: dict[str, Array]
    settings: dict[str, Any]
    threads: int
    token: str

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, *operands: Any) -> dict[str, Array]:
        places, blocks = operands[: -len(self.names)], operands[-len(self.names) :]
        given = dict(zip(self.names, map(self._checked, self.names, blocks), strict=True))
        rank = len(self.shapes.batch)
        batch = tuple(map(len, places)) or np.broadcast_shapes(
            *(array.shape[:rank] for array in given.values())
        )
        arrays = {name: without_repeats(array, rank) for name, array in given.items()}
        arrays |= self.numbers
        if "index" in self.job.inputs:
            flat = np.ravel_multi_index(np.ix_(*places), self.shapes.batch) if places else 0
            arrays["index"] = np.asarray(flat)
        shapes = replace(self.shapes, batch=batch)
        check_memory(self.job, shapes, self.settings["dtype"])
        with reusing_freed_memory(), serial_blas() if self.threads == 1 else nullcontext():
            fields = solve_in_memory(self.job, shapes, arrays, self.settings, self.threads, False)
        if len(fields) > len(self.job.returned):
            self._warn(fields, tuple(place[0] for place in places))
        return vars(self.job.result.of(fields)) if "status" in fields else fields

    def _checked(self, name: str, block: Any) -> Array:
        """Make the checks on values that the call could not make without computing."""
        for _ in self.shapes.inputs[name][1]:
            (block,) = block  # Dask wraps a block in a list for each core axis
        array = real_array(name, block)
        if allowed := self.job.inputs[name].allowed:
            allowed.check(name, without_repeats(array, array.ndim))
        return array

    def _warn(self, fields: dict[str, Array], origin: Shape) -> None:
        """A bare array has no status for the caller to read, so each block speaks for itself."""
        result = self.job.result.of(fields)
        # On a cluster, distributed.warn also repeats the warning on the client.
        warn = sys.modules.get("distributed", warnings).warn
        warn(f"In one block, {describe_failures(result, origin)}", SolverWarning)
