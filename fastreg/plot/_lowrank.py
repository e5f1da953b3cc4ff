"""Low-rank plus sparse decompositions, and windows before and after TILT."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.checks import whole_number
from .._inputs.containers import Array, mask_as_nan, real_array
from .._results.base import Result
from .._results.lowrank import Rectification, RobustPCA, Separation
from ._canvas import Figure, panels


def _one_instance(result: Any, *kinds: type[Result]) -> None:
    if not isinstance(result, kinds):
        expected = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"result must be a {expected}, but is a {type(result).__name__}")
    if np.ndim(result.status):
        raise ValueError(f"result must be one instance, but has batch shape {result.status.shape}")


def _show(axes: Any, title: str, pixels: Array, low: float, high: float, **style: Any) -> Any:
    """Draw grey or colour pixels with `low` as black and `high` as white."""
    axes.set(title=title, xticks=[], yticks=[])
    if pixels.ndim == 3 and pixels.shape[-1] >= 3:
        return axes.imshow(np.clip((pixels[..., :3] - low) / ((high - low) or 1), 0, 1), **style)
    style = {"cmap": "gray", "vmin": low, "vmax": high, **style}
    return axes.imshow(pixels[..., 0] if pixels.ndim == 3 else pixels, **style)


def _limits(pixels: Array) -> tuple[float, float]:
    return float(np.nanmin(pixels)), float(np.nanmax(pixels))


def decomposition(
    result: RobustPCA | Separation | Rectification, *, frame: int | None = None
) -> Figure:
    """The data beside its low-rank and sparse parts, for one instance.

    For a clip it shows one `frame` and its mask: by default the frame with the most foreground.
    """
    _one_instance(result, RobustPCA, Separation, Rectification)
    if isinstance(result, Separation):
        frame = int(result.mask.sum(axis=(1, 2)).argmax()) if frame is None else frame
        if whole_number("frame", frame, 0) >= len(result.mask):
            raise ValueError(f"frame must be below {len(result.mask)}, but got {frame}")
        low, sparse = result.background[frame], result.foreground[frame]
        titles = [f"Frame {frame}", "Background", "Foreground", "Mask"]
    elif frame is not None:
        raise ValueError(f"frame is {frame}, but only a Separation has frames")
    else:
        low, sparse = result.low_rank, result.sparse
        titles = ["Data", f"Low rank ({result.rank})", f"Sparse ({np.mean(sparse != 0):.0%})"]

    figure, (axes,) = panels(1, len(titles), (3.4, 3.0))
    is_table = isinstance(result, RobustPCA)
    style: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"} if is_table else {}
    # Gross errors would wash out a table's low-rank part, so that part sets the scale.
    limits = _limits(low if is_table else low + sparse)
    _show(axes[0], titles[0], low + sparse, *limits, **style)
    drawn = _show(axes[1], titles[1], low, *limits, **style)
    if is_table:
        figure.colorbar(drawn)
    signed = np.atleast_3d(sparse).mean(axis=-1)
    limit = float(np.abs(signed).max()) or 1.0
    drawn = _show(axes[2], titles[2], signed, -limit, limit, cmap="RdBu_r", **style)
    if is_table:
        figure.colorbar(drawn)
    if isinstance(result, Separation):
        _show(axes[3], titles[3], result.mask[frame], 0, 1)
    return figure


def rectification(image: ArrayLike, result: Rectification) -> Figure:
    """The image with the window and its warped outline, then the window before and after."""
    _one_instance(result, Rectification)
    image = real_array("image", mask_as_nan(image))
    if image.shape[2:] != result.rectified.shape[2:] or image.ndim < 2:
        raise ValueError(f"image must be the one that was rectified, but has shape {image.shape}")
    height, width = result.rectified.shape[:2]
    outline = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * [[width], [height]] - 0.5
    warped = result.transform @ np.vstack([outline, np.ones(5)])
    # The warp keeps the window's centre.
    middle = np.array([width - 1, height - 1, 2]) / 2
    centre = result.transform @ middle
    left, top, _ = np.rint(centre / centre[2] - middle).astype(int)
    window = image[top : top + height, left : left + width]

    figure, (axes,) = panels(1, 3, (3.6, 3.4))
    _show(axes[0], "Image", image, *_limits(image))
    axes[0].autoscale(False)
    axes[0].plot(outline[0] + left, outline[1] + top, color="C1", label="window")
    axes[0].plot(*(warped[:2] / warped[2]), color="C2", label="warped")
    axes[0].legend(loc="lower right")
    _show(axes[1], "Window", window, *_limits(image))
    _show(axes[2], "Rectified", result.rectified, *_limits(image))
    return figure
