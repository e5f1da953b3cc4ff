"""From a call's arguments to its result."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.checks import flag, whole_number
from .._inputs.containers import Array, is_lazy, is_sparse, real_array
from .._inputs.labels import Axis, Place, check_labels, columns_of
from .._inputs.sparse import SparseX
from .._results.warning import any_failed, warn_of_failures
from ..kernels.losses import NAMED
from .blocks import without_repeats
from .causes import WEIGHTED, cause_of
from .job import Job, R
from .memory import check_memory, solve_in_memory
from .quick import layouts_of, quick_call
from .shapes import resolve

_SQUARED = NAMED["squared"]


def run(
    job: Job[R], arguments: Mapping[str, Any], threads: Any, progress: Any, **options: Any
) -> R:
    """Check `arguments`, solve every instance, and warn once of any that failed.

    `options` become attributes of each chunk, and give the core axes that no input has. The result
    keeps the option `loss`, for `predict`.
    """
    fields, labels = _solve(job, arguments, threads, progress, options)
    result = job.result.of(fields)
    if job.field_cores is not result._cores and job.field_cores != result._cores:
        vars(result)["_cores"] = job.field_cores
    if labels:
        kept = {place for core in job.field_cores.values() for place in core}
        vars(result)["_labels"] = {
            place: (axis.name, axis.labels, axis.size)
            for place, axis in labels.items()
            if isinstance(place, int) or place in kept
        }
        vars(result)["_columns"] = columns_of(arguments.get("X"))
    if options.get("loss", _SQUARED) is not _SQUARED:
        vars(result)["loss"] = options["loss"]
    if arguments.get("weights") is not None and is_lazy(result.status):
        vars(result)["_cause"] = WEIGHTED
    warn_of_failures(result, cause_of(job, arguments, result.status))
    return result


def values(
    job: Job[Any], arguments: Mapping[str, Any], threads: Any, progress: Any, **options: Any
) -> Array:
    """As `run`, for a function that returns a bare array."""
    fields, _ = _solve(job, arguments, threads, progress, options)
    if any_failed(fields.get("status")):
        warn_of_failures(job.result.of(fields), cause_of(job, arguments, fields["status"]))
    return fields["values"]


def _solve(
    job: Job[Any],
    arguments: Mapping[str, Any],
    threads: int | None,
    progress: bool | None,
    options: dict[str, Any],
) -> tuple[dict[str, Any], dict[Place, Axis]]:
    """The job's fields, and the labelled axes of its arguments."""
    labels = {}
    if threads is not None:
        threads = whole_number("threads", threads)
    if progress is not None:
        progress = flag("progress", progress)
    if (layouts := layouts_of(arguments)) is None:
        labels = check_labels(arguments, job.cores)
        if job.takes_sparse and is_sparse(arguments["X"]):
            options.update(X=SparseX(arguments["X"]), sparse_x=True)
            arguments = {**arguments, "X": options["X"].outline}
        else:
            layouts = layouts_of(arguments := _as_arrays(job, arguments))
    if layouts and not progress and (call := quick_call(job, layouts, *options.items())):
        return call(arguments), labels

    arrays = _as_arrays(job, arguments)
    for name, array in arrays.items():
        if is_lazy(array):
            _check_lazy(name, array, progress)
        elif allowed := job.inputs[name].allowed:
            allowed.check(name, without_repeats(array, array.ndim))
    options["dtype"] = job.dtype({name: array.dtype for name, array in arrays.items()})
    shapes = resolve(job, {name: array.shape for name, array in arrays.items()}, options)
    if "sparse_x" in options:  # X is the same for all, so it travels with the options
        del arrays["X"]
    arrays = {name: _at_full_rank(array, *shapes.inputs[name]) for name, array in arrays.items()}

    if any(map(is_lazy, arrays.values())):
        from .lazy import solve_lazily

        return solve_lazily(job, shapes, arrays, options, threads), labels
    check_memory(job, shapes, options["dtype"])
    if "index" in job.inputs:
        arrays["index"] = np.arange(math.prod(shapes.batch)).reshape(shapes.batch)
    fields = solve_in_memory(job, shapes, arrays, options, threads, progress)
    return fields if shapes.batch else {name: array[()] for name, array in fields.items()}, labels


def _as_arrays(job: Job[Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: real_array(name, value)
        for name, value in arguments.items()
        if value is not None or not job.inputs[name].optional
    }


def _at_full_rank(array: Any, own: tuple[int, ...], core: tuple[int, ...]) -> Any:
    if array.shape != own + core:
        array = array[(None,) * (len(own + core) - array.ndim)]
    if array.shape != own + core:  # a scalar that stands for a vector
        array = array * np.ones(own + core, array.dtype)
    return array if is_lazy(array) else without_repeats(array, len(own))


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
