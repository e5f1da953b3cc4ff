"""Solving the instances in the lanes, and handing over those that are certified."""

from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, inline
from ...compiler.terms import by_class
from ...linalg.arrays import fill
from ...linalg.lane_algebra import get, put
from ...penalties import L1, Group
from ...simd import LANES, bits, sqrt, zeros
from ...simd.views import shaped
from ...simd.workspace import Arena, take
from ..problem import Settings
from ..units import intercept_cost
from .batch import Batch, Fits, in_range, load_penalties, record
from .groups import minimise_groups
from .moves import enter, move_to_goal, refine
from .optimality import REFINEMENTS, Precision, certify, precision_of
from .search import search
from .simplex import Simplex, minimise_on_simplex
from .state import State, take_state

# What is upcoming is fetched over so many searches, since memory drops a burst of requests.
_SEARCHES, _MOST_LINES = 4 * LANES, 8


class Units(NamedTuple):
    """The way back to the caller's. The first two have a row for each design."""

    factor: Array
    mean: Array
    y_mean: Array  # these two are (1, LANES)
    weight: Array  # of all rows


class Cohort(NamedTuple):
    state: State
    units: Units


@inline
def take_cohort(memory: Arena, gram: Array) -> Cohort:
    state = take_state(memory, gram)
    columns = take(memory, (2, len(gram), state.problems.correlation.shape[1]))
    one = take(memory, (2, 1, LANES))
    return Cohort(state, Units(columns[0], columns[1], one[0], one[1]))


@inline
def solve_cohort(
    cohort: Cohort,
    batch: Batch,
    first: int,
    sound: int,
    settings: Settings,
    out: Fits,
    upcoming: tuple[Array, Array],
) -> tuple[int, int]:
    """The instances from `first` whose designs are `sound`. Counts those tried and those solved."""
    problems, (count, p) = cohort.state.problems, out.coef.shape
    members = min(LANES, count - first)
    fill(shaped(out.coef[first:], (members * p,)), 0)
    load_penalties(batch, first, count, problems.l1, problems.l2)
    sound &= in_range(get(problems.squares, 0)) & (1 << members) - 1
    for lane in range(LANES):  # an idle lane may never have had a design
        problems.design[lane] *= np.uintp(sound >> lane & 1)
    precision = precision_of(batch.y.shape[1], out.coef)
    solved, k = _minimise(batch.kind, cohort.state, sound, settings, precision, upcoming)
    tried = done = 0
    for lane in range(np.uintp(members)):
        tried += sound >> lane & 1
        if solved >> lane & 1:
            done += _deliver(cohort, lane, k, settings.intercept, out, np.uintp(first) + lane)
    return tried, done


@inline
def _minimise_lasso(
    _: L1,
    state: State,
    awaited: int,
    settings: Settings,
    precision: Precision,
    upcoming: tuple[Array, Array],
) -> tuple[int, int]:
    """Returns those of the `awaited` lanes that are solved, as bits, and the slots in use."""
    problems, supports, inverse, standing = state
    length_of_y, (array, place) = sqrt(get(problems.squares, 0)), upcoming
    lines = min((len(array) - place[0]) * array.itemsize // (64 * _SEARCHES) + 1, _MOST_LINES)
    k = terms = refinements = inverse.start[0] = 0
    live, length = awaited, zeros(supports.w)
    put(standing.excess, 0, length + np.nan)
    put(standing.moves, 0, length)
    while True:
        slack = precision.noise * (length_of_y + length)
        put(standing.slack, 0, slack)
        search(state, k, live, settings.low, upcoming, lines)
        live = bits(get(standing.excess, 0) > slack)
        if live and k + 1 < len(supports.column) and terms < len(inverse.weight):
            enter(state, k, terms, precision.noise)
            k, terms = k + 1, terms + 1
        else:
            solved = awaited & certify(state, k, settings, precision)
            live = awaited & ~solved & bits(get(standing.excess, 0) <= slack)
            if not live or refinements == REFINEMENTS:
                return solved, k
            refine(state, k, terms, live)
            refinements += 1
        terms, length = move_to_goal(state, k, terms)


_minimise = by_class({L1: _minimise_lasso, Group: minimise_groups, Simplex: minimise_on_simplex})


@inline
def _deliver(cohort: Cohort, lane: int, k: int, centred: bool, out: Fits, i: int) -> bool:
    """Write a lane's fit in the caller's units and dtype, if it is finite there."""
    ((problems, supports, _, standing), units), coef = cohort, out.coef[i]
    d, gap = problems.design[lane], standing.gap[0, lane]
    intercept = length = shift = shifts = 0.0
    for slot in range(np.uintp(k)):
        j = supports.column[slot, lane]
        value = coef.dtype.type(supports.w[slot, lane] * units.factor[d, j])
        coef[j] += value  # a vacant slot may name any column
        length += abs(value)
        if centred:
            shift, shifts = shift + units.mean[d, j] * value, shifts + abs(units.mean[d, j] * value)
    if centred:
        intercept = units.y_mean[0, lane] - shift
        gap += intercept_cost(intercept, shifts, units.weight[0, lane], coef, 1.0)
    if not length + gap < np.inf:
        return False
    record(out, i, intercept, gap, standing.objective[0, lane], standing.moves[0, lane])
    return True
