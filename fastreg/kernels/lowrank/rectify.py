"""The warp that makes a tall patch of one image low-rank plus sparse."""

import math

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import dot, fill
from ..linalg.eigenpairs import bisect, reduce_gram
from ..linalg.lapack import routine
from ..simd import LANES, Vector, iota, load, store, total, where, zeros
from ..simd.views import shaped
from ..simd.workspace import arena, stack
from .decompose import iterate, take_decomposition
from .splitting import State, add_multiple
from .warp import sample

#: A warp has settled when a step moves the window's edge by less than this many pixels.
SETTLED_PIXELS = 0.02
#: Splitting iterations for each linearisation.
INNER = 3
#: μ for a patch of unit norm starts low, which allows long steps, and then grows.
FIRST_MU, MU_GROWTH = 4.0, 1.12
#: In the search, singular values under this share of the norm count as noise, by their squares.
NOISE = 0.12
MOST_SKEW, MOST_PERSPECTIVE = math.radians(60), 0.6
#: Holds still an axis that the texture leaves free, as a share of the two axes' curvature.
DAMPING = 1e-3
#: The linearisation holds for steps of about this many pixels.
LONGEST_STEP = 1.5

_potrf, _potrs = routine("potrf"), routine("potrs")


@inline
def _standardise(patch: Array, slopes: Array) -> bool:
    """Give the known pixels mean 0 and norm 1, with slopes to match; False for a flat patch."""
    counts = sums = squares = zero = zeros(patch)
    for i in range(0, len(patch), LANES):
        p = load(zero, patch, i)
        counts, p = counts + where(p == p, 1.0, zero), where(p == p, p, zero)
        sums, squares = sums + p, squares + p * p
    mean = total(sums) / total(counts)
    variation = total(squares) - mean * total(sums)
    scale = 1 / math.sqrt(variation)
    for i in range(len(patch)):
        patch[i] = scale * (patch[i] - mean)
    for k in range(len(slopes)):
        sums = overlaps = zero
        for i in range(0, len(patch), LANES):
            p, slope = load(zero, patch, i), load(zero, slopes, (k, i))
            sums += where(p == p, slope, zero)
            overlaps += where(p == p, slope * p, zero)
        offset, along = total(sums) / total(counts), total(overlaps)
        for i in range(0, len(patch), LANES):
            p, slope = load(zero, patch, i), load(zero, slopes, (k, i))
            store(where(p == p, scale * (slope - offset - along * p), zero), slopes, (k, i))
    return variation > 1e-10 * total(squares)


@inline
def _fade(i: Vector, size: int) -> Vector:
    return (i + 0.5) * (size - i - 0.5)


@kernel
def nuclear_norms(
    image: Array, centre: Array, shape: tuple[int, int], warps: Array, out: Array, work: Array
) -> None:
    """A smoothed ‖P‖_* / ‖P‖_F for the centred patch P under each warp; inf where it is flat.

    P fades towards its edges, by a factor of rank one, so that what a warp moves in or out of the
    corners counts for little.
    """
    cells = take_decomposition(arena(work), shape[0], shape[1])
    patch, spectrum = cells.thresholding.matrix, cells.thresholding.spectrum
    zero = zeros(patch)
    for k in range(len(warps)):
        sample(image, centre, warps[k], shape[1], patch, shaped(cells.dual, (0, 0, 0)))
        out[k] = math.inf
        if _standardise(cells.target, shaped(cells.dual, (0, 0))):
            for i in range(shape[0]):
                for j in range(0, shape[1], LANES):
                    fade = _fade(i, shape[0]) * _fade(iota(zero) + j, shape[1])
                    p = load(zero, patch, (i, j))
                    store(where(p == p, fade * p, zero), patch, (i, j))
            unit = reduce_gram(patch, spectrum) / dot(cells.target, cells.target)
            bisect(spectrum, 0.0, shape[1], 1e-4)
            out[k] = 0.0
            for value in spectrum.values[: shape[1]]:
                out[k] += math.sqrt(unit * value + NOISE**2) - NOISE


@inline
def _move(warp: Array, step: Array, radius: float) -> float:
    """Take a step, as far as the linearisation and the limits allow; returns it in pixels."""
    alpha, beta, g, h = warp[0], warp[1], warp[2], warp[3]
    pixels = 0.0
    for value in step:
        pixels = max(pixels, radius * abs(value))
    for k in range(len(step)):
        warp[k] += step[k] * min(1.0, LONGEST_STEP / pixels)
    if abs(warp[0] - warp[1]) > MOST_SKEW:
        warp[0], warp[1] = alpha, beta
    if abs(warp[2]) + abs(warp[3]) > MOST_PERSPECTIVE:
        warp[2], warp[3] = g, h
    return radius * max(
        abs(warp[0] - alpha), abs(warp[1] - beta), abs(warp[2] - g), abs(warp[3] - h)
    )


@kernel
def refine(
    state: State,
    image: Array,
    centre: Array,
    shape: tuple[int, int],
    warp: Array,
    slopes: Array,
    work: Array,
    control: Array,
) -> bool:
    """Improve the first len(slopes) parameters of `warp`; returns whether they settled.

    Each round linearises the patch in the warp, and makes the warp's step a third block of the
    splitting method. `slopes` is scratch with rows padded to whole registers.
    """
    (height, width), q = shape, len(slopes)
    cells = take_decomposition(arena(work), height, width)
    patch, J = shaped(cells.low, slopes.shape[1:]), shaped(slopes, (q, len(cells.low)))
    normal, info = shaped(stack(16, np.float64), (q, q)), stack(1, np.int32)
    step, whole_step = stack(4, np.float64)[:q], stack(4, np.float64)[:q]
    for array in (cells.data, cells.low, cells.dual, cells.target):
        fill(array, 0.0)
    state.bound, state.mu, state.relaxation = 1 / math.sqrt(height), FIRST_MU, 1.0
    for _ in range(state.max_iter):
        sample(image, centre, warp, width, patch, slopes)
        if not _standardise(cells.low, J) or interrupted(control):
            return True
        for i in range(len(cells.data)):
            change = cells.low[i] - cells.data[i]
            cells.target[i] += 0.0 if math.isnan(change) else change
            cells.data[i] = cells.low[i]
        for k in range(q):
            for j in range(k + 1):
                normal[k, j] = dot(J[k], J[j])
        damping = DAMPING * (normal[0, 0] + normal[1, 1]) + 1e-12
        for k in range(q):
            normal[k, k] += damping
        _potrf((ord("U"), q, normal, q, info))
        if info[0]:
            return False
        fill(whole_step, 0.0)
        for _ in range(INNER):
            state.allowed = 1e-5 / state.mu
            iterate(state, cells)
            for k in range(q):
                step[k] = dot(J[k], cells.low) - dot(J[k], cells.target)
            _potrs((ord("U"), q, 1, normal, q, step, q, info))
            for k in range(q):
                add_multiple(cells.data, step[k], J[k])
                add_multiple(cells.target, step[k], J[k])
                whole_step[k] += step[k]
        if _move(warp, whole_step, 0.5 * height) < SETTLED_PIXELS:
            return True
        add_multiple(cells.target, (1 / MU_GROWTH - 1) / state.mu, cells.dual)
        state.mu *= MU_GROWTH
    return False
