"""A second try, by `orthogonal`, for each solve that rounding in the Gram matrix has stopped."""

import numpy as np

from .._batch import Chunk, row_of
from .._checks import Array
from .._least_squares.designs import Designs
from ..kernels.base.status import Status
from ..kernels.sparse.paths import Inputs, Outputs, default_tol
from ..kernels.sparse.problem import Settings, tolerated
from .orthogonal import OrthogonalLasso


def rescue(c: Chunk, inputs: Inputs, settings: Settings, out: Outputs) -> None:
    """Improve `out` in place. A gap that only misses a stricter `tol` than the default stays."""
    if not (np.count_nonzero(out.status) or np.count_nonzero(out.top[:, 1])):
        return
    stopped = (out.status == Status.PRECISION_LIMIT) & (
        out.gap > default_tol.py_func(c.dtype.itemsize)
    )
    for i, a in np.argwhere(stopped):
        l1 = out.grid[i, a] if out.grid.size else row_of(inputs.l1s, i, c.count)[0, a]
        _Instance(c, inputs, settings, i).refit(l1, out, a)
    for i in np.flatnonzero(out.top[:, 1] == Status.PRECISION_LIMIT).tolist():
        _Instance(c, inputs, settings, i).find_top(out)


class _Instance:
    """Instance i of a chunk, with columns and a target of length 1."""

    def __init__(self, c: Chunk, inputs: Inputs, settings: Settings, i: int) -> None:
        X, weights, y, l2, factors = (
            row_of(block, i, c.count)
            for block in (c.X, inputs.weights, inputs.y, inputs.l2, inputs.factors)
        )
        designs = Designs(X, weights, settings.intercept, settings.standardize)
        ((b,), (self._y_mean,)), A = designs.targets(y), designs.matrices[0].astype(float)
        norms, length = (np.hypot.reduce(a, axis=0, initial=0) for a in (A, b))
        share = 1 / np.where(norms > 0, norms, 1)
        (self._means,), (scales,) = designs.columns()
        self._c, self._i, self._settings = c, i, settings
        self._to_coef = length * share * scales
        self._l1_share = share / length * (factors[0] if factors.size else 1)
        self._solver = OrthogonalLasso(
            A * share, b / length, np.sqrt(l2) * share, designs.blur[0], settings.positive
        )

    def _solve(self, l1: Array) -> bool:
        return self._solver.solve(l1, self._c.heed_interrupt)

    def refit(self, l1: float, out: Outputs, a: int) -> None:
        if not self._solve(l1 * self._l1_share):
            return
        eps, tol, at = np.finfo(out.coef.dtype).eps, self._settings.tol, (self._i, a)
        gap, objective = self._solver.certificate(float(eps))
        coef = self._solver.w * self._to_coef
        met = gap <= tolerated.py_func(objective, 1.0, tol) + min(tol, eps)
        if (met or gap < out.gap[at] * objective) and abs(coef).max() < np.finfo(eps).max:
            out.coef[at], out.gap[at] = coef, gap / max(objective, gap)
            out.intercept[at] = self._y_mean - self._means @ out.coef[at]
            out.status[at] = Status.CONVERGED if met else Status.PRECISION_LIMIT

    def find_top(self, out: Outputs) -> None:
        penalised = self._l1_share > 0
        if self._solve(np.where(penalised, np.inf, 0)):
            needed = self._solver.pulls()[penalised] / self._l1_share[penalised]
            out.top[self._i] = needed.max(initial=0), Status.CONVERGED
