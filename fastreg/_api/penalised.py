"""The inputs that `pgd` and the lasso family share."""

import math
import sys

from numpy.typing import ArrayLike

from .._batch import Spec
from .._inputs.checks import NON_NEGATIVE, Range

Bounds = tuple[ArrayLike | None, ArrayLike | None]
_LARGEST = sys.float_info.max

PENALTY_INPUTS = {
    "l2": Spec("", float, NON_NEGATIVE),
    "penalty_factor": Spec("p", float, Range("at least 0", high=math.inf), optional=True),
    "low": Spec("p", float, Range("a number or -inf", -math.inf, _LARGEST), optional=True),
    "high": Spec("p", float, Range("a number or inf", -_LARGEST, math.inf), optional=True),
}
TOTAL = Spec("", float, Range("a finite number", -_LARGEST), optional=True)
