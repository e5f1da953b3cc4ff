"""Checks on the values of arguments, made once at the boundary."""

import math
import sys
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .containers import Array, real_array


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
