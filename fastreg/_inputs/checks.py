"""Checks on arguments, made once at the boundary."""

import math
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .labels import with_labels

Array = NDArray[Any]


def is_lazy(value: object) -> bool:
    """Whether this is a Dask array. If Dask was never imported, it cannot be."""
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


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
    text = "text; encode categories first, as with pandas.get_dummies"
    found = text if value.dtype.kind in "OUST" else value.dtype
    raise TypeError(f"{name} must hold real numbers, but holds {found}")


def _from_container(name: str, value: Any) -> Array:
    if isinstance(value, float | int):
        return np.asarray(value)
    if value is None:
        raise TypeError(f"{name} must hold real numbers, but is None")
    if hasattr(value, "nnz"):
        raise TypeError(f"{name} is sparse, but must be dense: pass {name}.toarray()")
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
    X, y = _keeping_masks(X), _keeping_masks(y)
    if not (isinstance(X, np.ma.MaskedArray) or isinstance(y, np.ma.MaskedArray)):
        return X, y, weights
    missing = [X.mask.any(axis=-1)] if np.ma.is_masked(X) else []
    missing += [y.mask] if np.ma.is_masked(y) else []
    for absent in missing:
        kept = ~absent if weights is None else np.where(absent, 0, real_array("weights", weights))
        weights = with_labels(kept, weights)
    X, y = (a.data if isinstance(a, np.ma.MaskedArray) else a for a in (X, y))
    return X, y, weights


@dataclass(frozen=True)
class Range:
    """The values that an argument may take; NaN never is one."""

    expected: str
    low: float = 0.0
    high: float = sys.float_info.max
    whole: bool = False

    def check(self, name: str, values: Array) -> None:
        if values.size == 0:
            return
        fractions = values[values != np.floor(values)] if self.whole else []
        for value in values.min(), values.max(), *fractions[:1]:
            self.check_number(name, value)

    def check_number(self, name: str, value: float) -> None:
        if not self.low <= float(value) <= self.high:
            raise ValueError(f"{name} must be {self.expected}, but got {value}")
        if self.whole and value < math.inf and value % 1:
            raise ValueError(f"{name} must be {self.expected}, but got {value}; np.round may help")

    def scalar(self, name: str, value: Any) -> float:
        """Check an option that has one value for the whole call."""
        array = np.asarray(real_array(name, value))
        if array.ndim:
            raise ValueError(f"{name} must be one number, but has shape {array.shape}")
        self.check_number(name, array.item())
        return float(array)


NON_NEGATIVE = Range("finite and at least 0")
POSITIVE = Range("finite and above 0", math.ulp(0.0))
FRACTION = Range("above 0 and below 1", math.ulp(0.0), math.nextafter(1, 0))
STEPS = Range("whole and at least 0", high=math.inf, whole=True)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """An integer option; whole-valued floats such as 1e6 count."""
    if type(value) is int and least <= value < 2**62:
        return value
    if not isinstance(value, Real | np.ndarray):
        raise TypeError(f"{name} must be a whole number, but got {value!r}")
    return int(
        Range(f"a whole number from {least} to 2**62", least, 2**62, True).scalar(name, value)
    )


def flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if np.ndim(value) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, but got {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[Any]) -> Any:
    if (type(value) not in (str, int) and np.ndim(value)) or value not in options:
        expected = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {expected}, but got {value!r}")
    return value
