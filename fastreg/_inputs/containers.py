"""From lists, tables, masked arrays and Dask arrays to arrays of real numbers."""

import sys
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .labels import Labelled, with_labels

Array = NDArray[Any]

_FOR_TEXT = {
    "y": "for two classes, pass y == the positive label",
    "support": "for columns by name, pass X.columns.isin(names)",
}
_SPARSE = (
    "One 2-D scipy.sparse X, outside any list or Dask array, is taken by lasso, l1_max, "
    "lasso_path, lasso_cv, stability_selection, ridge, glm, pgd, lipschitz, gradient_descent, "
    "conjugate_gradient, and a result's predict and best"
)


def is_lazy(value: object) -> bool:
    """Whether this is a Dask array. If Dask was never imported, it cannot be."""
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_sparse(value: object) -> bool:
    """Whether this is an array or a matrix of `scipy.sparse`, which need not have been imported."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def shape_of(X: Any) -> tuple[int, ...]:
    """Of a design, dense or sparse."""
    return X.shape if type(X) is np.ndarray or is_sparse(X) else real_array("X", X).shape


def real_array(name: str, value: Any) -> Array:
    """`value` as an array of real numbers, uncopied if it is one. Dask arrays stay lazy."""
    if type(value) is not np.ndarray and not is_lazy(value):
        value = _from_container(name, value)
    if value.dtype.kind in "fiub":
        return value
    if value.dtype.kind == "O" and is_lazy(value):
        return cast(Any, value).map_blocks(partial(real_array, name), meta=np.empty(0))
    if value.dtype.kind == "O" and not any(isinstance(x, str | bytes) for x in value.flat):
        try:
            return value.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must hold real numbers: {error}") from None
    text = f"text; {_FOR_TEXT.get(name, 'encode categories first, as with pandas.get_dummies')}"
    found = text if value.dtype.kind in "OUST" else value.dtype
    raise TypeError(f"{name} must hold real numbers, but holds {found}")


def _from_container(name: str, value: Any) -> Array:
    if isinstance(value, Labelled):
        return value.values
    if hasattr(value, "dims") and is_lazy(getattr(value, "data", None)):  # xarray around Dask
        return value.data
    if isinstance(value, float | int):
        return np.asarray(value)
    if value is None:
        raise TypeError(f"{name} must hold real numbers, but is None")
    if hasattr(value, "nnz"):
        raise TypeError(f"{name} is sparse, but must be dense: pass {name}.toarray(). {_SPARSE}")
    if isinstance(value, list | tuple) and any(map(is_sparse, value[:1])):
        raise TypeError(f"{name} is a list of sparse matrices: make a call for each. {_SPARSE}")
    if np.ma.is_masked(value := _keeping_masks(value)):
        raise ValueError(
            f"{name} has masked entries, which have no meaning here: fill or remove them first"
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind == "O" and hasattr(value, "isna"):  # pandas' NA is no float
        return np.where(value.isna(), np.nan, array)
    return array


def _holds_masks(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return np.ma.is_masked(value)
    numbers_only = {*map(type, value)} <= {float, int}
    return not numbers_only and any(map(_holds_masks, value))


def _keeping_masks(value: Any) -> Any:
    """Lists of masked arrays as one, since `np.asarray` would drop their masks."""
    if isinstance(value, list | tuple) and _holds_masks(value):
        return np.ma.stack([*map(_keeping_masks, value)])
    return value


def mask_as_nan(value: Any) -> Any:
    """A masked array as a plain one with NaN for what is missing; anything else unchanged."""
    if not np.ma.is_masked(value := _keeping_masks(value)):
        return value
    return np.where(value.mask, np.nan, value.data)


def masks_as_weights(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Unmask X and y, and give weight 0 to each row with a masked entry."""
    if type(X) is type(y) is np.ndarray:
        return X, y, weights
    X, weights = unmasked(X, weights, -1)
    y, weights = unmasked(y, weights)
    return X, y, weights


def unmasked(value: Any, weights: Any, columns: int | tuple[()] = ()) -> tuple[Any, Any]:
    """As `masks_as_weights`, for one argument, which may have an axis of `columns`."""
    if value is None or not isinstance(value := _keeping_masks(value), np.ma.MaskedArray):
        return value, weights
    if np.ma.is_masked(value):
        absent = np.ma.getmaskarray(value).any(axis=columns)
        kept = ~absent if weights is None else np.where(absent, 0, real_array("weights", weights))
        weights = with_labels(kept, weights)
    return value.data, weights
