"""A chunk of small L1 fits with other losses, with one instance in each vector lane."""

import numpy as np

from ..compiler.jit import Array, inline, kernel
from ..design.lanes import gather, lane_intercept
from ..lasso_solver.lockstep.batch import Fits
from ..lasso_solver.problem import HUGE, Settings
from ..linalg.arrays import EPS
from ..linalg.lane_algebra import from_lanes, get, put
from ..losses import Loss
from ..simd import LANES, Vector, bits, minimum, sqrt, store_first, where, zeros
from ..simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from ..status import Status
from .fit import SAFE, deviance
from .group import LaneGroup, Options, Problems, load_group, take_group, upcoming_designs
from .model import Model, take_model
from .proximal import descend


@inline
def _take_all(memory: Arena, n: int, p: int, q: int) -> tuple[LaneGroup, Model, Array, Array]:
    group, columns = take_group(memory, None, n, p, q), take(memory, (2, p, LANES))
    model = take_model(memory, group.hessian, group.spare, q)
    return group, model, columns, take(memory, (3, LANES))


@kernel
def lasso_lanes_words(n: int, p: int) -> int:
    memory = measuring_arena()
    _take_all(memory, n, p, p + 1)
    return words_needed(memory)


@kernel
def lasso_in_lanes(
    loss: Loss,
    problems: Problems,
    options: Options,
    l1: Array,
    factors: Array,
    settings: Settings,
    out: Fits,
    work: Array,
) -> None:
    """Solve the instances that are easy. The status of the others stays as it is."""
    (count, p), n, place = out.coef.shape, problems.y.shape[1], stack(1, np.intp)
    group, model, columns, numbers = _take_all(arena(work), n, p, p + options.intercept)
    shares, lengths = columns[0], columns[1]
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        upcoming = upcoming_designs(problems, first, count, place)
        load_group(problems, options, first, count, group, upcoming)
        gather(l1, 0.0, first, count, numbers[:1], upcoming)
        gather(problems.l2, 0.0, first, count, numbers[1:2], upcoming)
        gather(factors, 1.0, first, count, shares, upcoming)
        _load_penalties(group, get(numbers, 0), get(numbers, 1), shares, model)
        _measure_columns(group, lengths)
        gap, steps = descend(loss, group, model, lengths, settings, upcoming)
        intercept = zeros(group.w)
        if options.intercept:
            intercept = get(group.w, p) + lane_intercept(group.means, group.w[:p], out.coef)
        if options.intercept or out.coef.itemsize == 4:
            gap += _rounding_share(loss, group, model, lengths, intercept, out.coef)
        from_lanes(group.w[:p], out.coef[first : first + members])
        store_first(intercept, out.intercept, first, members)
        store_first(gap, out.gap, first, members)
        put(numbers, 2, steps)
        solved = bits(gap <= settings.tol) & bits(abs(intercept) < np.finfo(out.coef.dtype).max)
        for lane in range(members):
            if solved >> lane & 1:
                out.status[first + lane] = Status.CONVERGED
                out.n_iter[first + lane] = numbers[2, lane]


@inline
def _load_penalties(group: LaneGroup, l1: Vector, l2: Vector, shares: Array, model: Model) -> None:
    for j in range(len(group.w)):
        ridge = get(group.ridge, j)
        share = sqrt(ridge) * get(shares, j) if j < len(shares) else ridge
        put(model.l1, j, minimum(HUGE, l1 * share))
        put(model.l2, j, l2 * ridge)


@inline
def _measure_columns(group: LaneGroup, lengths: Array) -> None:
    """NaN for one that is not empty, and yet too short or long to square."""
    for j in range(len(lengths)):
        squares = size = zeros(lengths)
        for i in range(len(group.y)):
            value = get(group.columns.X, i * len(group.w) + j)
            squares, size = squares + get(group.weights, i) * value * value, size + abs(value)
        length = where(squares + 1 / squares < 1 / SAFE, sqrt(squares), np.nan)
        put(lengths, j, where(size == 0, 0, length))


@inline
def _rounding_share(
    loss: Loss, group: LaneGroup, model: Model, lengths: Array, intercept: Vector, coef: Array
) -> Vector:
    """More than storing the fit in `coef`'s dtype can add to the objective, as a share of that."""
    kind, objective = np.finfo(coef.dtype), 0.5 * deviance(loss, group)
    slip = shifts = curvature = weight = zeros(group.w)
    for i in range(len(group.y)):
        curvature, weight = curvature + get(group.curvatures, i), weight + get(group.weights, i)
    if loss.max_curvature() < np.inf:
        curvature = loss.max_curvature() * weight
    for j in range(coef.shape[1]):
        w = abs(get(group.w, j))
        error = where(w > 0, kind.eps * w + kind.tiny, 0)
        slip += error * (get(lengths, j) + sqrt(get(model.l2, j) * weight / curvature))
        shifts += w * abs(get(group.means, j))
        objective += where(w < kind.max, w * get(model.l1, j), np.nan)
    slip += sqrt(weight) * (kind.eps * abs(intercept) + EPS * shifts)
    return slip * slip * curvature / (weight * objective)
