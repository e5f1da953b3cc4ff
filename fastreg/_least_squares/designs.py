"""A chunk's designs and targets, as plain float64 regressions."""

import math

import numpy as np

from .._batch import Chunk, frozen, repeated
from .._checks import Array
from ..kernels.base.simd import LANES
from ..kernels.dense import orthogonal_chunks, staging

# BLAS does a product of up to this many multiplications in cache, without packing its operands,
# which is up to twice as fast as one product of many rows.
_BLOCK_WORK, _LEAST_BLOCK = 900_000, 12


def c_ordered(matrices: Array) -> tuple[Array, bool]:
    """The stack or, if that saves a copy, the stack of its transposes; and which it is."""
    transposed = not matrices.flags.c_contiguous and matrices.mT.flags.c_contiguous
    return frozen(matrices.mT if transposed else matrices), transposed


def times(rows: Array, matrices: Array, out: Array | None = None) -> Array:
    """Each row times its matrix, where equal runs of rows share one."""
    (count, depth, width), block = matrices.shape, _BLOCK_WORK // matrices[0].size
    out = np.empty((len(rows), width), np.result_type(rows, matrices)) if out is None else out
    if count == 1 and len(rows) > block >= _LEAST_BLOCK:
        matrices, whole = np.ascontiguousarray(matrices), len(rows) - len(rows) % block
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


def plain_blur(c: Chunk) -> Array:
    """`Designs.worst` for X itself."""
    return np.array([staging.BLUR * math.sqrt(c.p) * 2.0 ** (-23 if c.dtype.char == "f" else -52)])


class Designs:
    """X weighted, centred and scaled as the chunk asks, or with other `weights`.

    A plain X stays where it lies, in its own dtype, and one row of the store serves it all.
    """

    def __init__(self, c: Chunk, weights: Array | None = None) -> None:
        weights = c.weights if weights is None else frozen(weights)
        n, p, self.plain = c.n, c.p, not (c.centre or c.standardize or weights.size)
        count = 1 if self.plain else max(len(c.X), len(weights))
        self.store = np.empty((count, staging.store_words(n, p)))
        #: The relative error of each column, and of each design's worst.
        self.blur, self.worst = np.empty((count, p)), np.empty(count)
        if self.plain:
            staging.describe_plain(n, p, self.store)
            self.matrices, self.worst[:] = c.X, plain_blur(c)
            self.blur.fill(self.worst[0])
            return
        self.matrices = np.empty((count, n, p))
        options = c.centre, c.standardize
        staging.stage_designs(
            *c_ordered(c.X), weights, *options, self.store, self.matrices, self.blur, self.worst
        )

    def targets(self, c: Chunk, dtype: type = np.float64) -> tuple[Array, Array]:
        """y treated alike, once for each pairing of a design with a target; and its means."""
        count = max(len(c.y), len(self.matrices))
        if self.plain:
            return frozen(repeated(c.y, count).astype(dtype, copy=False)), np.zeros(1)
        y, means = np.empty((count, c.n), dtype), np.empty(count)
        staging.stage_targets(c.y, self.store, c.p, y, means, np.empty(c.n + LANES))
        return frozen(y), means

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
        solution = solution.astype(np.float64, copy=False)
        staging.restore(solution, self.store, c.n, means, wanted, c.coef, c.intercept, c.status)
