"""Background modelling for a fixed camera."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, run
from ..._inputs.checks import POSITIVE, Array, mask_as_nan, real_array
from ..._results.base import Result
from ...kernels.status import Status
from .instances import REPORT, instances, is_colour, stopping
from .masks import foreground_mask, lingering_objects
from .robust import MAX_ITER, instance_of, split_matrices, split_of, standard_weight
from .routes import svt_cost
from .solvers import unit_of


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


def _solve(c: Chunk) -> None:
    split = split_of(c, c.background, c.foreground)
    for i, _, (frames, weight) in instances(c, c.frames, c.given_sparse_weight):
        frames = shown = frames.reshape(c.t, c.h, c.w, -1)
        c.sparse_weight[i] = weight or standard_weight(c.t, frames[0].size)
        if not weight and (hidden := lingering_objects(frames, c.sparse_weight[i])).any():
            shown = np.where(hidden[..., None], np.nan, frames)
        M = frozen(shown.reshape(1, c.t, -1))
        split_matrices(c, M, [c.sparse_weight[i]], instance_of(split, i))
        if shown is not frames:
            background, foreground = (part[i].reshape(frames.shape) for part in split[:2])
            foreground[hidden] = np.nan_to_num(frames[hidden] - background[hidden])
        foreground_mask(c.foreground[i].reshape(frames.shape), unit_of(frames), c.mask[i])


def _job(channel: str) -> Job[Separation]:
    clip = Spec(f"t h w {channel}")
    return Job(
        inputs={"frames": clip, "sparse_weight": Spec("", float, POSITIVE, optional=True)},
        outputs={
            "background": clip,
            "foreground": clip,
            "mask": Spec("t h w", bool),
            "sparse_weight": Spec("", float),
            **REPORT,
        },
        result=Separation,
        solve=_solve,
        cost=lambda c: 1e6 + (300 if c.tol else 50) * svt_cost(c.t, c.h * c.w),
    )


_GREY, _COLOUR = _job(""), _job("channels")


def separate_background(
    frames: ArrayLike,
    *,
    sparse_weight: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> Separation:
    """Split a fixed camera's clip by `robust_pca` of its frames × pixels matrix.

    `frames` is (..., t, h, w), or (..., t, h, w, 3) in colour, in any units, which the results
    keep. Objects so large and slow that they would pass for background are first hidden, as missing
    cells, unless a `sparse_weight` is given. `mask` marks the objects, by a threshold that each
    pixel's own fluctuation sets.
    """
    frames = real_array("frames", mask_as_nan(frames))
    if frames.ndim < 3 or (frames.ndim == 3 and frames.shape[-1] == 3):
        raise ValueError(
            f"frames must be a clip of shape (..., t, h, w) or (..., t, h, w, 3), "
            f"but has shape {frames.shape}"
        )
    job = _COLOUR if is_colour(frames, 3) else _GREY
    arguments = {"frames": frames, "sparse_weight": sparse_weight}
    return run(job, arguments, threads, progress, **stopping(tol, max_iter))
