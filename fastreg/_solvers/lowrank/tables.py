"""A matrix with gaps, dense with NaN or in SciPy's sparse form, as a `Table` of either kind."""

import math
from typing import Any

import numpy as np

from ..._batch import frozen
from ..._inputs.containers import Array, is_sparse
from ...kernels.lowrank.table import Table
from ..routes import Route, Routes

#: A dense matrix with NaN in its gaps, or a sparse one that stores the observed cells.
Gappy = Any

_NO_STARTS, _NO_COLUMNS = frozen(np.empty(0, np.uint64)), frozen(np.empty(0, np.uint32))
# Listing the observed cells pays below this share of them; if a side is short, below the second.
_LISTED_SHARE, _LISTED_SHARE_IF_THIN, _SHORT_SIDE = 0.2, 0.05, 128


def with_nan(M: Gappy) -> Array:
    if not is_sparse(M):
        return M
    dense, cells = np.full(M.shape, math.nan, M.dtype), M.tocoo()
    dense[cells.row, cells.col] = cells.data
    return dense


def without_empty_lines(M: Gappy) -> tuple[Gappy, Array, Array]:
    """And masks of the rows and the columns that are kept. Raw ids as positions leave many out."""
    if is_sparse(M):
        rows, columns = np.diff(M.indptr) > 0, np.bincount(M.indices, minlength=M.shape[1]) > 0
    else:
        rows, columns = ((M == M).any(axis=axis) for axis in (1, 0))
    return M if rows.all() and columns.all() else M[rows][:, columns], rows, columns


def full_table(M: Gappy) -> Table:
    return Table(M.shape, _NO_STARTS, _NO_COLUMNS, with_nan(M).ravel())


def listed_table(M: Gappy) -> Table:
    if is_sparse(M):
        M = M.tocsr()
        starts, columns, values = M.indptr, M.indices, M.data
    else:
        rows, columns = np.nonzero(M == M)
        starts, values = np.searchsorted(rows, np.arange(len(M) + 1)), M[rows, columns]
    columns = columns.astype(np.int32, copy=False).view(np.uint32)
    return Table(
        M.shape, frozen(starts.astype(np.uint64)), frozen(columns), values.astype(float, copy=False)
    )


def without_nan(listed: Table) -> Table:
    seen, starts = listed.values == listed.values, listed.starts.astype(int)
    starts -= np.searchsorted(np.flatnonzero(~seen), starts)
    return Table(listed.shape, starts, listed.columns[seen], listed.values[seen])


def as_sparse(listed: Table) -> Gappy:
    from scipy.sparse import csr_array

    narrow = np.int32 if len(listed.values) < 2**31 else int  # or SciPy would widen the columns too
    parts = listed.values, listed.columns.view(np.int32), listed.starts.astype(narrow)
    return csr_array(parts, listed.shape)


def places_of(table: Table, cells: Array) -> tuple[Array, Array]:
    """The rows and the columns of some cells."""
    if len(table.starts):
        return np.searchsorted(table.starts, cells, "right") - 1, table.columns[cells]
    return np.divmod(cells, table.shape[1])


def _mostly_missing(M: Gappy) -> bool:
    observed = M.nnz if is_sparse(M) else np.count_nonzero(M == M)
    share = _LISTED_SHARE if min(M.shape) >= _SHORT_SIDE else _LISTED_SHARE_IF_THIN
    return bool(observed < share * math.prod(M.shape))


STORAGE = Routes[Table](listed=Route(listed_table, pays=_mostly_missing), full=Route(full_table))
