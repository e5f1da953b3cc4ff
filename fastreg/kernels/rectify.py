"""The warp that makes a tall patch of one image low-rank plus sparse."""

import math

import numpy as np

from ._jit import Array, inline, kernel
from .arrays import dot, fill
from .chunks import interrupted
from .decompose import iterate, take_decomposition
from .eigenpairs import bisect, reduce_gram
from .splitting import State, add_multiple
from .warp import sample
from .workspace import arena, shaped, stack

#: A warp has settled when a step moves the window's edge by less than this many pixels.
SETTLED_PIXELS = 0.02
#: Splitting iterations for each linearisation.
INNER = 3
#: μ for a patch of unit norm starts low, which allows long steps, and then grows.
FIRST_MU, MU_GROWTH = 4.0, 1.12
#: In the search, singular values under this share of the norm count as noise, by their squares.
NOISE = 0.12
MOST_SKEW, MOST_PERSPECTIVE = math.radians(60), 0.6


@inline
def _standardise(patch: Array, slopes: Array, width: int) -> bool:
    """Give the known pixels mean 0 and norm 1, with slopes to match; False for a flat patch."""
    total = squares = 0.0
    count = 0
    for i in range(len(patch)):
        for j in range(width):
            if not math.isnan(patch[i, j]):
                total, squares, count = total + patch[i, j], squares + patch[i, j] ** 2, count + 1
    mean = total / count
    scale = 1 / math.sqrt(squares - mean * total)
    for i in range(len(patch)):
        for j in range(width):
            patch[i, j] = scale * (patch[i, j] - mean)
    for slope in slopes:
        offset = along = 0.0
        for i in range(len(patch)):
            for j in range(width):
                if not math.isnan(patch[i, j]):
                    offset, along = offset + slope[i, j], along + slope[i, j] * patch[i, j]
        for i in range(len(patch)):
            for j in range(width):
                value = scale * (slope[i, j] - offset / count - along * patch[i, j])
                slope[i, j] = 0.0 if math.isnan(value) else value
    return squares - mean * total > 1e-10 * squares


@inline
def _fade(i: int, size: int) -> float:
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
    no_slopes = shaped(cells.dual, (0, 0, 0))
    fill(cells.target, 0.0)
    for k in range(len(warps)):
        sample(image, centre, warps[k], patch[:, : shape[1]], no_slopes)
        out[k] = math.inf
        if _standardise(patch, no_slopes, shape[1]):
            for i in range(shape[0]):
                for j in range(shape[1]):
                    faded = patch[i, j] * _fade(i, shape[0]) * _fade(j, shape[1])
                    patch[i, j] = 0.0 if math.isnan(faded) else faded
            unit = reduce_gram(patch, spectrum) / dot(cells.target, cells.target)
            bisect(spectrum, 0.0, shape[1], 1e-5)
            out[k] = 0.0
            for value in spectrum.values[: shape[1]]:
                out[k] += math.sqrt(unit * value + NOISE**2) - NOISE


@inline
def _damped_solve(normal: Array, right: Array, step: Array) -> None:
    """Gauss–Seidel sweeps. The damping holds still an axis that the texture leaves free."""
    damping = 1e-3 * (normal[0, 0] + normal[1, 1]) + 1e-12
    fill(step, 0.0)
    for _ in range(30):
        for k in range(len(step)):
            residual = right[k] - dot(step, normal[k]) - damping * step[k]
            step[k] += residual / (normal[k, k] + damping)


@inline
def _move(warp: Array, step: Array, radius: float) -> float:
    """Take a step, as far as the linearisation and the limits allow; returns it in pixels."""
    alpha, beta, g, h = warp[0], warp[1], warp[2], warp[3]
    pixels = 0.0
    for value in step:
        pixels = max(pixels, radius * abs(value))
    for k in range(len(step)):
        warp[k] += step[k] * min(1.0, 1.5 / pixels)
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
    splitting method. `slopes` is zeroed scratch with rows padded to whole registers.
    """
    (height, width), q = shape, len(slopes)
    cells = take_decomposition(arena(work), height, width)
    patch, J = shaped(cells.low, slopes.shape[1:]), shaped(slopes, (q, len(cells.low)))
    small = shaped(stack(28, np.float64), (7, 4))
    normal, right, step, whole_step = small[:4], small[4, :q], small[5, :q], small[6, :q]
    for array in (cells.data, cells.low, cells.dual, cells.target):
        fill(array, 0.0)
    state.bound, state.mu, state.relaxation = 1 / math.sqrt(height), FIRST_MU, 1.0
    for _ in range(state.max_iter):
        sample(image, centre, warp, patch[:, :width], slopes)
        if not _standardise(patch, slopes, width) or interrupted(control):
            return True
        for i in range(len(cells.data)):
            change = cells.low[i] - cells.data[i]
            cells.target[i] += 0.0 if math.isnan(change) else change
            cells.data[i] = cells.low[i]
        for k in range(q):
            for j in range(k + 1):
                normal[k, j] = normal[j, k] = dot(J[k], J[j])
        fill(whole_step, 0.0)
        for _ in range(INNER):
            state.allowed = 1e-5 / state.mu
            iterate(state, cells)
            for k in range(q):
                right[k] = dot(J[k], cells.low) - dot(J[k], cells.target)
            _damped_solve(normal, right, step)
            for k in range(q):
                add_multiple(cells.data, step[k], J[k])
                add_multiple(cells.target, step[k], J[k])
                whole_step[k] += step[k]
        if _move(warp, whole_step, 0.5 * height) < SETTLED_PIXELS:
            return True
        add_multiple(cells.target, (1 / MU_GROWTH - 1) / state.mu, cells.dual)
        state.mu *= MU_GROWTH
    return False
