"""L-BFGS for one large fit with an L2 penalty.

`glm` forms a Gram matrix for each of its steps. At scikit-learn's loose `tol`, a well-conditioned
problem needs only a few passes over X instead. Any other is left to `glm`.
"""

from typing import NamedTuple

import numpy as np

from .._batch import ABSENT, frozen
from .._inputs.containers import Array
from ..kernels.losses import Loss
from ..kernels.newton.rows import sum_rows

# On a smaller X, `glm` is done before the Python around these steps is.
_LEAST_ELEMENTS = 30_000
# `glm` takes about as long as one of these steps for every so many rows or columns, the fewer.
_ORDER_PER_STEP = 4
# Each step keeps two vectors, and goes through those of all before it.
_MOST_STEPS = 200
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


@np.errstate(all="ignore")
def quasi_newton(
    X: Array, y: Array, loss: Loss, l2: float, intercept: bool, weights: Array | None, tol: float
) -> Solution | None:
    """None unless it soon meets `tol` twice over: in the gradient of the mean loss, which is
    scikit-learn's test, and in the duality gap as a share of the objective, which ignores units.
    """
    low, high = loss.domain()
    if X.size < _LEAST_ELEMENTS or not l2 or y.min() < low or y.max() > high:
        return None
    rows, ones = _Rows(loss, y, weights), np.ones((int(intercept), len(y)))
    w, offset, point = np.zeros(X.shape[1]), np.zeros(1), rows.at(np.zeros(len(y)))
    history: list[tuple[Array, Array]] = []
    previous = change = None
    total = len(y) if weights is None else weights.sum()
    try:
        if intercept:
            point, offset = rows.search(point, ones, np.zeros(1), np.zeros(1))
        for count in range(min(min(X.shape) // _ORDER_PER_STEP, _MOST_STEPS)):
            # The slopes after a Newton step in the intercept sum to 0, as the dual needs.
            shift = -point.slopes.sum() / point.curvatures.sum() * intercept
            gradient = (point.slopes + shift * point.curvatures).astype(X.dtype) @ X + l2 * w
            gap = gradient @ gradient / (2 * l2) + shift**2 * point.curvatures.sum()
            if gap <= tol * (point.loss + l2 * w @ w / 2) and abs(gradient).max() <= tol * total:
                return Solution(w.astype(X.dtype), X.dtype.type(offset[0]), np.array(count))
            if change is not None:
                history.append((change, gradient - previous))
            direction, previous = _direction(gradient, history), gradient
            moves = np.vstack([X @ direction.astype(X.dtype), ones])
            penalty = np.zeros((2, len(moves)))
            penalty[:, 0] = l2 * w @ direction, l2 * direction @ direction
            point, mix = rows.search(point, moves, *penalty)
            w, offset = w + (change := mix[0] * direction), offset + mix[1:].sum()
    except np.linalg.LinAlgError:
        pass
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
