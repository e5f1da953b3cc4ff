"""A chunk's designs and targets, as plain float64 regressions."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from .._batch import Chunk, c_ordered, frozen, repeated
from .._inputs.containers import Array
from ..kernels.design import staging
from ..kernels.design.dense import SUMMARY
from ..kernels.linalg.arrays import EPS

#: The machine epsilon of X's dtype, or of each column's in a table; or a block of relative errors.
Precision = float | tuple[float, ...] | Array

_NO_MEAN, _NO_ROOTS = np.zeros(1), np.empty((1, 0))


def precision_of(X: Any) -> Precision:
    """That of the caller's own X, whose rounding stays in it when a call computes in float64."""
    while isinstance(X, list | tuple) and X:
        X = X[0]
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        return tuple(map(_eps, X.dtypes))
    return _eps(getattr(X, "dtype", None))


@cache
def _eps(dtype: Any) -> float:
    name = getattr(dtype, "name", str(dtype)).lower()  # pandas and polars have their own dtypes
    return float(np.finfo("f" if "float32" in name else "e" if "float16" in name else "d").eps)


def plain_rounding(precision: Precision, p: int) -> tuple[Array, Array]:
    """`Designs.rounding` and `Designs.worst` for X itself."""
    if isinstance(precision, np.ndarray):
        return precision, precision.max(axis=1)
    return _rounding_of(precision, p)


@lru_cache(maxsize=256)
def _rounding_of(precision: Any, p: int) -> tuple[Array, Array]:
    each = [staging.rounding_of(eps, p) for eps in np.broadcast_to(precision, p).tolist()]
    return plain_rounding(np.array([each]), p)


class Designs:
    """A stack of X, weighted, centred and scaled. `centre` may have a flag for each.

    A plain X stays where it lies, in its own dtype.
    """

    def __init__(
        self, X: Array, weights: Array, centre: Any, standardize: bool, precision: Precision = EPS
    ) -> None:
        (_, n, p), self.plain = X.shape, centre is False and not (standardize or weights.size)
        #: The relative error of each column, and of each design's worst.
        self.rounding, self.worst = plain_rounding(precision, p)
        if self.plain:
            self.matrices, self.summaries, self.roots = X, _plain_summary(n), _NO_ROOTS
            return
        count, flags = max(len(X), len(weights)), np.array(centre, ndmin=1)
        self.rounding, self.worst = (
            self.rounding.repeat(count // len(self.rounding), axis=0),
            np.empty(count),
        )
        self._stack = stack = staging.empty_stack(count, n, p)
        self.matrices, self.summaries, self.roots = stack.matrices, stack.summaries, stack.roots
        options = weights, flags, standardize
        staging.stage_designs(*c_ordered(X), *options, stack, self.rounding, self.worst)

    @classmethod
    def of(cls, c: Chunk) -> "Designs":
        return cls(c.X, c.weights, c.centre, c.standardize, c.precision)

    def targets(self, y: Array, dtype: type = np.float64) -> tuple[Array, Array]:
        """y treated alike, once for each pairing of a design with a target; and its means."""
        count = max(len(y), len(self.matrices))
        if self.plain:
            return frozen(repeated(y, count).astype(dtype, copy=False)), _NO_MEAN
        staged: Array = np.empty((count, y.shape[1]), dtype)
        means = np.empty(count)
        staging.stage_targets(y, self._stack, staged, means)
        return frozen(staged), means

    def columns(self) -> tuple[Array, Array]:
        """What the columns were centred on, and then multiplied by."""
        p = self.matrices.shape[2]
        if self.plain:
            return np.zeros((1, p)), np.ones((1, p))
        return self._stack.means[:, :p], self._stack.factors[:, :p]

    def restore(self, c: Chunk, solution: Array, means: Array) -> None:
        """Write `coef` and `intercept` in the caller's units, and flag what is not finite."""
        if not self.plain:
            staging.restore(solution, self._stack, means, c.coef, c.intercept, c.status)
            if not c.centre:  # though some designs may have been
                c.intercept -= c.intercept
            return
        if solution is not c.coef:
            c.coef[:] = solution
        staging.flag_failures(c.coef, c.intercept, c.status)


@lru_cache(maxsize=256)
def _plain_summary(n: int) -> Array:
    summary = np.zeros(1, SUMMARY)
    summary["rows"] = summary["weight"] = n
    return summary
