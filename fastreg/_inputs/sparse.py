"""A `scipy.sparse` X, checked and in the one form that the solvers read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.linalg.lapack import LARGEST_SIZE
from ..kernels.linalg.sparse_matrix import Lines
from .containers import Array, is_lazy, real_array

_PLAIN: Any = "C_CONTIGUOUS", "ALIGNED", "WRITEABLE"


def lines_of(matrix: Any) -> Lines:
    """The columns of a CSC matrix, in the one set of types for which kernels compile."""
    places = np.require(matrix.indices, np.int32, _PLAIN).view(np.uint32)
    entries = matrix.indptr.astype(np.uintp), places, np.require(matrix.data, None, _PLAIN)
    return Lines(*entries, np.empty(0), np.empty(0), np.empty((0, 0)), matrix.shape[0], 0)


def _is_canonical(matrix: Any) -> bool:
    """As SciPy's `has_canonical_format`, which takes as long as a product with the matrix."""
    rising = np.ones(matrix.nnz + 1, bool)
    np.greater(matrix.indices[1:], matrix.indices[:-1], out=rising[1:-1])
    rising[matrix.indptr] = True
    return bool(rising.all())


class SparseX:
    """It stands where a chunk has its block of X, and as a block of one matrix does.

    `matrix` is in CSC form and float64, without duplicates. It may share the caller's memory.
    """

    def __init__(self, X: Any) -> None:
        from scipy.sparse import csc_array

        if X.ndim != 2 or max(X.shape) > LARGEST_SIZE:
            raise ValueError(
                "a sparse X must be one matrix of shape (n, p), which the batch shares, with n and "
                f"p below 2**31, but has shape {X.shape}"
            )
        #: What the driver checks in its place: an array of its shape and dtype, without memory.
        self.outline = np.broadcast_to(real_array("X", np.zeros((), X.dtype)), X.shape)
        # Converting trusts the indices. The check may prune, so it gets a shallow copy.
        X = type(X)(X) if X.format in ("coo", "csc", "csr", "bsr") else X.tocsr()
        if X.format != "coo":
            X.check_format()
        self.matrix = matrix = csc_array(X, dtype=np.float64)
        if not _is_canonical(matrix):
            self.matrix = matrix.copy()
            self.matrix.sum_duplicates()
        self.shape, self.size, self.lines = (1, *X.shape), self.matrix.nnz, lines_of(self.matrix)

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Any]:
        yield self.matrix

    def times(self, coef: Any) -> Array:
        """X·w for each w along the last axis, in the dtype that a dense X would give."""
        (_, n, p), dtype = self.shape, np.result_type(coef.dtype, self.outline.dtype)
        if is_lazy(coef):
            return coef.map_blocks(self.times, chunks=(*coef.chunks[:-1], (n,)), dtype=dtype)
        fits = (self.matrix @ coef.reshape(-1, p).T).T
        return np.ascontiguousarray(fits, dtype).reshape(*coef.shape[:-1], n)

    def bad_rows(self) -> Array:
        """A mask of those that hold NaN or infinity."""
        rows = self.matrix.indices[~np.isfinite(self.matrix.data)]
        return np.bincount(rows, minlength=self.shape[1]) > 0
