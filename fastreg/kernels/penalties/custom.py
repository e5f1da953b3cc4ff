"""A penalty of the user's own."""

import math
from functools import cache
from typing import Any, Self

import numpy as np
from numba import carray, njit

from ..compiler.callbacks import address_of, call_back, inlinable
from ..compiler.jit import Array, Compiled, inline
from ..linalg.arrays import copy, copy_matrix
from ..simd import LANES, Vector, entry, store
from ..simd.elementary import exp
from ..simd.workspace import stack
from .base import Column, Columns, Penalty

_MOST_INSTANCES = 2 * LANES  # a register of float32


class Custom(Penalty):
    """A penalty given by its proximal step, for `pgd`.

    `prox(w, threshold)` is an `@njit` function that changes the float64 vector w in place.
    `threshold` is the step size times l1.
    """

    address: int

    needs = "it does not combine with bounds, positive or penalty_factor"

    def __new__(cls, prox: Compiled) -> Self:
        return super().__new__(cls, _over_instances(prox), arguments=(prox,))

    def fits(self, p: int, bounded: bool) -> bool:
        return not bounded

    def is_separable(self) -> bool:
        return False

    def prox(self, x: Vector, step: Vector, column: Column) -> Vector:
        return x

    def prox_jointly(self, w: Array, step: Vector, columns: Columns, spare: Array) -> None:
        _on_each(self.address, w, step * entry(columns.l1, 0), spare)


@inline
def _on_each(address: int, w: Array, threshold: Vector, spare: Array) -> None:
    thresholds = stack(_MOST_INSTANCES, np.float64)
    if w.ndim == 1:
        thresholds[0] = threshold
        copy(w, spare)
        call_back(address, spare, thresholds, 1, len(w))
        copy(spare, w)
    else:
        store(threshold, thresholds, 0)
        copy_matrix(w.T, spare)
        call_back(address, spare, thresholds, len(spare), len(w))
        copy_matrix(spare.T, w)


@njit
def _keep(w: Array, returned: Array | None) -> None:
    """A step that is returned, and not made in place, must not be lost."""
    if returned is not None:
        w[:] = returned


@cache
def _over_instances(prox: Compiled) -> int:
    step = inlinable("prox", prox)

    def loop(memory: Any, thresholds: Any, count: int, p: int) -> None:
        w = carray(memory, (count, p))
        for i in range(count):
            try:
                _keep(w[i], step(w[i], thresholds[i]))
            except Exception:  # it could not leave the kernel, so it shows as a status
                w[i] = math.nan

    return address_of(
        loop, exp, "prox must be a function of (w, threshold) that changes w in place"
    )
