"""Short calls. All that follows from the arguments' layouts is worked out once and remembered."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeGuard

import numpy as np

from .._inputs.containers import Array
from ..kernels.ranges import all_within
from .blocks import arrangement, input_block, normalised, spanned
from .job import Chunk, Job, Spec
from .shapes import Shape, Shapes, resolve
from .sizes import chunk_size, is_quick

#: An array's (shape, strides, dtype), or the type of a number or of None.
Layout = Any
#: The arguments' names, and the layout of each.
Layouts = tuple[tuple[str, ...], tuple[Layout, ...]]
_SCALARS = {float, int, np.float64, np.float32, np.int64, type(None)}
_FLOATS, _PLAIN_SIZE = {np.dtype(np.float64), np.dtype(np.float32)}, 2**20
# Nobody stops a short call or reads its progress, so one array serves them all.
_CONTROL = np.zeros(2)


def is_small_and_dense(array: Any) -> TypeGuard[Array]:
    """Whether a kernel can take this as it is, and will be done with it in under a millisecond."""
    if type(array) is not np.ndarray or array.dtype not in _FLOATS:
        return False
    return array.ndim > 0 and 0 < array.size <= _PLAIN_SIZE and array.flags.c_contiguous


def layouts_of(arguments: Mapping[str, Any]) -> Layouts | None:
    """None unless all are plain arrays and numbers."""
    layouts: list[Layout] = []
    for value in arguments.values():
        if (kind := type(value)) is np.ndarray:
            layouts.append((value.shape, value.strides, value.dtype))
        elif kind in _SCALARS:
            layouts.append(kind)
        else:
            return None
    return tuple(arguments), tuple(layouts)


@lru_cache(maxsize=1024)
def quick_call(job: Job[Any], layouts: Layouts, *options: tuple[str, Any]) -> "QuickCall | None":
    """None unless the batch is one short chunk."""
    given = {}
    for name, layout in zip(*layouts, strict=True):
        if layout is type(None) and job.inputs[name].optional:
            continue
        shape, strides, dtype = ((), (), np.dtype(layout)) if layout in _SCALARS else layout
        repeats = any(size > 1 and not step for size, step in zip(shape, strides, strict=True))
        if dtype.kind not in "fiub" or repeats:
            return None
        given[name] = shape, dtype, layout in _SCALARS
    settings = dict(options, dtype=job.dtype({name: kind for name, (_, kind, _) in given.items()}))
    shapes = resolve(job, {name: shape for name, (shape, *_) in given.items()}, settings)
    batches = {name: own for name, (own, _) in shapes.inputs.items()}
    order, per_design = arrangement(job, shapes.batch, batches)
    chunk = job.chunk(given, shapes.sizes | settings, math.prod(shapes.batch), per_design)
    if order or "index" in job.inputs or not is_quick(job, chunk):
        return None
    loaders: dict[str, Callable[..., Array]] = {}
    for name, (shape, _, scalar) in given.items():
        (own, core), spec = shapes.inputs[name], job.inputs[name]
        block, dtype = (math.prod(own), *core), np.dtype(spec.dtype or chunk.dtype)
        if math.prod(block) != math.prod(shape):  # a scalar that stands for a vector
            return None
        if spanned(own, shapes.batch) != own:
            loaders[name] = partial(_repeating, name, spec, dtype, own + core, shapes.batch)
            continue
        load = partial(_number if scalar else _array, name, spec, dtype, block)
        loaders[name] = lru_cache(maxsize=1)(load) if scalar else load
    return QuickCall(job, shapes, chunk, loaders) if chunk.count <= chunk_size(job, chunk) else None


def _number(name: str, spec: Spec, dtype: Any, shape: Shape, value: float) -> Array:
    if spec.allowed:
        spec.allowed.check_number(name, value)
    block = np.empty(shape, dtype)
    block.fill(value)
    block.setflags(write=False)
    return block


def _array(name: str, spec: Spec, dtype: Any, shape: Shape, value: Array) -> Array:
    block, allowed = normalised(value.reshape(shape), spec, dtype), spec.allowed
    if allowed and not all_within(block.ravel(), allowed.low, allowed.high, allowed.whole):
        allowed.check(name, value)
    return block


def _repeating(name: str, spec: Spec, dtype: Any, shape: Shape, batch: Shape, value: Any) -> Array:
    block = input_block(value.reshape(shape), batch, spec, dtype)
    return _array(name, spec, dtype, block.shape, block)


class QuickCall:
    def __init__(
        self, job: Job[Any], shapes: Shapes, chunk: Chunk, loaders: dict[str, Callable[..., Array]]
    ) -> None:
        self._solve, self._attributes = job.solve, vars(chunk) | {"control": _CONTROL}
        self._inputs = [(name, job.attribute(name), load) for name, load in loaders.items()]
        self._outputs = [
            (name, (chunk.count, *core), job.dtype_of(name, chunk.dtype), shapes.batch + public)
            for name, (core, public) in shapes.outputs.items()
        ]

    def __call__(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The job's fields."""
        chunk, fields = Chunk(), {}
        chunk.__dict__ = attributes = self._attributes.copy()
        for name, attribute, load in self._inputs:
            attributes[attribute] = load(arguments[name])
        for name, shape, dtype, _ in self._outputs:
            attributes[name] = np.empty(shape, dtype)
        self._solve(chunk)
        for name, shape, _, public in self._outputs:
            block = attributes[name]
            fields[name] = (
                block if public == shape else block.reshape(public) if public else block.flat[0]
            )
        return fields
