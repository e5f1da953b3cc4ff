"""Background modelling for a fixed camera."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, run
from ..._inputs.checks import POSITIVE, Array, mask_as_nan, real_array
from ..._results.base import Result
from ...kernels.status import Status
from .instances import REPORT, instances, is_colour, stopping
from .robust import MAX_ITER, decompose_chunk
from .routes import gram64, svt_cost
from .solvers import tall, unit_of

# Statistics over time use about this many frames, and the choice of weight this many pixels.
_SAMPLE_FRAMES, _SAMPLE_PIXELS = 48, 2000
# Things that cover less of a frame, such as captions, may join the background if they linger.
_LARGE_SHARE = 0.08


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


def foreground_mask(foreground: Array, unit: float, out: Array) -> None:
    """Mark where (t, h, w, channels) differences stand out from what each pixel usually shows.

    `unit` is the size of the frames' values, against which the solver's rounding is ignored.
    """
    from scipy import ndimage

    def size(frames: Array) -> Array:
        return np.nan_to_num(np.abs(frames / unit).mean(axis=-1, dtype=np.float32), copy=False)

    side = 2 * max(round(min(out.shape[1:]) / 50), 1) + 1
    sample = foreground[:: max(len(out) // _SAMPLE_FRAMES, 1)]
    local = ndimage.uniform_filter(size(sample), (1, side, side))
    usual = np.median(local, axis=0)
    spread = 1.48 * np.median(np.abs(local - usual), axis=0)
    # The clip's average sets a floor, higher where fewer pixels average the noise away.
    level = usual + 3 * np.maximum(spread, max(0.5, 2.5 / side) * local.mean()) + 1e-5
    for first in range(0, len(out), 16):
        # Capping the evidence keeps a vivid object from swelling into its surroundings.
        evidence = np.minimum(size(foreground[first : first + 16]) / level, 2.4)
        found = ndimage.uniform_filter(evidence, (1, side, side)) > 1
        out[first : first + 16] = ~_dilate(~_dilate(found, side // 2), side // 2)


def _dilate(mask: Array, reach: int) -> Array:
    for axis in (1, 2):
        lines = np.moveaxis(mask, axis, 0)
        for _ in range(reach):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return mask


def _safe_weight(M: Array) -> float:
    """1/√max(t, pixels), or less where that would let a large, lingering object into L.

    Cells with signs P can stay in S only if weight·‖P‖₂ < 1. A per-pixel median shows roughly
    where the vivid objects are, and so what P is.
    """
    frames, pixels = M.shape
    standard = 1 / math.sqrt(max(M.shape))
    sample = M[:, np.random.default_rng(0).permutation(pixels)[:_SAMPLE_PIXELS]]
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    if not sample.size:
        return standard
    sample /= unit_of(sample)
    still = np.median(sample, axis=0)
    change = sample - still
    vivid = np.abs(change) > 0.5 * still.std() + 6 * np.median(np.abs(change), axis=0)
    vivid &= vivid.mean(axis=1, keepdims=True) > _LARGE_SHARE
    signs = tall(np.sign(change) * vivid)
    norm = math.sqrt(np.linalg.eigvalsh(gram64(signs))[-1] * pixels / sample.shape[1])
    # Under about 1/√(t·pixels), the whole clip would be cheaper as foreground.
    least = max(0.4 * standard, 3 / math.sqrt(frames * pixels))
    return min(standard, max(least, 0.5 / max(norm, 1)))


def _solve(c: Chunk) -> None:
    M, background, foreground = (
        clip.reshape(len(clip), c.t, -1) for clip in (c.frames, c.background, c.foreground)
    )
    for i, _, (matrix, weight) in instances(c, M, c.given_sparse_weight):
        c.sparse_weight[i] = weight or _safe_weight(matrix)
    decompose_chunk(c, M, frozen(c.sparse_weight), background, foreground)
    for i, _, (matrix,) in instances(c, M):
        foreground_mask(foreground[i].reshape(c.t, c.h, c.w, -1), unit_of(matrix), c.mask[i])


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
    keep. The default weight is that of `robust_pca`, lowered if the clip has an object so large
    and slow that it would pass for background. `mask` marks the moving objects, by a threshold
    that each pixel's own fluctuation sets.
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
