"""What the solver asks of a structure, and the answers for a plain lasso."""

from typing import Any, NamedTuple

from ...compiler.jit import Array, inline
from ...compiler.terms import Term
from ...design.units import to_caller_units
from ...proximal.step import proximal_step
from ...simd import LANES, Vector, largest, load, maximum, store, where, zeros
from ...simd.workspace import Arena
from ...status import Status
from ..accelerated import Momentum
from ..active_set import Effort, descend
from ..basis import Basis
from ..problem import PENALTY, Problem, pull, slack, unit_column
from ..units import Shares, set_penalties


class Instance(NamedTuple):
    """The i-th of a chunk's `size`."""

    i: int
    size: int
    p: int
    factors: Array
    standardize: bool
    scale: float  # of its target


class Structure(Term):
    """Its arrays are in the order and the units of the problem that holds it."""

    def is_plain(self) -> bool:
        return True

    def is_box(self) -> bool:
        return False

    def prepare(self, full: Problem, basis: Basis, shares: Shares, instance: Instance) -> Status:
        """Take on an instance. Returns CONVERGED, or why it has no fit."""
        return Status.CONVERGED

    def penalise(self, full: Problem, shares: Shares, l1: float, l2: float) -> None:
        """`l1` is in units of the target's scale, and may be infinite."""
        set_penalties(full, shares, l1, l2)

    def make_feasible(self, full: Problem) -> float:
        """Move w to where it may be. Returns about the least ‖w‖² there."""
        return 0.0

    def restrict(self, part: Problem, members: Array, lengths: Array) -> None:
        """Give `part` the members' entries. Unless `lengths` is empty, its columns were divided."""

    def snap(self, full: Problem, part: Problem, members: Array) -> None:
        """Undo what rounding did to w on its way back from `part`."""

    def relaxed(self, problem: Problem, size: int) -> tuple[Problem, float, float]:
        """A plain problem and a constant, whose sum is nowhere above the objective.

        The last number is by how much it is below at w.
        """
        return problem, 0.0, 0.0

    def ranked(self, problem: Problem, size: int) -> Problem:
        """A plain problem whose zero coefficients are as near to moving as this one's."""
        return problem

    def propose(self, problem: Problem, state: Momentum, size: int, L: float) -> None:
        """Write the proximal step from `state.point` to `state.trial`."""
        zero = zeros(problem.w)
        for j in range(0, size, LANES):
            point, gradient = load(zero, state.point, j), -load(zero, state.point_correlation, j)
            l1, l2 = load(zero, problem.l1, j), load(zero, problem.l2, j)
            column = unit_column(l1, problem.low)
            store(proximal_step(PENALTY, point, gradient, 1 / (L + l2), l2, column), state.trial, j)

    def descend(
        self, problem: Problem, gram: Array, solver: Any, k: int, effort: Effort, upcoming: Array
    ) -> tuple[int, int, bool]:
        """Solve by a factorisation, as `active_set.descend` does."""
        return descend(problem, gram, solver.active, k, effort, upcoming)

    def entry_penalty(self, full: Problem, shares: Shares) -> float:
        """The least l1 that holds w where it is, after a solve at an infinite l1."""
        zero = top = zeros(shares.l1)
        for j in range(0, len(shares.l1), LANES):
            share, needed = (
                load(zero, shares.l1, j),
                pull(load(zero, full.correlation, j), full.low),
            )
            top = maximum(top, where(share > 0, where(needed > slack(full), needed / share, 0), 0))
        return largest(top)

    def rise(self, problem: Problem, size: int) -> float:
        """Of its own term of the objective, from the anchor to w."""
        return 0.0

    def unopposed(self, problem: Problem, j: int, move: Vector) -> Vector:
        """The lanes of a move that could go on for ever at no cost, with 0 in the others."""
        zero = zeros(problem.w)
        cost = load(zero, problem.l1, j) + load(zero, problem.l2, j)
        return where(cost > 0, 0, maximum(problem.low, move))

    def permits(self, moves: Array) -> bool:
        """Whether unopposed moves may be made together."""
        return True

    def write_fit(self, full: Problem, basis: Basis, facts: Any, coef: Array) -> float:
        """As `to_caller_units`."""
        units = basis.inverse_norm
        return to_caller_units(basis.design, full.w, units, facts.scale, facts.mean, coef)


PLAIN = Structure()


@inline
def take_plain(plain: Structure, memory: Arena, order: int, p: int) -> tuple[Structure, ...]:
    return plain, plain, plain


@inline
def plain_problem(like: Problem, correlation: Array, anchor: Array, l1: Array) -> Problem:
    """With other correlations, now and at the anchor, and another l1."""
    return Problem(
        like.w, correlation, l1, like.l2, like.anchor_w, anchor, like.tally, like.low, PLAIN
    )
