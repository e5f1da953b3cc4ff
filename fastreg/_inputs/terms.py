"""Checks on a loss and a penalty, and on the targets that a loss allows."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..kernels.losses import NAMED, Loss
from ..kernels.penalties import L1, LassoPenalty, Penalty
from .containers import Array, is_lazy, real_array, shape_of
from .labels import check_labels

_L1 = L1()


def loss_of(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in NAMED:
        return NAMED[loss]
    raise ValueError(
        f"loss must be {', '.join(map(repr, NAMED))}, losses.Huber(delta) or losses.Custom(...), "
        f"but got {loss!r}"
    )


def penalty_of(penalty: Any, X: Any, bounded: bool) -> Penalty:
    if penalty is None:
        return _L1
    if not isinstance(penalty, Penalty):
        raise _not_a_penalty(penalty)
    shape = shape_of(X)
    if len(shape) > 1 and not penalty.fits(shape[-1], bounded):
        name = type(penalty).__name__
        raise ValueError(f"penalties.{name} cannot serve X of shape {shape}: {penalty.needs}")
    for name, entries in penalty.per_column.items():
        check_labels({"X": X, name: entries}, {"X": "np", name: "p"})
    return penalty


def bounds_of(bounds: Any) -> dict[str, Any]:
    """The inputs "low" and "high", each None where it is absent."""
    if bounds is None:
        return {"low": None, "high": None}
    if isinstance(bounds, list) and all(isinstance(pair, tuple) for pair in bounds):
        raise ValueError(
            "bounds must be a pair (low, high), but is a list of pairs: if that has one for each "
            "column, pass tuple(np.transpose(bounds)), with inf in place of None"
        )
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError(f"bounds must be a pair (low, high), but got {bounds!r}")
    if any(isinstance(side, list | tuple) and any(v is None for v in side) for side in bounds):
        raise ValueError("bounds holds None for some columns: write -np.inf or np.inf there")
    sides = [real_array("bounds", side) for side in bounds if side is not None]
    if len(sides) == 2 and not any(map(is_lazy, sides)):
        with suppress(ValueError):  # the driver explains shapes that do not match
            sides = [*np.broadcast_arrays(*sides)]
        if sides[0].shape == sides[1].shape and (crossed := sides[0] > sides[1]).any():
            low, high = (side[crossed][0] for side in sides)
            raise ValueError(f"bounds must have low ≤ high, but has low = {low} and high = {high}")
    return dict(zip(("low", "high"), bounds, strict=True))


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


def lasso_penalty_of(penalty: Any, data: Mapping[str, Any]) -> LassoPenalty:
    if penalty is None:
        return _L1
    if not isinstance(term := penalty_of(penalty, data["X"], False), LassoPenalty):
        raise ValueError(
            f"the lasso family does not take penalties.{type(term).__name__}: use pgd, "
            "or pass None, penalties.Group(labels), penalties.MCP() or penalties.SCAD()"
        )
    constrained = any(data[name] is not None for name in ("low", "high", "total"))
    if constrained and not term.is_separable():
        raise ValueError(
            f"penalties.{type(term).__name__} does not combine with bounds or total in the lasso "
            "family: it takes positive=True, and pgd takes it with bounds"
        )
    return term


def _not_a_penalty(penalty: Any) -> ValueError:
    return ValueError(
        "penalty must be None, for L1, or one of fastreg.penalties, such as penalties.MCP(), "
        f"but got {penalty!r}. Its strength is l1"
    )
