"""Transform-invariant low-rank textures (TILT)."""

import math
from collections.abc import Callable

import numpy as np

from ..._batch import Chunk
from ..._inputs.containers import Array
from ...kernels.lowrank import rectify, splitting
from ...kernels.lowrank.decompose import decomposition_workspace
from ...kernels.lowrank.warp import linear_part, resample
from ...kernels.simd import LANES
from ...kernels.status import Status
from .edges import variation_by_direction, warped_variation
from .instances import Tick, instances
from .pyramid import MARGIN, Level, detail, judge, pyramid, to_grey
from .robust import split_matrices, split_of, standard_weight
from .survey import unit_of

#: How many of the search's local minima are refined.
CANDIDATES = 3
_ROTATION, _SKEW = np.radians(np.mgrid[-45:45:3.75, -30:31:6])
SEARCH_GRID = np.dstack([_ROTATION + _SKEW / 2, _ROTATION - _SKEW / 2, 0 * _SKEW, 0 * _SKEW])
# A rival warp must cut the total variation to this share.
_CLEARLY_LESS = 0.96
# A wrong warp adds about half as much to the total variation as to the nuclear norm.
_EDGE_WEIGHT = 2


def local_minima(scores: Array) -> Array:
    """Flat positions of the best cells that none of their eight neighbours beats."""
    from scipy.ndimage import minimum_filter

    minima = np.flatnonzero(scores == minimum_filter(scores, 3, mode="nearest"))
    return minima[np.argsort(scores.flat[minima], kind="stable")[:CANDIDATES]]


def mildness(warps: Array) -> Array:
    """A factor near 1 that breaks ties, as in stripes, in favour of the least distortion."""
    return 1 + 0.05 * (warps[..., 0] - warps[..., 1]) ** 2


def choose(
    levels: list[Level],
    candidates: Array,
    scores: Callable[[Level, Array], Array],
    refine: Callable[[Level, Array], object],
) -> tuple[Array, int]:
    """The best warp, and the level from which to refine it.

    Rank alone favours a grid's diagonals, and the direction of whatever blanks out a band. So the
    warp whose axes follow the most edges competes too.
    """
    referee, grid = judge(levels), SEARCH_GRID.reshape(-1, 4)
    warp = candidates[np.argmin(scores(referee, candidates))]
    variation = variation_by_direction(referee.pixels())
    rival = grid[np.argmin(warped_variation(variation, grid) * mildness(grid))].copy()
    if warped_variation(variation, rival) > _CLEARLY_LESS * warped_variation(variation, warp):
        return warp, 0
    refine(referee, rival)
    both = np.array([warp, rival])
    merits = scores(referee, both) * warped_variation(variation, both) ** _EDGE_WEIGHT
    return (rival, len(levels[:3]) - 1) if merits[1] < merits[0] else (warp, 0)


def _find_warp(levels: list[Level], c: Chunk, tick: Tick) -> tuple[Array, bool]:
    work = decomposition_workspace(*levels[-1].shape)
    state = splitting.new_state(levels[-1].shape, 0.0, c.max_steps)

    def scores(level: Level, warps: Array) -> Array:
        norms = np.empty(len(warps))
        rectify.nuclear_norms(*level, warps, norms, work)
        tick(0.0)
        return norms * mildness(warps)

    def refine(level: Level, warp: Array, parameters: int = 2) -> bool:
        slopes = np.empty((parameters, level.shape[0], -(-level.shape[1] // LANES) * LANES))
        return rectify.refine(state, *level, warp, slopes, work, c.control)

    found = scores(levels[0], SEARCH_GRID.reshape(-1, 4)).reshape(SEARCH_GRID.shape[:2])
    candidates = SEARCH_GRID.reshape(-1, 4)[local_minima(found)]
    for warp in candidates:
        refine(levels[0], warp)
    warp, first = choose(levels, candidates, scores, refine)
    return warp, [refine(level, warp, c.parameters) for level in levels[first:]][-1]


def homography(warp: Array, centre: Array, height: int, width: int) -> Array:
    """The map from (x, y, 1) in the patch to the image."""
    (a, b, c, d), (g, h) = linear_part(warp), warp[2:] * 2 / max(height, width)
    to_middle = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, 1]])
    to_image = np.array([[1, 0, centre[0]], [0, 1, centre[1]], [0, 0, 1]])
    T = to_image @ np.array([[a, b, 0], [c, d, 0], [g, h, 1]]) @ to_middle
    return T / T[2, 2]


def _transform(image: Array, corner: Array, c: Chunk, tick: Tick) -> tuple[Array, Status]:
    size = np.array([c.h, c.w])
    margin = int(MARGIN * size.max())
    first, last = np.maximum(corner - margin, 0), corner + size + margin
    near = image[first[0] : last[0], first[1] : last[1]]
    if (unit := unit_of(near)) == math.inf:
        return np.full((3, 3), math.nan), Status.NOT_FINITE
    grey, middle = to_grey(np.divide(near, unit, dtype=float)), corner + (size - 1) / 2
    grey = detail(grey, (*(corner - first), c.h, c.w))
    # The kernels take tall patches, and transposing a warp mirrors its angles.
    if wide := c.w > c.h:
        levels = pyramid(np.ascontiguousarray(grey.T), middle - first, (c.w, c.h))
    else:
        levels = pyramid(grey, (middle - first)[::-1].copy(), (c.h, c.w))
    warp, settled = _find_warp(levels, c, tick) if levels else (np.zeros(4), True)
    if wide:
        alpha, beta, g, h = warp
        warp = np.array([-beta, -alpha, h, g])
    status = Status.CONVERGED if settled else Status.MAX_ITER
    return homography(warp, middle[::-1], c.h, c.w), status


def solve(c: Chunk) -> None:
    status = np.empty(c.count, np.int8)
    for i, tick, (image, corner) in instances(c, c.image, c.window):
        image, patch = np.atleast_3d(image), np.atleast_3d(c.rectified[i])
        c.transform[i], status[i] = _transform(image, corner[:2], c, tick)
        if status[i] == Status.NOT_FINITE:
            patch.fill(math.nan)
        else:
            resample(image, c.transform[i], patch)
    patches, split = c.rectified.reshape(c.count, c.h, -1), split_of(c)
    # Interpolation blurs the patch, so its split deserves no more care than a large matrix's.
    split_matrices(
        c, patches, standard_weight(*patches.shape[1:]), split, splitting.ROUGHLY_SETTLED
    )
    np.maximum(c.status, status, out=c.status)
