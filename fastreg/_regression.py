"""The inputs that regressions share."""

from ._batch import Spec
from ._checks import NON_NEGATIVE

REGRESSION_INPUTS = {
    "X": Spec("n p", any_order=True),
    "y": Spec("n"),
    "weights": Spec("n", float, NON_NEGATIVE, optional=True),
}
