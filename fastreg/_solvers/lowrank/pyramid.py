"""Preparing an image for TILT: grey detail, at several resolutions."""

from typing import NamedTuple

import numpy as np

from ..._inputs.containers import Array
from .edges import sharp_part

#: The pyramid ends before a side falls under this, or a halving keeps less contrast than this.
COARSEST_SIDE, LEAST_CONTRAST = 24, 0.7
#: A warp may take a window's corners this share of its size further out.
MARGIN = 0.6
# The widths of the Gaussian filters for the finest level, and before each halving.
_FINEST_SIGMA, _HALVING_SIGMA = 0.85, 1.05
# A texture shows in most of so many blocks a side. An intruder's edges are so many times stronger.
_BLOCKS, _INTRUSIVE = 8, 2.0


class Level(NamedTuple):
    """The window at one resolution; `centre` is (x, y)."""

    image: Array
    centre: Array
    shape: tuple[int, int]

    def pixels(self) -> Array:
        left, top = np.maximum(np.rint(self.centre - np.array(self.shape[::-1]) / 2), 0).astype(int)
        return self.image[top : top + self.shape[0], left : left + self.shape[1]]

    def contrast(self) -> float:
        pixels = self.pixels()
        known = pixels[~np.isnan(pixels)]
        return float(known.std()) if known.size else 0.0


def _smooth(image: Array, sigma: float) -> Array:
    """A missing pixel takes no part, and is filled in if it has neighbours."""
    from scipy.ndimage import gaussian_filter

    if not (missing := np.isnan(image)).any():
        return gaussian_filter(image, sigma, truncate=1.5)
    with np.errstate(invalid="ignore"):
        return _smooth(np.nan_to_num(image), sigma) / _smooth(1.0 - missing, sigma)


def pyramid(image: Array, centre: Array, shape: tuple[int, int]) -> list[Level]:
    """Coarse to fine; empty for a flat window. `image` is at most 1 in size."""
    levels = [Level(_smooth(image, _FINEST_SIGMA), centre, shape)]
    if levels[0].contrast() < 1e-13:
        return []
    while levels[0].shape[1] >= 2 * COARSEST_SIDE:
        image, centre, (height, width) = levels[0]
        halved = _smooth(image, _HALVING_SIGMA)[::2, ::2].copy()
        coarser = Level(halved, centre / 2, (height // 2, width // 2))
        if coarser.contrast() < LEAST_CONTRAST * levels[0].contrast():
            break
        levels.insert(0, coarser)
    return with_middles(levels)


def with_middles(levels: list[Level]) -> list[Level]:
    """A texture too fine to shrink repeats so often that the window's middle will do at first."""
    while (longest := levels[0].shape[0]) > 2 * COARSEST_SIDE:
        side = max(longest // 2, 4 * COARSEST_SIDE // 3)
        levels.insert(0, levels[0]._replace(shape=(side, min(side, levels[0].shape[1]))))
    return levels


def to_grey(pixels: Array) -> Array:
    """Centred, along the colour axis of greatest contrast."""
    known = pixels[~np.isnan(pixels).any(axis=-1)] if np.isnan(pixels).any() else pixels
    known = known.reshape(-1, pixels.shape[-1])
    mean = known.mean(axis=0, dtype=float) if len(known) else 0.0
    if pixels.shape[-1] == 1:
        return pixels[..., 0] - mean
    return (pixels - mean) @ np.linalg.eigh((known - mean).T @ (known - mean))[1][:, -1]


def _without_intruders(grey: Array, inside: tuple[slice, slice]) -> Array:
    """Level whatever has far stronger edges than most of the window has, such as a bright bar."""
    window = grey[inside]
    steps = np.fmax(np.abs(np.diff(window, axis=0))[:, 1:], np.abs(np.diff(window, axis=1))[1:])
    for axis, length in enumerate(steps.shape):
        steps = np.fmax.reduceat(steps, np.arange(_BLOCKS) * length // _BLOCKS, axis)
    strongest = np.sort(np.nan_to_num(steps), None)
    usual = strongest[len(strongest) // 2]
    return grey - sharp_part(grey, usual) if 0 < _INTRUSIVE * usual < strongest[-1] else grey


def detail(grey: Array, window: tuple[int, ...]) -> Array:
    """Without what would outweigh the window's texture: intruders, shading, and areas like sky."""
    from scipy.ndimage import uniform_filter

    top, left, height, width = window
    inside = np.s_[top : top + height, left : left + width]
    grey = _without_intruders(grey, inside)
    low, high = np.fmin.reduce(grey[inside], None), np.fmax.reduce(grey[inside], None)
    grey = np.clip(grey, low, high) - (low + high) / 2
    return grey - uniform_filter(np.where(np.isnan(grey), 0, grey), max(min(height, width) // 6, 9))


def judge(levels: list[Level]) -> Level:
    """Where to compare warps: too fine for aliasing, and away from edges that a warp may cross."""
    image, centre, (height, width) = level = levels[:3][-1]
    if min(*centre, *(image.shape[::-1] - centre)) > MARGIN * width:
        return level
    return Level(image, centre, (height * 3 // 4, width * 3 // 4))
