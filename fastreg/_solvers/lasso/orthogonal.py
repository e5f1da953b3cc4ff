"""The active-set lasso on a QR factorisation of the support (Osborne, Presnell and Turlach, 2000).

It is far slower than the kernels, but never forms a Gram matrix, so it resolves condition numbers
up to the reciprocal of the rounding error rather than its square root.
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm
from scipy.linalg import qr, qr_delete, solve_triangular, svdvals

from ..._inputs.containers import Array
from ...kernels.linalg.arrays import EPS

_CLEAR_RANK = 1e3
# More moves than this mean that rounding has made them cycle.
_MOVES_A_COLUMN = 20


class OrthogonalLasso:
    """min ½‖b − Aw‖² + ½‖ridge·w‖² + Σ l1ⱼ|wⱼ|, where b and the columns of A have length 1 or 0.

    The L2 term acts as further rows of A. A column counts as dependent if it lies within `errors`,
    each column's relative rounding, of the support's span; or within `free_errors`, if it is free
    of l1. Each solve starts from the last.
    """

    def __init__(
        self, A: Array, b: Array, ridge: Array, errors: Array, free_errors: Array, positive: bool
    ) -> None:
        self._A, self._ridge, self._positive = A, ridge, positive
        self._b = self._residual = np.concatenate([b, np.zeros(len(ridge))])
        self._errors, self._free_errors = errors + 4 * EPS, free_errors + 4 * EPS
        self._Q, self._R = np.empty((len(self._b), 0)), np.empty((0, 0))
        self._support: list[int] = []
        self.w, self._sign = np.zeros((2, len(ridge)))

    def solve(self, l1: Array, heed_interrupt: Callable[[], None]) -> bool:
        """Returns False if rounding makes the moves go in circles."""
        self._l1, refused = l1, np.zeros(len(l1), bool)
        self._faintest = 0.0  # the largest error that has been taken for dependence
        # Free columns go in by pivoting, which picks a well-conditioned set among dependent ones.
        waiting = (l1 == 0) & (not self._positive)
        waiting[self._support] = False
        if len(free := np.flatnonzero(waiting)):
            for j in free[qr(self._A[:, free], mode="r", pivoting=True)[1]]:
                heed_interrupt()
                self._admit(j, 0.0)
        for _ in range(_MOVES_A_COLUMN * (len(l1) + 5)):
            heed_interrupt()
            if not self._descend():
                continue
            excess = self.pulls() - l1 - 4 * EPS * (norm(self._residual) + EPS)
            excess[refused] = excess[self._support] = 0
            j = int(excess.argmax())
            if excess[j] <= 0:
                return True
            admitted = self._admit(j, np.sign(self._correlations()[j]))
            refused &= not admitted
            refused[j] = True
        return False

    def pulls(self) -> Array:
        """How hard the residual pulls each coefficient in a direction that it may take."""
        return self._correlations().clip(0) if self._positive else abs(self._correlations())

    def objective(self, w: Array) -> float:
        misfit = self._b[: len(self._A)] - self._A @ w
        return (misfit @ misfit + norm(self._ridge * w) ** 2) / 2 + self._l1 @ abs(w)

    def is_conclusive(self) -> bool:
        """False if a column was left out that is not much nearer the span than those taken in."""
        return self._weakest() > _CLEAR_RANK * self._faintest

    def _weakest(self) -> float:
        return svdvals(self._R).min(initial=1)

    def certificate(self, eps: float) -> tuple[float, float]:
        """The gap, once w is rounded to precision `eps`, and the objective.

        QR is backward stable, so to first order its errors leave the objective as it is.
        """
        misfit, penalty = norm(self._residual), self._slopes() @ self.w[self._support]
        error = (eps + 2 * EPS) * (1 + abs(self.w).sum()) + 2 * EPS * misfit / self._weakest()
        objective = misfit**2 / 2 + penalty
        return error**2 + (eps * penalty if self.is_conclusive() else objective), objective

    def _correlations(self) -> Array:
        n = len(self._A)
        return self._residual[:n] @ self._A + self._ridge * self._residual[n:]

    def _slopes(self) -> Array:
        return self._l1[self._support] * self._sign[self._support]

    def _split(self, vector: Array) -> tuple[Array, Array]:
        """Its coordinates in Q, and what lies outside. One pass leaves rounding errors inside."""
        inside = vector @ self._Q
        outside = vector - self._Q @ inside
        again = outside @ self._Q
        return inside + again, outside - self._Q @ again

    def _descend(self) -> bool:
        """Move to the minimum with the support's signs. False if a coefficient reaches 0 first."""
        inside, outside = self._split(self._b)
        held_back = solve_triangular(self._R, self._slopes(), "T", check_finite=False)
        self._residual = outside + self._Q @ held_back
        goal = solve_triangular(self._R, inside - held_back, check_finite=False)
        if self._move(goal - self.w[self._support], 1.0) < 1:
            return False
        self.w[self._support] = goal
        return True

    def _move(self, direction: Array, longest: float) -> float:
        """Go along the support until a coefficient reaches 0 and leaves, if that comes sooner."""
        w, shrinking = self.w[self._support], direction * self._sign[self._support] < 0
        room = np.divide(abs(w), abs(direction), out=np.full(len(w), np.inf), where=shrinking)
        if (length := room.min(initial=longest)) < longest:
            self.w[self._support] = w + length * direction
            self.w[self._support.pop(slot := int(room.argmin()))] = 0
            Q, R = qr_delete(self._Q, self._R, slot, which="col", check_finite=False)
            self._Q, self._R = Q[:, : len(w) - 1], R[: len(w) - 1]
        return length

    def _admit(self, j: int, sign: float) -> bool:
        """Add column j to the support; if it is dependent, in exchange for one that costs more."""
        column = np.zeros(len(self._b))
        column[: len(self._A)], column[len(self._A) + j] = self._A[:, j], self._ridge[j]
        inside, outside = self._split(column)
        shares = solve_triangular(self._R, inside, check_finite=False)
        errors = self._errors if self._l1[j] else self._free_errors
        rounding = np.hypot(errors[j], norm(errors[self._support] * shares))
        if norm(outside[: len(self._A)]) <= rounding and norm(outside[len(self._A) :]) <= rounding:
            doubt = rounding / abs(self._R.diagonal()).min(initial=1)
            shares[abs(shares) <= doubt] = 0
            slopes = self._slopes()
            if sign * shares @ slopes - self._l1[j] <= doubt * abs(slopes[shares != 0]).sum():
                self._faintest = max(self._faintest, errors[j] * column.any())
                return False
            self.w[j] = sign * self._move(-sign * shares, np.inf)
            inside, outside = self._split(column)
        self._Q = np.column_stack([self._Q, outside / norm(outside)])
        self._R = np.block([[self._R, inside[:, None]], [np.zeros(len(inside)), norm(outside)]])
        self._support.append(j)
        self._sign[j] = sign if self._l1[j] or self._positive else 0
        return True
