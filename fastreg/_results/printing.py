"""A result in a few lines."""

from __future__ import annotations

import math
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.containers import is_lazy
from ..kernels.status import Status
from .axes import Dimension, arrays_of, batch_shape, dimensions_of

if TYPE_CHECKING:
    from .base import Result

_MOST_LINES, _WIDTH = 15, 100


def summary(result: Result) -> str:
    """It solves nothing, and reads only the first few values of each array."""
    arrays, batch = arrays_of(result), batch_shape(result)
    dimensions = dimensions_of(result, arrays)
    # Without contrasts, `effect` is only `coef` again.
    repeated = "effect" in arrays and "C" not in result._cores["effect"]
    hidden = "status", "converged", *["effect"] * repeated
    values = {name: array for name, array in arrays.items() if name not in hidden}
    for name in result.derived:  # for the first instances alone, since it takes time
        first = result[(*[slice(1)] * (len(batch) - 1), slice(_WIDTH))] if batch else result
        values[name] = getattr(first, name)

    axes = {name: dimensions[result.derived.get(name, name)] for name in values}
    shown = [*values][: _MOST_LINES - 1 - (len(values) >= _MOST_LINES)]
    shapes = {name: str(tuple(d.size for d in axes[name]) or "") for name in shown}
    left, middle = max(map(len, shown), default=0), max(map(len, shapes.values()), default=0)
    title = type(result).__name__ + (f", batch {batch}" if batch else "")
    lines = [f"{title}: {_outcomes(result.status)}"]
    for name in shown:
        start = f"  {name:{left}}  {shapes[name]:{middle}}  "
        lines.append(start + _first_values(values[name], axes[name], _WIDTH - len(start)))
    if others := [*values][len(shown) :]:
        lines.append(f"  also {', '.join(others)}")
    return "\n".join(lines)


def _outcomes(status: Any) -> str:
    if is_lazy(status):
        return "not computed yet"
    if not status.ndim:
        return Status(status).name
    counts = {kind.name: np.count_nonzero(status == kind) for kind in Status}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "empty"


def _first_values(array: Any, dimensions: list[Dimension], width: int) -> str:
    if is_lazy(array):
        return f"{array.dtype}, lazy"
    words = [
        f"{x:.4g}" if isinstance(x, np.floating) else str(x) for x in islice(array.flat, width)
    ]
    if array.ndim == 1 and dimensions[0].labels is not None:
        words = [
            " ".join(f"{label}={word}".split())
            for label, word in zip(dimensions[0].labels, words, strict=False)
        ]
    fitting = np.count_nonzero(np.cumsum([len(word) + 2 for word in words]) <= width - len("..."))
    return ", ".join(
        words if fitting == math.prod(d.size for d in dimensions) else [*words[:fitting], "..."]
    )
