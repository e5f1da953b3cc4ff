"""The inputs and the options that regressions share."""

from typing import Any

from .._batch import Spec
from .._inputs.checks import Range, flag
from .._inputs.containers import masks_as_weights
from .._solvers.designs import precision_of

SUPPORT = Spec("p", float, Range("a mask of True and False", high=1.0, whole=True), optional=True)


def regression(
    X: Any, y: Any, weights: Any, intercept: Any, standardize: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and the options of every fit without an L1 term."""
    X, y, weights = masks_as_weights(X, y, weights)
    return {"X": X, "y": y, "weights": weights}, {
        "centre": flag("intercept", intercept),
        "standardize": flag("standardize", standardize),
        "plain": not (intercept or standardize) and weights is None,
        "precision": precision_of(X),
    }
