"""The inputs that have an entry for each row, for every regression."""

from typing import Any

from .._inputs.checks import NON_NEGATIVE
from .._inputs.containers import masks_as_weights, unmasked
from .job import Spec

REGRESSION_INPUTS = {
    "X": Spec("n p", any_order=True),
    "y": Spec("n"),
    "weights": Spec("n", float, NON_NEGATIVE, optional=True),
}
OBSERVATIONS = {**REGRESSION_INPUTS, "offset": Spec("n", float, optional=True)}


def observations(X: Any, y: Any, weights: Any, offset: Any) -> dict[str, Any]:
    """The arguments for `OBSERVATIONS`. A row with a masked entry gets weight 0."""
    X, y, weights = masks_as_weights(X, y, weights)
    offset, weights = unmasked(offset, weights)
    return {"X": X, "y": y, "weights": weights, "offset": offset}
