"""Matching the shapes of a call against a job's declaration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.linalg.lapack import LARGEST_SIZE
from .job import Job

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Shapes:
    batch: Shape
    sizes: dict[str, int]
    #: Each given input's batch shape, at full rank, and core shape.
    inputs: dict[str, tuple[Shape, Shape]]
    #: Each output's core shape as the solver sees it, and as the caller does.
    outputs: dict[str, tuple[Shape, Shape]]


def resolve(job: Job[Any], given: Mapping[str, Shape], options: Mapping[str, Any]) -> Shapes:
    """Find the batch shape and the length of each core axis, or explain why there is none."""
    sizes = {k: options[k] for spec in job.outputs.values() for k in spec.core if k in options}
    sources: dict[str, str] = {}
    dropped: set[str] = set()
    batches: dict[str, Shape] = {}
    for name, shape in given.items():
        spec = job.inputs[name]
        if not shape and spec.axes.endswith("?"):
            shape = (1,)
            dropped.update(spec.core)
        elif not shape and spec.optional and sizes.keys() >= set(spec.core):
            shape = tuple(sizes[axis] for axis in spec.core)
        rank = len(shape) - len(spec.core)
        expected = f"{name} must have shape (..., {', '.join(spec.core)})"
        if rank < 0:
            hint = (
                f"; for one column, pass np.asarray({name})[:, None]"
                if shape and name == "X"
                else ""
            )
            raise ValueError(f"{expected}, but has shape {shape}{hint}")
        batches[name] = shape[:rank]
        for axis, size in zip(spec.core, shape[rank:], strict=True):
            sources.setdefault(axis, name)
            if size == 0 and axis not in job.may_be_empty:
                raise ValueError(f"{expected} with {axis} at least 1, but has shape {shape}")
            if size > LARGEST_SIZE and len(spec.core) > 1:
                raise ValueError(f"{expected} with {axis} below 2**31, but has shape {shape}")
            if sizes.setdefault(axis, size) != size:
                transposed = len(spec.core) == 1 and shape[-2:-1] == (sizes[axis],)
                hint = _TARGETS_LEAD if name == "y" else f"; batch axes lead: try {name}.T"
                raise ValueError(
                    f"{expected} with {axis} = {sizes[axis]} as in {sources[axis]}, "
                    f"but has shape {shape}" + transposed * hint
                )
    batch = _broadcast(job, batches)

    def core(axes: tuple[str, ...]) -> Shape:
        return tuple(sizes[axis] for axis in axes)

    inputs = {
        name: ((1,) * (len(batch) - len(own)) + own, core(job.inputs[name].core))
        for name, own in batches.items()
    }
    outputs = {
        name: (core(spec.core), core(tuple(axis for axis in spec.core if axis not in dropped)))
        for name, spec in job.fields.items()
    }
    return Shapes(batch, sizes, inputs, outputs)


_TARGETS_LEAD = "; targets go on the leading axis: pass y.T, or y.ravel() for one target"


def _broadcast(job: Job[Any], batches: dict[str, Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*set(batches.values()))
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in batches.items() if shape)
        cores = {name: len(job.inputs[name].core) for name, shape in batches.items() if shape}
        data = [name for name, rank in cores.items() if rank] or [next(iter(cores))]
        example = " and ".join(f"{name}[..., None{', :' * cores[name]}]" for name in data)
        raise ValueError(
            f"the batch axes do not broadcast: {listing}. Parameters pair with instances; "
            f"for every instance at every value, give the data a new axis, as in {example}"
        ) from None
