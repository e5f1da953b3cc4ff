"""From a call's arguments to its result."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._checks import check_row_labels, flag, is_lazy, real_array, whole_number
from .._results import warn_of_failures
from .blocks import without_repeats
from .job import Job, R
from .memory import check_memory, solve_in_memory
from .shapes import resolve

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def run(
    job: Job[R],
    arguments: Mapping[str, Any],
    threads: int | None,
    progress: bool | None,
    sizes: Mapping[str, int] | None = None,
    **options: Any,
) -> R:
    """Check `arguments`, solve every instance, and warn once of any that failed.

    `sizes` gives the core axes that no input has. `options` become attributes of each chunk.
    """
    if threads is not None:
        threads = whole_number("threads", threads)
    if progress is not None:
        progress = flag("progress", progress)
    check_row_labels(arguments)
    arrays, data, lazy = {}, [], False
    for name, value in arguments.items():
        spec = job.inputs[name]
        if value is None and spec.optional:
            continue
        arrays[name] = array = real_array(name, value)
        if spec.dtype is None and not spec.optional:
            data.append(array.dtype)
        if type(array) is not np.ndarray and is_lazy(array):
            lazy = True
            _check_lazy(name, array, progress)
        elif spec.allowed:
            spec.allowed.check(name, without_repeats(array, array.ndim))
    options["dtype"] = _FLOAT32 if np.result_type(*data).char == "f" else _FLOAT64

    given = tuple([(name, array.shape) for name, array in arrays.items()])
    known = tuple(sizes.items()) if sizes else ()
    shapes = resolve(job, given, known)
    if "index" in job.inputs:
        shapes = resolve(job, (*given, ("index", shapes.batch)), known)
    for name, array in arrays.items():
        own, core = shapes.inputs[name]
        if array.shape != own + core:
            array = array[(None,) * (len(own + core) - array.ndim)]
            array = array if array.shape == own + core else np.broadcast_to(array, own + core)
        arrays[name] = without_repeats(array, len(own)) if own and not is_lazy(array) else array

    if lazy:
        from .lazy import solve_lazily

        fields = solve_lazily(job, shapes, arrays, options, threads)
        return job.result(**fields, converged=fields["status"] == 0)
    if "index" in job.inputs:
        check_memory(job, shapes, options["dtype"])
        arrays["index"] = np.arange(math.prod(shapes.batch)).reshape(shapes.batch)
    fields = solve_in_memory(job, shapes, arrays, options, threads, progress)
    if not shapes.batch:
        fields = {name: array[()] for name, array in fields.items()}
    result = job.result(**fields, converged=fields["status"] == 0)
    warn_of_failures(result)
    return result


def _check_lazy(name: str, array: Any, progress: bool | None) -> None:
    if math.isnan(array.size):
        raise ValueError(
            f"{name} must have a known shape, but has shape {array.shape}: "
            f"pass {name}.compute_chunk_sizes()"
        )
    if progress:
        raise ValueError(
            f"progress=True would be ignored, since {name} is a Dask array: "
            "use Dask's dashboard or its ProgressBar"
        )
