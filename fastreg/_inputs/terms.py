"""Checks on a loss and a penalty, and on the targets that a loss allows."""

from typing import Any

import numpy as np

from ..kernels.losses import NAMED, Loss
from ..kernels.penalties import L1, Penalty
from .checks import Array


def loss_of(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in NAMED:
        return NAMED[loss]
    raise ValueError(
        f"loss must be {', '.join(map(repr, NAMED))}, losses.Huber(delta) or losses.Custom(...), "
        f"but got {loss!r}"
    )


def penalty_of(penalty: Any) -> Penalty:
    if penalty is None or isinstance(penalty, Penalty):
        return penalty or L1()
    raise ValueError(
        "penalty must be None, for L1, or one of fastreg.penalties, such as penalties.MCP(), "
        f"but got {penalty!r}. Its strength is l1"
    )


def check_targets(loss: Loss, y: Array, weights: Array) -> None:
    """Refuse a finite y outside the loss's domain, in a row of positive weight.

    Both are blocks of a chunk. Kernels give such an instance NOT_FINITE, so only a chunk with a
    failure needs this.
    """
    low, high = loss.domain()
    outside = np.isfinite(y) & ((y < low) | (y > high))
    if weights.size:
        rows = max(len(y), len(weights))
        y, outside, weights = (a.repeat(rows // len(a), axis=0) for a in (y, outside, weights))
        outside &= weights > 0
    if outside.any():
        raise ValueError(f"y holds {y[outside][0]:g}, but must be {loss.expected}")
