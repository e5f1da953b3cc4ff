"""The group lasso and the sparse group lasso."""

from collections.abc import Hashable, Iterable, Mapping, Set
from numbers import Real
from typing import Self

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..prox import shrink
from ..simd import Vector, any_lane, entry, maximum, minimum, set_entry, sqrt, where
from .base import Column, Columns, LassoPenalty

# One for each bit of a float64.
_BISECTIONS = 53


class Group(LassoPenalty):
    """l1·((1 − l1_share)·Σ √size·‖w_group‖ + l1_share·‖w‖₁) (Yuan and Lin, 2006).

    `labels` has one for each column, of any type and in any order. With `penalty_factor`, √size
    becomes the length of the group's factors.
    """

    members: Array  # the columns, group by group
    starts: Array  # where each group begins among them, and where the last ends
    l1_share: float

    needs = "labels must have one entry for each column"

    def __new__(cls, labels: Iterable[Hashable], l1_share: float = 0) -> Self:
        if not (isinstance(l1_share, Real) and 0 <= float(l1_share) <= 1):
            raise ValueError(f"l1_share must be one number from 0 to 1, but got {l1_share!r}")
        given, labels, numbers = labels, _checked(labels), dict[Hashable, int]()
        groups = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        members = groups.argsort(kind="stable").astype(np.uint32)
        starts = np.r_[0, np.bincount(groups).cumsum()].astype(np.uint32)
        term = super().__new__(cls, members, starts, float(l1_share), arguments=(labels, l1_share))
        term.per_column = {"labels": given}
        return term

    def fits(self, p: int, bounded: bool) -> bool:
        return len(self.members) == p

    def is_separable(self) -> bool:
        return False

    def prox(self, x: Vector, step: Vector, column: Column) -> Vector:
        threshold = step * self.l1_share * column.l1
        w = shrink(x, -threshold, threshold) if self.l1_share else x
        if not column.bounded:
            return w
        # Scaling a group cannot mend a sign, so bounds at 0 apply before it.
        w = where(column.low == 0, maximum(0, w), w)
        return where(column.high == 0, minimum(0, w), w)

    def prox_jointly(self, w: Array, step: Vector, columns: Columns, spare: Array) -> None:
        for group in range(len(self.starts) - 1):
            members = self.members[self.starts[group] : self.starts[group + 1]]
            squares = threshold_squares = 0 * entry(columns.l1, 0)
            for j in members:
                threshold = step * (1 - self.l1_share) * entry(columns.l1, j)
                squares += entry(w, j) * entry(w, j)
                threshold_squares += threshold * threshold
            scale = kept_share(threshold_squares, squares)
            if columns.bounded:
                _scale_within_bounds(w, members, scale, sqrt(threshold_squares), columns)
                continue
            for j in members:
                set_entry(w, j, scale * entry(w, j) + 0)  # a sum has no negative zeros


@inline
def kept_share(threshold_squares: Vector, squares: Vector) -> Vector:
    """What the proximal step leaves of a group of this squared length."""
    return maximum(0, 1 - sqrt(where(threshold_squares > 0, threshold_squares / squares, 0)))


def _checked(labels: Iterable[Hashable]) -> tuple[Hashable, ...]:
    expected = "labels must be a list with one label for each column"
    if isinstance(labels, str | Mapping | Set) or not isinstance(labels, Iterable):
        raise TypeError(f"{expected}, but got {labels!r}")
    listed = tuple(labels)
    if not listed:
        raise ValueError(f"{expected}, but is empty")
    for label in listed:
        if not isinstance(label, Hashable) or label is None or (label == label) not in (True,):
            raise ValueError(f"{expected}, but holds {label!r}")
    return listed


@inline
def _scaled(w: Array, j: int, scale: Vector, columns: Columns) -> Vector:
    return minimum(entry(columns.high, j), maximum(entry(columns.low, j), scale * entry(w, j) + 0))


@helper
def _scale_within_bounds(
    w: Array, members: Array, free_scale: Vector, threshold: Vector, columns: Columns
) -> None:
    """The step is clip(scale·w), where scale = s / (s + threshold) and s is the result's length."""
    cut = low = 0 * threshold
    for j in members:
        cut += where(_scaled(w, j, free_scale, columns) == free_scale * entry(w, j), 0, low + 1)
    width = 1.0
    if any_lane(cut > 0):
        for _ in range(_BISECTIONS):
            width *= 0.5
            scale, squares = low + width, 0 * low
            for j in members:
                squares += _scaled(w, j, scale, columns) * _scaled(w, j, scale, columns)
            low = where((1 - scale) * sqrt(squares) > scale * threshold, scale, low)
    for j in members:
        set_entry(w, j, _scaled(w, j, where(cut > 0, low, free_scale), columns))
