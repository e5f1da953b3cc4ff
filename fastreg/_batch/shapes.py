"""Matching the shapes of a call against a job's declaration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.linalg.lapack import LARGEST_SIZE
from ..kernels.losses import Logistic
from .job import Job

Shape = tuple[int, ...]

_FOR_A_VECTOR = {
    "X": "; for one column, pass np.asarray(X)[:, None]",
    "contrasts": "; for one contrast, pass [contrasts]",
}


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
            hint = _FOR_A_VECTOR.get(name, "") if shape else ""
            raise ValueError(f"{expected}, but has shape {shape}{hint}")
        batches[name] = shape[:rank]
        for axis, size in zip(spec.core, shape[rank:], strict=True):
            sources.setdefault(axis, name)
            if size == 0 and axis not in job.may_be_empty:
                raise ValueError(f"{expected} with {axis} at least 1, but has shape {shape}")
            if size > LARGEST_SIZE and len(spec.core) > 1:
                raise ValueError(f"{expected} with {axis} below 2**31, but has shape {shape}")
            if sizes.setdefault(axis, size) != size:
                raise ValueError(
                    f"{expected} with {axis} = {sizes[axis]} as in {sources[axis]}, but has shape "
                    f"{shape}{_hint(name, spec.core, shape, sizes[axis], options)}"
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


def _hint(
    name: str, core: tuple[str, ...], shape: Shape, size: int, options: Mapping[str, Any]
) -> str:
    """For an argument whose last axis should have had `size` elements."""
    if core[-1] == "p" and shape[-1] == size + 1:
        return "; the intercept is not one of the p coefficients"
    if len(core) > 1 or shape[-2:-1] != (size,):
        return ""
    if name != "y":
        return f"; batch axes lead: try {name}.T"
    hint = "; targets go on the leading axis: pass y.T, or y.ravel() for one target"
    if shape[-1] == 2 and isinstance(options.get("loss"), Logistic):
        hint += ". For (successes, failures), pass successes / trials with weights=trials"
    return hint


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
