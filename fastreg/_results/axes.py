"""The axes of a result's arrays, and indexing along those of the batch."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._inputs.labels import Place

if TYPE_CHECKING:
    from .base import Result

#: What a job's core axes are called, unless the caller's data names them.
_NAMES = {"p": "term", "A": "path", "K": "path", "C": "contrast", "m": "row", "n": "column"}
_NAMES |= {"t": "frame", "h": "row", "w": "column", "three": "coordinate"}


class Dimension(NamedTuple):
    """An axis of a result. Its labels may be None, and until it is given one, its name too."""

    name: Hashable
    labels: Any
    size: int


def batch_shape(result: Result) -> tuple[int, ...]:
    return result.status.shape[: result.status.ndim - len(result._cores.get("status", ()))]


def arrays_of(result: Result, derived: bool = False) -> dict[str, Any]:
    """The fields that are present, each with all the batch axes; and perhaps those derived."""
    batch, names = batch_shape(result), result._array_names()
    arrays = {
        name: getattr(result, name) for name in [*names, *(result.derived if derived else ())]
    }
    return {
        name: array if array.ndim >= len(batch) else np.broadcast_to(array, batch)
        for name, array in arrays.items()
        if array is not None
    }


def dimensions_of(result: Result, arrays: Mapping[str, Any]) -> dict[str, list[Dimension]]:
    """Each array's axes. Those that are the same axis have the same name, and no others do."""
    rank, known = len(batch_shape(result)), dict[tuple[Place, int], Dimension]()

    def dimension(place: Place, repeat: int, size: int) -> Dimension:
        if (place, repeat) not in known:
            default = (
                f"batch_{rank + place}" if isinstance(place, int) else _NAMES.get(place, place)
            )
            name, labels, _ = _given(result, place, size)
            name, taken = default if name is None else name, [d.name for d in known.values()]
            while name in taken or name in arrays:
                name = f"{name}_"
            known[place, repeat] = Dimension(name, labels, size)
        return known[place, repeat]

    found = {}
    for name, array in arrays.items():
        core, count = result._cores.get(result.derived.get(name, name), ()), array.ndim - rank
        # An axis that a scalar argument may drop comes first.
        core = core[max(len(core) - count, 0) :] + ("axis",) * (count - len(core))
        places = [*range(-rank, 0), *core]
        found[name] = [
            dimension(place, places[:k].count(place), array.shape[k])
            for k, place in enumerate(places)
        ]
    return found


def _given(result: Result, place: Place, size: int) -> Dimension:
    """As the arguments had it, unless that one was broadcast."""
    given = Dimension(*result._labels.get(place, (None, None, -1)))
    if given.size == size:
        return given
    return Dimension(
        None, list(result._columns) if place == "p" and result._columns else None, size
    )


def indexed(result: Result, index: Any) -> dict[str, Any]:
    """The attributes that change when the batch axes are indexed."""
    batch, items = batch_shape(result), index if isinstance(index, tuple) else (index,)
    if any(isinstance(item, str) for item in items):
        raise TypeError(f"a result's index picks instances; for a field, write result.{items[0]}")
    try:
        rank = np.broadcast_to(np.uint8(0), batch)[items].ndim
    except IndexError as error:
        advice = "for a point of a path, index a field, as in result.coef[k]"
        raise IndexError(f"the batch has shape {batch}: {error if batch else advice}") from None
    if not any(item is ... for item in items):
        items = (*items, ...)
    items = tuple(np.asarray(item) if np.ndim(item) else item for item in items)
    changes = {
        name: array[(*items, *[slice(None)] * (array.ndim - len(batch)))][()]
        for name, array in arrays_of(result).items()
    }
    if result._labels:
        core = {place: axis for place, axis in result._labels.items() if isinstance(place, str)}
        axes = _indexed_axes([_given(result, k, batch[k]) for k in range(-len(batch), 0)], items)
        changes["_labels"] = core | {k - rank: tuple(axis) for k, axis in enumerate(axes)}
    return changes


def _indexed_axes(axes: list[Dimension], items: tuple[Any, ...]) -> list[Dimension]:
    """Nothing if the index merges axes or moves one."""
    picks = [k for k, item in enumerate(items) if not isinstance(item, slice | EllipsisType | None)]
    arrays = [item for item in items if np.ndim(item)]
    moved = arrays and picks[-1] - picks[0] >= len(picks)
    if moved or sum(map(np.ndim, arrays)) > 1 or any(isinstance(i, bool | np.bool_) for i in items):
        return []
    spanned = len(axes) - sum(item is not None and item is not ... for item in items)
    remaining, kept = iter(axes), []
    for given in items:
        for item in [slice(None)] * spanned if given is ... else [given]:
            if item is None:
                kept.append(Dimension(None, None, 1))
                continue
            name, labels, size = next(remaining)
            if (chosen := np.arange(size)[item]).ndim:
                kept.append(
                    Dimension(name, None if labels is None else labels[chosen], len(chosen))
                )
    return kept
