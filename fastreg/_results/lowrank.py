"""What the low-rank functions return."""

from dataclasses import dataclass

from .._inputs.containers import Array
from ..kernels.status import Status
from .base import Result


@dataclass(frozen=True, eq=False)
class RobustPCA(Result):
    """`low_rank` and `sparse` are (..., m, n); `rank`, `gap`, `n_iter` and `noise` are (...)."""

    low_rank: Array
    sparse: Array
    rank: Array
    gap: Array
    n_iter: Array
    #: The standard deviation that was allowed for, given or estimated.
    noise: Array | None = None

    advice = {
        **Result.advice,
        Status.NOT_FINITE: "the input holds infinity, or a row or column is wholly missing, or "
        "the observed cells form blocks that share no row or column; what they cannot determine "
        "comes back as NaN, and the rest is solved",
    }


@dataclass(frozen=True, eq=False)
class Completion(Result):
    """`matrix` is (..., m, n); `penalty`, `rank`, `gap` and `n_iter` are (...)."""

    matrix: Array
    penalty: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = RobustPCA.advice


@dataclass(frozen=True, eq=False)
class Separation(Result):
    """`background` + `foreground` = frames, and `mask` is (..., t, h, w); the rest are (...)."""

    background: Array
    foreground: Array
    mask: Array
    sparse_weight: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = {
        **Result.advice,
        Status.NOT_FINITE: "the frames hold infinity, or a frame or pixel is wholly missing; "
        "its background is NaN, and the rest is solved",
    }


@dataclass(frozen=True, eq=False)
class Rectification(Result):
    """`rectified` = `low_rank` + `sparse` has the window's size, and `transform` is (..., 3, 3).

    `rank`, `gap` and `n_iter` are those of the robust PCA of the rectified patch.
    """

    rectified: Array
    low_rank: Array
    sparse: Array
    transform: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = {
        Status.MAX_ITER: "raise max_iter",
        Status.NOT_FINITE: "the image holds infinity near the window, or whole lines of NaN",
    }
