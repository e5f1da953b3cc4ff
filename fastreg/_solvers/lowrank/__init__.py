"""The nuclear norm and its uses."""

from .background import Separation, separate_background
from .completion import Completion, complete
from .robust import RobustPCA, robust_pca
from .texture import Rectification, tilt
from .thresholding import svt

__all__ = [
    "Completion",
    "Rectification",
    "RobustPCA",
    "Separation",
    "complete",
    "robust_pca",
    "separate_background",
    "svt",
    "tilt",
]
