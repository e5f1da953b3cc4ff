"""Low rank in pictures: a fixed camera's background, and straightened textures."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run
from .._inputs.checks import POSITIVE, STEPS, choice, whole_number
from .._inputs.containers import Array, mask_as_nan, real_array
from .._inputs.labels import with_labels
from .._results.lowrank import Rectification, Separation
from .._solvers.lowrank import background, texture
from .._solvers.lowrank.instances import MAX_ITER, svt_cost
from .lowrank import REPORT, stopping

_SMALLEST_WINDOW = 8


def _background_job(channel: str) -> Job[Separation]:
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
        solve=background.solve,
        cost=lambda c: 1e6 + (300 if c.tol else 50) * svt_cost(c.t, c.h * c.w),
    )


def _tilt_job(channel: str) -> Job[Rectification]:
    patch = Spec(f"h w {channel}")
    return Job(
        inputs={"image": Spec(f"height width {channel}"), "window": Spec("four", int)},
        outputs={
            **dict.fromkeys(("rectified", "low_rank", "sparse"), patch),
            "transform": Spec("three three", float),
            **REPORT,
        },
        result=Rectification,
        solve=texture.solve,
        cost=lambda c: 2e6 + 60 * svt_cost(c.h, c.w),
        design=("image",),
    )


# For grey pictures, and for colour.
_BACKGROUND = _background_job(""), _background_job("channels")
_TILT = _tilt_job(""), _tilt_job("channels")


def _is_colour(pixels: Array, grey_axes: int) -> bool:
    """Whether the last axis holds channels: no picture is four pixels wide or less."""
    return pixels.ndim > grey_axes and pixels.shape[-1] <= 4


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
    given, frames = frames, real_array("frames", mask_as_nan(frames))
    if frames.ndim < 3 or (frames.ndim == 3 and frames.shape[-1] == 3):
        raise ValueError(
            f"frames must be a clip of shape (..., t, h, w) or (..., t, h, w, 3), "
            f"but has shape {frames.shape}"
        )
    job = _BACKGROUND[_is_colour(frames, 3)]
    arguments = {"frames": with_labels(frames, given), "sparse_weight": sparse_weight}
    return run(job, arguments, threads, progress, **stopping(tol, max_iter))


def _checked_windows(window: ArrayLike, height: int, width: int) -> tuple[Array, dict[str, int]]:
    windows = np.asarray(real_array("window", window))
    if windows.shape[-1:] != (4,):
        raise ValueError(
            "window must be (top, left, height, width) on its last axis, "
            f"but has shape {windows.shape}"
        )
    listed = windows.reshape(-1, 4).astype(float)
    outside = ~((listed[:, :2] >= 0) & (listed[:, :2] + listed[:, 2:] <= (height, width))).all(1)
    if outside.any():
        raise ValueError(
            f"window (top, left, height, width) must lie within the {height}×{width} image, "
            f"but got {windows.reshape(-1, 4)[outside.argmax()].tolist()}"
        )
    STEPS.check("window", windows)
    sizes = sorted(set(map(tuple, listed[:, 2:].astype(int).tolist()))) or [(_SMALLEST_WINDOW,) * 2]
    if len(sizes) > 1 or min(sizes[0]) < _SMALLEST_WINDOW:
        raise ValueError(
            f"window must have one size in a call, at least {_SMALLEST_WINDOW} pixels each way, "
            f"but got the (height, width) {' and '.join(map(str, sizes[:2]))}"
        )
    return windows, {"h": sizes[0][0], "w": sizes[0][1], "three": 3}


def tilt(
    image: ArrayLike,
    window: ArrayLike,
    *,
    model: Literal["affine", "projective"] = "affine",
    max_iter: int = 100,
    threads: int | None = None,
    progress: bool | None = None,
) -> Rectification:
    """Straighten a regular texture: find the warp τ with image∘τ = L + E and least ‖L‖_* + λ‖E‖₁.

    `image` is (..., H, W), or (..., H, W, 3) in colour, and `window` is (..., 4): (top, left,
    height, width), with one size a call. `transform` maps (x, y, 1) of the rectified patch into the
    image. It keeps the window's centre, and its area there. Refinement at each resolution stops
    when a step moves the window's edge by less than 0.02 pixels, or after `max_iter` steps.
    See Zhang, Ganesh, Liang and Ma (2012).
    """
    parameters = 2 if choice("model", model, ("affine", "projective")) == "affine" else 4
    given, image = image, real_array("image", mask_as_nan(image))
    if image.ndim < 2:
        raise ValueError(
            f"image must have shape (..., H, W) or (..., H, W, 3), but has {image.shape}"
        )
    colour = _is_colour(image, 2)
    windows, sizes = _checked_windows(window, *image.shape[: image.ndim - colour][-2:])
    options = {"parameters": parameters, "max_steps": whole_number("max_iter", max_iter)}
    options |= stopping(None, MAX_ITER)
    arguments = {"image": with_labels(image, given), "window": with_labels(windows, window)}
    return run(_TILT[colour], arguments, threads, progress, **sizes, **options)
