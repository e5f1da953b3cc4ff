"""A `scipy.sparse` table, whose stored entries are its observed cells."""

from typing import Any

import numpy as np

from ..kernels.linalg.lapack import LARGEST_SIZE
from .containers import real_array


def stored_cells(M: Any) -> Any:
    """A new CSR array of floats, with sorted cells and stored zeros, and without NaN.

    Duplicates add up, which is what they mean in SciPy, so that no format differs from another.
    Diagonals and blocks are padded with zeros, so theirs are not observed.
    """
    from scipy.sparse import csr_array

    if M.ndim != 2 or not 0 < min(M.shape) <= max(*M.shape, M.nnz) <= LARGEST_SIZE:
        raise ValueError(
            "a sparse M must be one matrix with at least one row and column, and fewer than 2**31 "
            f"of them and of entries, but has shape {M.shape} and {M.nnz} entries"
        )
    cells = M.tocoo()
    dtype = np.float32 if real_array("M", cells.data).dtype == np.float32 else np.float64
    values, places = cells.data.astype(dtype, copy=False), (cells.row, cells.col)
    padded = M.format == "dia" or (M.format == "bsr" and M.blocksize != (1, 1))
    if not (seen := np.abs(values) > 0 if padded else values == values).all():
        values, places = values[seen], (cells.row[seen], cells.col[seen])
    return csr_array((values, tuple(a.astype(np.int32, copy=False) for a in places)), M.shape)
