"""Smoothing and resampling of float64 images, in which NaN is a missing pixel.

A warp is (α, β, g, h). It turns the patch's x axis by α and its y axis by β, and tilts it in
perspective by (g, h). The window's centre stays put, and there the two axes keep equal lengths and
span unit area: no warp can lower the rank by shrinking, squashing or drifting.
"""

import math

from ._jit import Array, inline, kernel


@kernel
def smooth_columns(image: Array, weights: Array, stride: int, out: Array) -> None:
    """Filter down each column and keep every `stride`-th row, transposed into `out`."""
    reach = len(weights) // 2
    for i in range(out.shape[1]):
        centre = stride * i
        first, last = max(centre - reach, 0), min(centre + reach + 1, len(image))
        rows, taps = image[first:last], weights[first - centre + reach :]
        for j in range(len(out)):
            total = weight = 0.0
            for k in range(len(rows)):
                if not math.isnan(rows[k, j]):
                    total, weight = total + taps[k] * rows[k, j], weight + taps[k]
            out[j, i] = total / weight


@kernel
def linear_part(warp: Array) -> tuple[float, float, float, float]:
    """The 2×2 matrix, row by row, that maps (x, y) at the window's centre."""
    alpha, beta = warp[0], warp[1]
    s = 1 / math.sqrt(math.cos(alpha - beta))
    return s * math.cos(alpha), -s * math.sin(beta), s * math.sin(alpha), s * math.cos(beta)


@inline
def _interpolate(image: Array, x: float, y: float) -> tuple[float, float, float]:
    """The bilinear value and its slopes along x and y; beyond the border, the nearest edge's."""
    x, y = min(max(x, 0.0), image.shape[1] - 1.0), min(max(y, 0.0), len(image) - 1.0)
    i, j = max(min(int(y), len(image) - 2), 0), max(min(int(x), image.shape[1] - 2), 0)
    u, v = x - j, y - i
    top_slope, bottom_slope = image[i, j + 1] - image[i, j], image[i + 1, j + 1] - image[i + 1, j]
    top, bottom = image[i, j] + u * top_slope, image[i + 1, j] + u * bottom_slope
    return top + v * (bottom - top), top_slope + v * (bottom_slope - top_slope), bottom - top


@inline
def sample(image: Array, centre: Array, warp: Array, patch: Array, slopes: Array) -> None:
    """The warped patch, NaN beyond the image, and its derivatives by the first parameters."""
    (height, width), (a, b, c, d) = patch.shape, linear_part(warp)
    per_radius, stretch = 2 / max(height, width), 0.5 * math.tan(warp[0] - warp[1])
    g, h, centre_x, centre_y = warp[2] * per_radius, warp[3] * per_radius, centre[0], centre[1]
    for i in range(height):
        for j in range(width):
            x, y = j - 0.5 * (width - 1), i - 0.5 * (height - 1)
            near = 1 / (1 + g * x + h * y)
            x, y = x * near, y * near
            dx, dy = a * x + b * y, c * x + d * y
            column, line = centre_x + dx, centre_y + dy
            value, along_x, along_y = _interpolate(image, column, line)
            inside = -1 < column < image.shape[1] and -1 < line < len(image)
            patch[i, j] = value if inside else math.nan
            if len(slopes):
                outward = along_x * dx + along_y * dy
                slopes[0, i, j] = x * (a * along_y - c * along_x) + stretch * outward
                slopes[1, i, j] = y * (b * along_y - d * along_x) - stretch * outward
                if len(slopes) > 2:
                    slopes[2, i, j] = -outward * x * per_radius
                    slopes[3, i, j] = -outward * y * per_radius


@kernel
def resample(image: Array, transform: Array, out: Array) -> None:
    """out[y, x, channel] = image[transform·(x, y, 1), channel], in either precision."""
    T = transform
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            near = 1 / (T[2, 0] * x + T[2, 1] * y + T[2, 2])
            column = near * (T[0, 0] * x + T[0, 1] * y + T[0, 2])
            line = near * (T[1, 0] * x + T[1, 1] * y + T[1, 2])
            for channel in range(out.shape[2]):
                out[y, x, channel] = _interpolate(image[:, :, channel], column, line)[0]
