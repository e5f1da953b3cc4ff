"""Where a clip of shape (t, h, w, channels) shows objects."""

import numpy as np

from ..._inputs.containers import Array
from .edges import sharp_part
from .survey import unit_of

# Statistics over time use about this many frames.
_SAMPLE_FRAMES = 48
# Evidence is averaged over a square, whose radius is this share of the frame's shorter side.
_RADIUS = 1 / 50
# Evidence is a change over its threshold. The cap keeps a vivid object from swelling.
_MOST_EVIDENCE = 2.4
# A median absolute deviation times this is a Gaussian's standard deviation.
_MAD_TO_DEVIATION = 1.48
# The threshold lies so many deviations above a pixel's usual change, and above rounding.
_DEVIATIONS, _ROUNDING = 3, 1e-5
# A deviation is at least this share of the clip's mean change, and more in a square under 5 wide.
_LEAST_DEVIATION = 0.5
_FRAMES_AT_ONCE = 16

# Lingering objects are sought in frames thinned to about this shorter side.
_COARSE_SIDE = 40
# Added to each brightness, as a share of white, so that noise in the dark is no contrast.
_GLARE = 0.1
# The share of the values at each end that may be faulty pixels, and the least brightness.
_FAULTY, _DARKEST = 1e-3, 1e-3
# In log brightness: the least step between neighbours that is an outline, and the least object.
_OUTLINE, _VIVID = 0.15, 0.2
# Cells with signs P stay in S only while ‖weight·P‖₂² < 1, and leave ghosts somewhat sooner.
_GHOSTLY = 2 / 3


