"""Quick steps for one large fit with an L2 penalty.

`glm` forms a Gram matrix for each of its steps. At scikit-learn's loose `tol`, a well-conditioned
problem needs only a few passes over X instead. Any other is left to `glm`.
"""

from typing import NamedTuple

import numpy as np

from .._batch import ABSENT, frozen
from .._inputs.containers import Array, is_sparse
from ..kernels.losses import Loss
from ..kernels.newton.rows import sum_rows

# On a smaller X, `glm` is done before the Python around these steps is.
_LEAST_ELEMENTS = 30_000
# `glm` takes about as long as one of these steps for every so many rows or columns, the fewer.
_ORDER_PER_STEP = 4
# Each step keeps two vectors, and goes through those of all before it.
_MOST_STEPS = 200
# From so many columns a row, steps go by rows, and mix so many directions.
_WIDE, _DIRECTIONS = 3, 8
# They spare the gradient's pass until orthogonal rows would give a gap within this many tol.
_NEAR = 10
# They end just within their aim, so that is this share of tol: scikit-learn overshoots it too.
_ROWS_TOL = 0.25
_LINE_STEPS = 30
# A line search ends once its next step would gain less than this share of what it has gained.
_LINE_TOL = 1e-3


class Solution(NamedTuple):
    coef: Array
    intercept: Array
    n_iter: Array


class _Point(NamedTuple):
    eta: Array
    loss: float
    slopes: Array
    curvatures: Array


class _Rows:
    def __init__(self, loss: Loss, y: Array, weights: Array | None) -> None:
        self._loss = loss
        self._data = frozen(y[None]), ABSENT if weights is None else frozen(weights[None]), ABSENT

    def at(self, eta: Array) -> _Point:
        deviance, (slopes, curvatures) = np.empty(1), np.empty((2, 1, len(eta)))
        sum_rows(self._loss, eta[None], *self._data, deviance, slopes, curvatures)
        return _Point(eta, deviance[0] / 2, slopes[0], curvatures[0])

    def search(
        self, start: _Point, moves: Array, slope: Array, ridge: Array
    ) -> tuple[_Point, Array]:
        """Newton's method for the best mix of a few `moves` of η, under a quadratic penalty."""
        point, mix, value, shrink = start, np.zeros(len(moves)), start.loss, 1.0
        for _ in range(_LINE_STEPS):
            gradient = moves @ point.slopes + slope + ridge * mix
            step = -shrink * np.linalg.solve(
                moves * point.curvatures @ moves.T + np.diag(ridge), gradient
            )
            if not -gradient @ step > _LINE_TOL * (start.loss - value):
                break
            trial, further = self.at(point.eta + step @ moves), mix + step
            if (reached := trial.loss + float(further @ (slope + ridge * further / 2))) < value:
                point, mix, value, shrink = trial, further, reached, 1.0
            else:
                shrink /= 4
        return point, mix


class _Problem(NamedTuple):
    X: Array
    rows: _Rows
    ones: Array  # the intercept's move of η, if there is one
    l2: float
    tol: float
    total: float  # weight

    def slopes_at(self, point: _Point) -> tuple[Array, float]:
        """After a Newton step in the intercept, so that they sum to 0; and that step's gain."""
        shift = -point.slopes.sum() / point.curvatures.sum() * len(self.ones)
        return point.slopes + shift * point.curvatures, shift**2 * point.curvatures.sum()

    def is_solved(self, point: _Point, gain: float, w: Array, gradient: Array) -> bool:
        gap, objective = gradient @ gradient / (2 * self.l2), point.loss + self.l2 * w @ w / 2
        return gap + gain <= self.tol * objective and abs(gradient).max() <= self.tol * self.total


