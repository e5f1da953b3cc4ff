"""A second try, by `orthogonal`, for each solve that rounding in the Gram matrix has stopped."""

import numpy as np

from ..._batch import Chunk, frozen, row_of
from ...kernels.lasso_solver.gap import tolerated
from ...kernels.lasso_solver.paths import Inputs, Outputs
from ...kernels.lasso_solver.problem import Settings, default_tol
from ...kernels.linalg.arrays import EPS
from ...kernels.status import Status
from ..designs import Designs
from .orthogonal import OrthogonalLasso


def rescue(c: Chunk, inputs: Inputs, settings: Settings, out: Outputs) -> None:
    """Improve `out` in place. A gap that only misses a stricter `tol` than the default stays."""
    limited = out.status == Status.PRECISION_LIMIT
    no_top = limited[:, 0] & (out.grid.size > 0)
    stopped = limited & (out.gap > default_tol(c.dtype.itemsize) if out.coef.size else False)
    for i in np.flatnonzero(stopped.any(axis=1) | no_top).tolist():
        l2s = row_of(inputs.l2s, i, c.count)[0]
        instance = _Instance(c, inputs, settings, out, i, l2s[0])
        if no_top[i] and instance.move_grid() and out.coef.size:
            stopped[i], out.status[i], out.gap[i] = True, Status.PRECISION_LIMIT, 1
        l1s = out.grid[i] if out.grid.size else row_of(inputs.l1s, i, c.count)[0]
        for a in sorted(np.flatnonzero(stopped[i]).tolist(), key=lambda a: -l1s[a]):
            if len(l2s) > 1:
                instance = _Instance(c, inputs, settings, out, i, l2s[a])
            instance.refit(l1s[a], a)


class _Instance:
    """Instance i of a chunk, with columns and a target of length 1."""

    def __init__(
        self, c: Chunk, inputs: Inputs, settings: Settings, out: Outputs, i: int, l2: float
    ) -> None:
        X, weights, y, offset, factors = (
            row_of(block, i, c.count)
            for block in (c.X, inputs.weights, inputs.y, inputs.offset, inputs.factors)
        )
        y = frozen(y - offset) if offset.size else y
        designs = Designs(X.astype(float), weights, settings.intercept, settings.standardize)
        ((b,), (self._y_mean,)), A = designs.targets(y), designs.matrices[0]
        norms, length = (np.hypot.reduce(a, axis=0, initial=0) for a in (A, b))
        share, length = 1 / np.where(norms > 0, norms, 1), length or 1
        (self._means,), (scales,) = designs.columns()
        self._c, self._settings, self._out, self._i = c, settings, out, i
        self._to_coef = length * share * scales
        used = factors[0] < np.inf if factors.size else True
        self._l1_share = share / length * np.where(used, factors[0] if factors.size else 1, 1)
        self._offset_share = np.sqrt(weights.sum() if weights.size else c.n) / length
        self._eps = float(np.finfo(c.dtype).eps)
        stored_error = self._eps * (1 + abs(self._means * self._to_coef) * self._offset_share)
        errors = designs.rounding[0], np.maximum(designs.rounding[0], stored_error)
        self._solver = OrthogonalLasso(
            A * share * used, b / length, np.sqrt(l2) * share, *errors, settings.low == 0
        )

    def move_grid(self) -> bool:
        """Start the grid at the true l1_max, if that can be found."""
        solver, penalised = self._solver, self._l1_share > 0
        if not solver.solve(np.where(penalised, np.inf, 0), self._c.heed_interrupt):
            return False
        needed = solver.pulls()[penalised] / self._l1_share[penalised]
        grid = self._out.grid[self._i]
        ratios = grid / grid[0] if grid[0] else np.geomspace(1, EPS, len(grid))
        grid[:] = needed.max(initial=0) * ratios
        if solver.is_conclusive():
            self._out.status[self._i, 0] = Status.CONVERGED
        return True

    def refit(self, l1: float, a: int) -> None:
        """Keep whichever fit is proved, or else is better."""
        solver, out, at = self._solver, self._out, (self._i, a)
        if not solver.solve(l1 * self._l1_share, self._c.heed_interrupt):
            return
        coef = solver.w * self._to_coef
        if not abs(coef).max() < np.finfo(out.coef.dtype).max:
            return
        coef, (gap, objective) = coef.astype(out.coef.dtype), solver.certificate(self._eps)
        met = gap <= tolerated(objective, 1.0, self._settings.tol, self._eps)
        scale = np.where(self._to_coef > 0, self._to_coef, 1)
        if met or solver.objective(coef / scale) < solver.objective(out.coef[at] / scale):
            out.coef[at], out.intercept[at] = coef, self._y_mean - self._means @ coef
            slip = self._eps * abs(out.intercept[at]) + EPS * abs(self._means) @ abs(coef)
            gap += (slip * self._offset_share) ** 2
            out.gap[at] = gap / max(objective, gap)
            out.status[at] = Status.CONVERGED if met else Status.PRECISION_LIMIT
