"""A chunk's designs and targets, as plain float64 regressions."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from .._batch import Chunk, c_ordered, frozen, repeated
from .._inputs.checks import Array
from ..kernels.design import staging
from ..kernels.design.dense import SUMMARY
from ..kernels.least_squares import orthogonal_chunks
from ..kernels.linalg.arrays import EPS

#: The machine epsilon of X's dtype, or of each column's in a table.
Precision = float | tuple[float, ...]

# BLAS does a product of up to this many multiplications in cache, without packing its operands,
# which is up to twice as fast as one product of many rows.
_BLOCK_WORK, _LEAST_BLOCK = 900_000, 12
_NO_MEAN, _NO_ROOTS = np.zeros(1), np.empty((1, 0))


def times(rows: Array, matrices: Array, out: Array | None = None) -> Array:
    """Each row times its matrix, where equal runs of rows share one."""
    (count, depth, width), block = matrices.shape, _BLOCK_WORK // matrices[0].size
    out = np.empty((len(rows), width), np.result_type(rows, matrices)) if out is None else out
    if len(rows) > _LEAST_BLOCK * count and block >= _LEAST_BLOCK:
        matrices = np.ascontiguousarray(matrices)
    if count == 1 and len(rows) > block >= _LEAST_BLOCK:
        whole = len(rows) - len(rows) % block
        np.matmul(rows[whole:], matrices[0], out=out[whole:])
        np.matmul(
            rows[:whole].reshape(-1, block, depth),
            matrices,
            out=out[:whole].reshape(-1, block, width),
        )
    else:
        np.matmul(rows.reshape(count, -1, depth), matrices, out=out.reshape(count, -1, width))
    return out


def orthogonal_factors(X: Array, l2: float, blur: Array) -> tuple[Array, Array, Array, int]:
    """(Qᵀ, T, back, rank) for one float64 X = Q·T; ridge's solution is (Qᵀy) @ back.

    The factors have one row at least, which is NaN if X is not finite.
    """
    (n, p), order = X.shape, min(X.shape)
    basis, (T, back) = np.zeros((order, n)), np.zeros((2, order, p))
    work = np.empty(orthogonal_chunks.orthogonal_words(n, p, order))
    rank = orthogonal_chunks.orthogonal_factors(*c_ordered(X[None]), l2, blur, basis, T, back, work)
    kept = max(rank, 1)
    return basis[:kept], T[:kept], back[:kept] + (np.nan if rank < 0 else 0), rank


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


@lru_cache(maxsize=256)
def plain_blur(precision: Precision, p: int) -> tuple[Array, Array]:
    """`Designs.blur` and `Designs.worst` for X itself."""
    blur = np.array([[staging.rounding(eps, p) for eps in np.broadcast_to(precision, p).tolist()]])
    return blur, blur.max(axis=1)


class Designs:
    """A stack of X, weighted, centred and scaled. `centre` may have a flag for each.

    A plain X stays where it lies, in its own dtype.
    """

    def __init__(
        self, X: Array, weights: Array, centre: Any, standardize: bool, precision: Precision = EPS
    ) -> None:
        (_, n, p), self.plain = X.shape, centre is False and not (standardize or weights.size)
        #: The relative error of each column, and of each design's worst.
        self.blur, self.worst = plain_blur(precision, p)
        if self.plain:
            self.matrices, self.summaries, self.roots = X, _plain_summary(n), _NO_ROOTS
            return
        count, flags = max(len(X), len(weights)), np.array(centre, ndmin=1)
        self.blur, self.worst = self.blur.repeat(count, axis=0), np.empty(count)
        self._stack = stack = staging.empty_stack(count, n, p)
        self.matrices, self.summaries, self.roots = stack.matrices, stack.summaries, stack.roots
        options = weights, flags, standardize
        staging.stage_designs(*c_ordered(X), *options, stack, self.blur, self.worst)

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
