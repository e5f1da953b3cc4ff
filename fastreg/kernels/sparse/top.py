"""l1_max without weights, scaling or free columns, where it is just the largest of Xᵀy."""

import numpy as np

from ..base.chunks import row
from ..base.jit import Array, kernel
from ..base.simd import LANES, largest, load, maximum, total, zeros
from ..base.status import Status
from ..base.workspace import arena, operand, padded, take
from ..linalg.arrays import copy
from ..linalg.products import correlate
from .problem import pull

_TARGETS = 16


def top_workspace(n: int, p: int) -> Array:
    return np.empty(_TARGETS * (n + p + 2 * LANES) + 32)


@kernel
def top_chunk(X: Array, y: Array, positive: bool, out: Array, work: Array) -> None:
    """Fill out, (count, 2), with each l1_max and its status."""
    (_, n, p), count, memory, zero = X.shape, len(out), arena(work), zeros(work)
    targets, products = take(memory, (_TARGETS, n)), take(memory, (_TARGETS, padded(p, work)))
    run = count // len(X)
    for d in range(len(X)):
        for first in range(d * run, (d + 1) * run, _TARGETS):
            members = min(_TARGETS, (d + 1) * run - first)
            for k in range(members):
                copy(y[row(y, first + k, count)], targets[k])
            correlate(operand(X[d]), operand(targets[:members]), products)
            for k in range(members):
                top = poison = zero
                for j in range(0, p, LANES):
                    product = load(zero, products, (k, j))
                    top, poison = maximum(pull(product, positive), top), poison + 0 * product
                out[first + k, 0] = value = largest(top) + total(poison)
                out[first + k, 1] = Status.NOT_FINITE.value * (value != value)
