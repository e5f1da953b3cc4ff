"""The labels of pandas, polars and xarray arguments.

Values pair by position. Labels refuse a pairing that the caller can hardly mean, and pass on to
the result.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Axis(NamedTuple):
    """One axis of an argument. Its name, its labels or both may be None."""

    name: Hashable
    labels: Any
    size: int
    #: Where the caller finds the labels, such as ".index".
    attribute: str


#: A core axis is known by its name, and a batch axis by its distance before the core: −1, −2...
Place = str | int


@dataclass(frozen=True)
class Labelled:
    values: Any
    axes: Sequence[Axis]


def axes_of(value: Any) -> Sequence[Axis]:
    """Nothing for a container without labels."""
    if type(value) is np.ndarray:
        return ()
    if isinstance(value, Labelled):
        return value.axes
    if hasattr(value, "iloc"):
        pairs = zip(value.axes, (".index", ".columns"), strict=False)
        return [Axis(index.name, index, len(index), attribute) for index, attribute in pairs]
    if hasattr(value, "dims") and hasattr(value, "indexes"):
        return [
            Axis(dim, value.indexes.get(dim), size, f"[{dim!r}]")
            for dim, size in value.sizes.items()
        ]
    if hasattr(value, "columns"):
        names = getattr(value, "column_names", value.columns)  # an Arrow table's columns are data
        return Axis(None, None, len(value), ""), Axis(None, names, len(names), ".columns")
    return ()


def with_labels(values: Any, source: Any) -> Any:
    """An argument that was converted from `source`, with the labels that it would have lost."""
    return Labelled(values, axes) if (axes := axes_of(source)) else values


def check_labels(
    arguments: Mapping[str, Any], cores: Mapping[str, Sequence[str]]
) -> dict[Place, Axis]:
    """Compare the labels of all axes that pair up, and return the fullest at each place.

    `cores` names each argument's last axes.
    """
    earlier: list[tuple[str, Place, Axis]] = []
    for name, value in arguments.items():
        axes, core = axes_of(value), cores[name]
        if len(axes) >= max(len(core), 1):
            places: list[Place] = [*range(len(core) - len(axes), 0), *core]
            for source, place, theirs in earlier:
                _compare(name, dict(zip(places, axes, strict=True)), source, place, theirs)
            earlier += [(name, *pair) for pair in zip(places, axes, strict=True)]
    earlier.sort(key=lambda entry: (-entry[2].size, entry[2].labels is None))
    return {place: axis for _, place, axis in reversed(earlier)}


def _compare(name: str, axes: dict[Place, Axis], source: str, place: Place, theirs: Axis) -> None:
    """Check an argument's axes, by place, against one axis of an earlier argument."""
    paired, labels = axes.get(place), source + theirs.attribute
    others = {at: axis for at, axis in axes.items() if at != place and axis.size == theirs.size > 1}
    if isinstance(place, int):
        names = [axis.name for at, axis in others.items() if isinstance(at, int)]
        misplaced = theirs.name is not None and theirs.name in names
    else:
        misplaced = any(paired and _is_closer(axis, paired, theirs) for axis in others.values())
    if misplaced:
        raise ValueError(
            f"{name} has {labels} on another axis than the one that pairs with it: transpose "
            f"{name}, whose batch axes lead, or pass {name}.to_numpy() to pair them by position"
        )
    if paired and _is_reordered(paired.labels, theirs.labels):
        selection = ":, " * list(axes).index(place) + labels
        raise ValueError(
            f"{name} has the labels of {labels} in another order: pass {name}.loc[{selection}] to "
            f"pair them by label, or {name}.to_numpy() to pair them by position"
        )


def _is_closer(rival: Axis, paired: Axis, theirs: Axis) -> bool:
    """Whether `rival` resembles `theirs` more than the axis that pairs with it does."""
    if paired.size != theirs.size:  # the check of shapes will explain
        return False
    if None not in (paired.name, theirs.name) and rival.name == theirs.name != paired.name:
        return True
    return _same_set(rival.labels, theirs.labels) and not _same_set(paired.labels, theirs.labels)


def columns_of(X: Any) -> tuple[Any, ...]:
    """The labels of X's last axis, if it has any."""
    axes = axes_of(X)
    return tuple(axes[-1].labels) if axes and axes[-1].labels is not None else ()


def check_columns(X: Any, fitted: tuple[Any, ...]) -> None:
    """Refuse to predict from other columns than were fitted."""
    given = columns_of(X)
    if not (given and fitted) or _equal(given, fitted):
        return
    if _same_set(given, fitted):
        raise ValueError(f"X has the fitted columns in another order: pass X[{list(fitted)}]")
    if not any(names == tuple(range(len(names))) for names in (given, fitted)):  # mere numbering
        shared = set(given) & set(fitted)
        missing, unknown = ([x for x in names if x not in shared] for names in (fitted, given))
        raise ValueError(
            f"X must have the fitted columns {_listed(fitted)}, but lacks {_listed(missing)} and "
            f"adds {_listed(unknown)}; to pair columns by position, pass X.to_numpy()"
        )


def _is_reordered(labels: Any, others: Any) -> bool:
    return not _equal(labels, others) and _same_set(labels, others)


def _equal(labels: Any, others: Any) -> bool:
    if labels is None or others is None:
        return False
    if hasattr(labels, "equals") and labels.equals(others):
        return True
    return list(labels) == list(others)


def _same_set(labels: Any, others: Any) -> bool:
    if labels is None or others is None or len(labels) != len(others):
        return False
    return set(labels) == set(others)


def _listed(labels: Any, most: int = 6) -> str:
    return f"[{', '.join(map(repr, labels[:most]))}{', ...' * (len(labels) > most)}]"
