"""Resampling of float64 images, in which NaN is a missing pixel.

A warp is (α, β, g, h). It turns the patch's x axis by α and its y axis by β, and tilts it in
perspective by (g, h). The window's centre stays put, and there the two axes keep equal lengths and
span unit area: no warp can lower the rank by shrinking, squashing or drifting.
"""

import math

import numpy as np
from numba import uintp

from ..compiler.jit import Array, inline, kernel
from ..simd import LANES, Vector, iota, load, maximum, minimum, store, where, zeros
from ..simd.views import shaped
from ..simd.workspace import stack

# Adding and subtracting this rounds scalars and vectors alike to the nearest integer.
_ROUNDER = 1.5 * 2.0**52


@kernel
def linear_part(warp: Array) -> tuple[float, float, float, float]:
    """The 2×2 matrix, row by row, that maps (x, y) at the window's centre."""
    alpha, beta = warp[0], warp[1]
    s = 1 / math.sqrt(math.cos(alpha - beta))
    return s * math.cos(alpha), -s * math.sin(beta), s * math.sin(alpha), s * math.cos(beta)


@inline
def _cell(x: Vector, size: int) -> tuple[Vector, Vector]:
    """The first of the two pixels around x, and x's distance from it; the border extends."""
    x = minimum(maximum(x, 0.0), size - 1.0)
    first = minimum((x - 0.5 + _ROUNDER) - _ROUNDER, size - 2.0)
    return first, x - first


@inline
def _gather(pixels: Array, places: Vector) -> Vector:
    values = stack(LANES, np.float64)
    store(places, values, 0)
    for k in range(LANES):
        values[k] = pixels[uintp(int(values[k]))]
    return load(places, values, 0)


@inline
def _blend(
    top_left: Vector, top_right: Vector, low_left: Vector, low_right: Vector, u: Vector, v: Vector
) -> tuple[Vector, Vector, Vector]:
    """The bilinear value, and its slopes along x and y."""
    top_slope, low_slope = top_right - top_left, low_right - low_left
    top, low = top_left + u * top_slope, low_left + u * low_slope
    return top + v * (low - top), top_slope + v * (low_slope - top_slope), low - top


@inline
def sample(
    image: Array, centre: Array, warp: Array, width: int, patch: Array, slopes: Array
) -> None:
    """The warped patch and its derivatives by the first len(slopes) parameters, in padded rows.

    The patch is NaN beyond `width` and beyond the image.
    """
    height, (a, b, c, d), zero = len(patch), linear_part(warp), zeros(patch)
    per_radius, stretch = 2 / max(height, width), 0.5 * math.tan(warp[0] - warp[1])
    g, h, (rows, columns) = warp[2] * per_radius, warp[3] * per_radius, image.shape
    pixels = shaped(image, (image.size,))
    for i in range(height):
        for j in range(0, width, LANES):
            x, y = iota(zero) + (j - 0.5 * (width - 1)), i - 0.5 * (height - 1)
            near = 1 / (1 + g * x + h * y)
            px, py = x * near, y * near
            dx, dy = a * px + b * py, c * px + d * py
            column, line = dx + centre[0], dy + centre[1]
            (left, u), (top, v) = _cell(column, columns), _cell(line, rows)
            place = top * columns + left
            value, along_x, along_y = _blend(
                _gather(pixels, place),
                _gather(pixels[1:], place),
                _gather(pixels[columns:], place),
                _gather(pixels[columns + 1 :], place),
                u,
                v,
            )
            beyond = maximum(
                abs(2 * column + 1 - columns) - columns, abs(2 * line + 1 - rows) - rows
            )
            store(where(maximum(beyond, 2 * x + 2 - width) <= 1, value, math.nan), patch, (i, j))
            outward = along_x * dx + along_y * dy
            if len(slopes):
                store(px * (a * along_y - c * along_x) + stretch * outward, slopes, (0, i, j))
                store(py * (b * along_y - d * along_x) - stretch * outward, slopes, (1, i, j))
            if len(slopes) > 2:
                store(-per_radius * outward * px, slopes, (2, i, j))
                store(-per_radius * outward * py, slopes, (3, i, j))


@kernel
def resample(image: Array, transform: Array, out: Array) -> None:
    """out[y, x, channel] = image[transform·(x, y, 1), channel], in either precision."""
    T = transform
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            near = 1 / (T[2, 0] * x + T[2, 1] * y + T[2, 2])
            column = near * (T[0, 0] * x + T[0, 1] * y + T[0, 2])
            line = near * (T[1, 0] * x + T[1, 1] * y + T[1, 2])
            (left, u), (top, v) = _cell(column, image.shape[1]), _cell(line, len(image))
            i, j = int(top), int(left)
            for k in range(out.shape[2]):
                corners = (
                    image[i, j, k],
                    image[i, j + 1, k],
                    image[i + 1, j, k],
                    image[i + 1, j + 1, k],
                )
                out[y, x, k] = _blend(*corners, u, v)[0]
