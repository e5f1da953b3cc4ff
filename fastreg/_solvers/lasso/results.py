"""What the lasso returns."""

from dataclasses import dataclass

import numpy as np

from ..._batch import Spec
from ..._inputs.checks import Array
from ..._results.base import Fit


@dataclass(frozen=True, eq=False)
class LassoFit(Fit):
    """`gap` bounds the objective's distance from its minimum, as a share of the objective."""

    gap: Array
    n_iter: Array


@dataclass(frozen=True, eq=False)
class LassoPath(LassoFit):
    """Every field has an axis for the penalties `l1s`, after the batch axes."""

    l1s: Array
    _path_axes = 1


def fit_outputs(axes: str = "") -> dict[str, Spec]:
    return {
        "coef": Spec(f"{axes} p"),
        "intercept": Spec(axes),
        "gap": Spec(axes),
        "n_iter": Spec(axes, np.int64),
    }
