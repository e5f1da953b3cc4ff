"""Solving a batch of Dask arrays: one task for each block, from which every field is picked."""

import math
import sys
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import count, islice
from operator import itemgetter
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from .._checks import Array, is_lazy, real_array
from .._results import SolverWarning, Values, describe_failures
from .allocator import reusing_freed_memory
from .blocks import without_repeats
from .job import Job
from .memory import solve_in_memory
from .shapes import Shape, Shapes
from .threads import serial_blas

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
    rank, token = len(shapes.batch), uuid4().hex
    fields = {
        name: (shapes.outputs[name][1], np.dtype(spec.dtype or settings["dtype"]))
        for name, spec in job.fields.items()
    }
    lengths, batch_axes = _block_lengths(shapes.batch, arrays, fields), tuple(range(rank))
    operands = [da.map_blocks(_location, chunks=lengths, meta=_meta(rank, object)), batch_axes]
    labels = count(rank)
    for array in arrays.values():
        core_axes = tuple(islice(labels, array.ndim - rank))
        operands += _in_blocks(array, lengths), batch_axes + core_axes
    solver = _BlockSolver(job, shapes, tuple(arrays), settings, threads or 1)
    solved = da.blockwise(
        solver, batch_axes, *operands, name=f"fastreg-{token}", meta=_meta(rank, object)
    )
    return {
        name: da.blockwise(
            itemgetter(name),
            tuple(range(rank + len(core))),
            solved,
            batch_axes,
            new_axes=dict(enumerate(core, rank)),
            name=f"{name}-{token}",
            meta=_meta(rank + len(core), dtype),
        )
        for name, (core, dtype) in fields.items()
    }


def _meta(ndim: int, dtype: Any) -> Array:
    return np.empty((0,) * ndim, dtype)


def _location(block_info: Any) -> list[tuple[int, int]]:
    return block_info[None]["array-location"]


def _block_lengths(
    batch: Shape, arrays: dict[str, Any], fields: dict[str, tuple[Shape, np.dtype[Any]]]
) -> Lengths:
    """The caller's blocks, halved while joining core axes or a large output would swell them."""
    lazy, rank = [array for array in arrays.values() if is_lazy(array)], len(batch)
    lengths = []
    for axis, size in enumerate(batch):
        ends = [np.cumsum(array.chunks[axis]) for array in lazy if array.shape[axis] == size]
        lengths.append(np.diff(np.unique(np.concatenate([[0, size], *ends]))).tolist() or [0])

    given = [math.prod(array.chunksize) * array.itemsize for array in lazy]
    limit = max(parse_bytes(dask.config.get("array.chunk-size")), *given)
    layouts = [(array.shape, array.itemsize) for array in arrays.values()]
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
    chunks = (*own, *array.shape[len(own) :])
    return array.rechunk(chunks) if is_lazy(array) else da.from_array(array, chunks, name=False)


@dataclass(frozen=True, eq=False)
class _BlockSolver:
    job: Job[Any]
    shapes: Shapes
    names: tuple[str, ...]
    settings: dict[str, Any]
    threads: int

    def __call__(self, location: list[tuple[int, int]], *blocks: Any) -> dict[str, Array]:
        places = [range(*ends) for ends in location]
        arrays = dict(zip(self.names, map(self._checked, self.names, blocks), strict=True))
        if "index" in self.job.inputs:
            flat = np.ravel_multi_index(np.ix_(*places), self.shapes.batch) if places else 0
            arrays["index"] = np.asarray(flat)
        shapes = replace(self.shapes, batch=tuple(map(len, places)))
        with reusing_freed_memory(), serial_blas() if self.threads == 1 else nullcontext():
            fields = solve_in_memory(self.job, shapes, arrays, self.settings, self.threads, False)
        if issubclass(self.job.result, Values) and fields["status"].any():
            self._warn(fields, tuple(place.start for place in places))
        return fields

    def _checked(self, name: str, block: Any) -> Array:
        """Make the checks on values that the call could not make without computing."""
        for _ in self.shapes.inputs[name][1]:
            (block,) = block  # Dask wraps a block in a list for each core axis
        array = real_array(name, block)
        if allowed := self.job.inputs[name].allowed:
            allowed.check(name, without_repeats(array, array.ndim))
        return without_repeats(array, len(self.shapes.batch))

    def _warn(self, fields: dict[str, Array], origin: Shape) -> None:
        """A bare array has no status for the caller to read, so each block speaks for itself."""
        result = self.job.result(**fields, converged=fields["status"] == 0)
        # On a cluster, distributed.warn also repeats the warning on the client.
        warn = sys.modules.get("distributed", warnings).warn
        warn(f"In one block, {describe_failures(result, origin)}", SolverWarning)
