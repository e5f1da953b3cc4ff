"""A chunk's designs and targets, as plain float64 regressions."""

import numpy as np

from .._batch import Chunk, c_ordered, frozen, repeated
from .._inputs.checks import Array
from ..kernels.design import staging
from ..kernels.least_squares import orthogonal_chunks

# BLAS does a product of up to this many multiplications in cache, without packing its operands,
# which is up to twice as fast as one product of many rows.
_BLOCK_WORK, _LEAST_BLOCK = 900_000, 12
_NO_MEAN = np.zeros(1)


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


def plain_blur(X: Array) -> Array:
    """`Designs.worst` for X itself."""
    return np.array([staging.rounding(X)])


class Designs:
    """A stack of X, weighted, centred and scaled.

    A plain X stays where it lies, in its own dtype, and one row of the store serves it all.
    """

    def __init__(self, X: Array, weights: Array, centre: bool, standardize: bool) -> None:
        (_, n, p), self.plain = X.shape, not (centre or standardize or weights.size)
        count = 1 if self.plain else max(len(X), len(weights))
        self.store = np.empty((count, staging.store_words(n, p)))
        #: The relative error of each column, and of each design's worst.
        self.blur, self.worst = np.empty((count, p)), np.empty(count)
        if self.plain:
            staging.describe_plain(X, self.store, self.blur, self.worst)
            self.matrices = X
            return
        self.matrices = np.empty((count, n, p))
        options = weights, centre, standardize
        staging.stage_designs(
            *c_ordered(X), *options, self.store, self.matrices, self.blur, self.worst
        )

    @classmethod
    def of(cls, c: Chunk) -> "Designs":
        return cls(c.X, c.weights, c.centre, c.standardize)

    def targets(self, y: Array, dtype: type = np.float64) -> tuple[Array, Array]:
        """y treated alike, once for each pairing of a design with a target; and its means."""
        (_, n, p), count = self.matrices.shape, max(len(y), len(self.matrices))
        if self.plain:
            return frozen(repeated(y, count).astype(dtype, copy=False)), _NO_MEAN
        staged: Array = np.empty((count, n), dtype)
        means = np.empty(count)
        staging.stage_targets(y, self.store, p, staged, means)
        return frozen(staged), means

    def columns(self) -> tuple[Array, Array]:
        """What the columns were centred on, and then multiplied by."""
        means, factors = np.empty((2, *self.blur.shape))
        staging.read_columns(self.store, self.matrices.shape[1], means, factors)
        return means, factors

    def restore(self, c: Chunk, solution: Array, means: Array, wanted: Array | None = None) -> None:
        """Write `coef` and `intercept` in the caller's units, and flag what is not finite."""
        if self.plain and wanted is None:
            if solution is not c.coef:
                c.coef[:] = solution
            staging.flag_failures(c.coef, c.intercept, c.status)
            return
        wanted = np.ones(c.count, bool) if wanted is None else wanted
        staging.restore(solution, self.store, c.n, means, wanted, c.coef, c.intercept, c.status)