def _sample(frames: Array) -> Array:
    return frames[:: max(len(frames) // _SAMPLE_FRAMES, 1)]


def _marked(evidence: Array, side: int) -> Array:
    """Where the evidence in a square averages over 1, with small holes closed."""
    from scipy import ndimage

    found = ndimage.uniform_filter(np.minimum(evidence, _MOST_EVIDENCE), (1, side, side)) > 1
    return ~_dilated(~_dilated(found, side // 2), side // 2)


def _dilated(mask: Array, radius: int) -> Array:
    """By a square, in place, at six times the speed of SciPy's morphology."""
    for axis in (1, 2):
        lines = mask.swapaxes(0, axis)
        for _ in range(radius):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return mask


def foreground_mask(frames: Array, foreground: Array, out: Array) -> None:
    """Mark where differences stand out from what each pixel usually shows."""
    from scipy import ndimage

    def size(change: Array) -> Array:
        return np.nan_to_num(np.abs(change / unit).mean(axis=-1, dtype=np.float32), copy=False)

    side = 2 * max(round(min(out.shape[1:]) * _RADIUS), 1) + 1
    unit = unit_of(frames)
    sizes = size(_sample(foreground))
    sizes[np.isnan(_sample(frames)).any(axis=-1)] = sizes.mean()  # a missing cell is not a calm one
    local = ndimage.uniform_filter(sizes, (1, side, side))
    usual = _median(local)
    spread = _MAD_TO_DEVIATION * _median(np.abs(local - usual))
    least = _LEAST_DEVIATION * max(1, 5 / side) * local.mean()
    threshold = usual + _DEVIATIONS * np.maximum(spread, least) + _ROUNDING
    for first in range(0, len(out), _FRAMES_AT_ONCE):
        run = slice(first, first + _FRAMES_AT_ONCE)
        out[run] = _marked(size(foreground[run]) / threshold, side)


def _median(frames: Array) -> Array:
    """Over time. NumPy sorts short lines several times faster than it selects from them."""
    return np.sort(frames, axis=0)[len(frames) // 2]


def _mode(frames: Array) -> Array:
    """The middle of the densest quarter of each frame's values, which an object hardly moves."""
    values = np.sort(frames.reshape(len(frames), -1))
    quarter = values.shape[1] // 4
    first = np.argmin(values[:, quarter:] - values[:, : values.shape[1] - quarter], axis=1)
    return values[np.arange(len(values)), first + quarter // 2].reshape(-1, 1, 1, 1)


def _brightness(frames: Array) -> Array:
    """(t, channels, h, w), above 0 and up to 1. A pedestal beyond the values' range is no light."""
    if (missing := np.isnan(frames)).any():  # they take their pixel's median; NaN sorts last
        middle = (~missing).sum(axis=0, keepdims=True) // 2
        frames = np.where(missing, np.take_along_axis(np.sort(frames, axis=0), middle, 0), frames)
    frames = np.nan_to_num(np.moveaxis(frames, -1, 1), posinf=0, neginf=0)
    low, high = np.quantile(_sample(frames), [_FAULTY, 1 - _FAULTY]).tolist()
    black = min(low, max(low - (high - low), 0))
    shares = (frames.clip(low, high) - black) / (high - black or 1)
    return np.add(shares, _DARKEST, dtype=np.float32, order="C")


def _contrast(frames: Array) -> Array:
    """The log ratio of each frame to the median scene, less what lighting explains.

    Light scales a whole frame, or varies smoothly across it, whereas an object has an outline.
    """

    def gains(frames: Array, scene: Array) -> Array:
        bright = scene >= np.median(scene)
        return np.exp(_mode(np.log(frames[:, bright] / scene[bright])))

    sample = _sample(frames)
    light = gains(sample, _median(sample))
    lit = light.ravel() > 0.5 * np.median(light)
    scene = _median(sample[lit] / light[lit])
    ratios = np.log((frames + _GLARE) / (gains(frames, scene) * scene + _GLARE))
    outlined = sharp_part(ratios, _OUTLINE)
    return (outlined - _mode(outlined)).clip(np.minimum(ratios, 0), np.maximum(ratios, 0))


def lingering_objects(frames: Array, weight: float) -> Array:
    """A (t, h, w) mask of the objects that robust PCA at this weight would call background."""
    from scipy import ndimage, sparse

    t, h, w, channels = frames.shape
    step = max(min(h, w) // _COARSE_SIDE, 1)
    # What lingers survives an average over time, and flicker does not.
    contrast = ndimage.uniform_filter1d(_contrast(_brightness(frames[:, ::step, ::step])), 3, 0)
    sizes = np.abs(contrast).mean(axis=1)
    usual = _median(ndimage.uniform_filter(_sample(sizes), (1, 3, 3)))
    found = _marked(sizes / np.maximum(2 * usual, _VIVID), 3)
    if weight**2 * step**2 * channels * np.count_nonzero(found) <= _GHOSTLY:  # ‖P‖₂ ≤ ‖P‖_F
        return np.zeros((t, h, w), bool)

    # Each connected region of one frame, as a vector v of signs, bounds ‖P‖₂ by ‖Pv‖/‖v‖.
    regions, count = ndimage.label(found, np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)]))
    P = (np.sign(contrast.sum(axis=1)) * found).reshape(t, -1)
    cells = np.nonzero(P)
    owners = regions.reshape(t, -1)[cells]
    V = sparse.coo_array((P[cells], (owners, cells[1])), (count + 1, P.shape[1]))
    areas = np.bincount(owners, minlength=count + 1).clip(1)
    squares = np.square(V @ _sample(P).T).reshape(count + 1, -1).mean(axis=1) * t / areas
    if not (ghostly := weight**2 * step**2 * channels * squares > _GHOSTLY).any():
        return np.zeros((t, h, w), bool)
    hidden = _dilated(ghostly[regions], 1).repeat(step, 1).repeat(step, 2)[:, :h, :w]
    gone = hidden | np.isnan(frames).any(axis=-1)  # every pixel and every frame must keep some cell
    return hidden & ~gone.all(axis=0) & ~gone.all(axis=(1, 2), keepdims=True)