@np.errstate(all="ignore")
def quasi_newton(
    X: Array, y: Array, loss: Loss, l2: float, intercept: bool, weights: Array | None, tol: float
) -> Solution | None:
    """None unless it soon meets `tol` twice over: in the gradient of the mean loss, which is
    scikit-learn's test, and in the duality gap as a share of the objective, which ignores units.
    """
    (low, high), (n, p) = loss.domain(), X.shape
    if X.size < _LEAST_ELEMENTS or not l2 or y.min() < low or y.max() > high:
        return None
    rows, ones = _Rows(loss, y, weights), np.ones((int(intercept), n))
    problem = _Problem(X, rows, ones, l2, tol, n if weights is None else weights.sum())
    descend = _by_rows if p >= _WIDE * n and not is_sparse(X) else _by_columns
    point, offset = rows.at(np.zeros(n)), np.zeros(0)
    try:
        if intercept:
            point, offset = rows.search(point, ones, np.zeros(1), np.zeros(1))
        found = descend(problem, point, min(min(n, p) // _ORDER_PER_STEP, _MOST_STEPS))
    except np.linalg.LinAlgError:
        return None
    if found is None:
        return None
    w, shift, count = found
    return Solution(w.astype(X.dtype), X.dtype.type(offset.sum() + shift), np.array(count))


def _by_columns(problem: _Problem, point: _Point, steps: int) -> tuple[Array, float, int] | None:
    """L-BFGS. Returns w, the intercept's move and the steps."""
    X, l2, history = problem.X, problem.l2, list[tuple[Array, Array]]()
    w, shift, previous, change = np.zeros(X.shape[1]), 0.0, None, None
    for count in range(steps):
        slopes, gain = problem.slopes_at(point)
        gradient = slopes.astype(X.dtype) @ X + l2 * w
        if problem.is_solved(point, gain, w, gradient):
            return w, shift, count
        if change is not None:
            history.append((change, gradient - previous))
        direction, previous = _direction(gradient, history), gradient
        moves = np.vstack([X @ direction.astype(X.dtype), problem.ones])
        penalty = np.zeros((2, len(moves)))
        penalty[:, 0] = l2 * w @ direction, l2 * direction @ direction
        point, mix = problem.rows.search(point, moves, *penalty)
        w, shift = w + (change := mix[0] * direction), shift + mix[1:].sum()
    return None


def _by_rows(problem: _Problem, point: _Point, steps: int) -> tuple[Array, float, int] | None:
    """w is a sum of rows, and a wide X's are nearly orthogonal. So a Newton step for each row alone
    is a good direction, and the best mix of the last few takes half the steps of L-BFGS.
    """
    problem = problem._replace(tol=_ROWS_TOL * problem.tol)
    (X, rows, ones, l2, tol, _), (n, p) = problem, problem.X.shape
    squares, shares, w, shift = np.vecdot(X, X), np.zeros(n), np.zeros(p), 0.0
    by_row, by_column, images, none = *(np.empty((0, size)) for size in (n, p, n)), ones[:, 0] * 0
    for count in range(steps):
        slopes, gain = problem.slopes_at(point)
        misses = slopes + l2 * shares
        near = misses**2 @ squares <= 2 * l2 * _NEAR * tol * (point.loss + l2 * w @ w / 2)
        if near and problem.is_solved(point, gain, w, slopes.astype(X.dtype) @ X + l2 * w):
            return w, shift, count
        stiffness = l2 + point.curvatures * squares
        step, give = -misses / stiffness, point.curvatures / stiffness
        step -= len(ones) * give * step.sum() / give.sum()
        direction = step.astype(X.dtype) @ X
        # Orthogonal directions leave the penalty a diagonal.
        overlaps = by_column @ direction / np.vecdot(by_column, by_column)
        by_row, by_column, images = (
            np.vstack([old[1 - _DIRECTIONS :], new - overlaps @ old])
            for old, new in ((by_row, step), (by_column, direction), (images, X @ direction))
        )
        penalty = (
            l2 * np.r_[terms, none] for terms in (by_column @ w, np.vecdot(by_column, by_column))
        )
        point, mix = rows.search(point, np.vstack([images, ones]), *penalty)
        own, shift = mix[: len(images)], shift + mix[len(images) :].sum()
        shares, w = shares + own @ by_row, w + own @ by_column
    return None


def _direction(gradient: Array, history: list[tuple[Array, Array]]) -> Array:
    """The two-loop recursion (Nocedal, 1980), over the changes of w and of the gradient."""
    direction, shares = -gradient, []
    for step, turn in reversed(history):
        shares.append(step @ direction / (step @ turn))
        direction = direction - shares[-1] * turn
    if history:
        step, turn = history[-1]
        direction = direction * (step @ turn / (turn @ turn))
    for (step, turn), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - turn @ direction / (step @ turn)) * step
    return direction
