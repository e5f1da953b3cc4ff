"""The inputs that regressions share."""

from .._inputs.checks import NON_NEGATIVE
from . import Spec

REGRESSION_INPUTS = {
    "X": Spec("n p", any_order=True),
    "y": Spec("n"),
    "weights": Spec("n", float, NON_NEGATIVE, optional=True),
}
