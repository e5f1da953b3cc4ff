"""What a penalty supplies, and what it is told of each coefficient."""

from typing import NamedTuple

from ..compiler.jit import Array, inline
from ..compiler.terms import Term
from ..simd import Vector, maximum, minimum


class Column(NamedTuple):
    """What bears on one coefficient: scalars, or vectors with a coefficient in each lane."""

    l1: Vector  # times the coefficient's penalty factor
    squares: Vector  # the weighted squared length of its column of X
    low: Vector
    high: Vector
    bounded: bool  # if not, `low` and `high` mean nothing


class Columns(NamedTuple):
    """The same for all coefficients. Each array is (p,), or (p, lanes) with an instance a lane."""

    l1: Array
    squares: Array
    low: Array
    high: Array
    bounded: bool


@inline
def clip(w: Vector, column: Column) -> Vector:
    return minimum(column.high, maximum(column.low, w)) if column.bounded else w


class Penalty(Term):
    """Its proximal step is `prox` on each coefficient, and then `prox_jointly` on all of them."""

    #: What a problem must be like, if `fits` can refuse one.
    needs = ""
    #: Its arguments with an entry for each column, as given, so that their labels can be checked.
    per_column = dict[str, object]()

    def prox(self, x: Vector, step: Vector, column: Column) -> Vector:
        """The w within the bounds that minimises ½(w − x)² + step·penalty(w)."""
        raise NotImplementedError

    def is_separable(self) -> bool:
        """Whether `prox` is the whole step."""
        return True

    def prox_jointly(self, w: Array, step: Vector, columns: Columns, spare: Array) -> None:
        """Finish the step in place. w is shaped as the columns are, and float64 `spare` as wᵀ."""

    def fits(self, p: int, bounded: bool) -> bool:
        """Whether it can serve p columns, with or without bounds and penalty factors."""
        return True


class LassoPenalty(Penalty):
    """One that the lasso family takes too."""

    def is_convex(self) -> bool:
        return True


class Sloped(LassoPenalty):
    """A sum over the coefficients, whose slope is l1 at 0 and never rises with |w|.

    The lasso family minimises it as a sequence of weighted L1 penalties, each its tangent.
    """

    def slope(self, w: Vector, column: Column) -> Vector:
        """By |w|."""
        raise NotImplementedError

    def is_convex(self) -> bool:
        return False
