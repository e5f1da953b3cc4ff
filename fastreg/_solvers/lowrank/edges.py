"""What the edges in a picture say: where objects are, and which way a texture runs."""

import numpy as np

from ..._inputs.containers import Array

_DIRECTIONS = np.radians(np.arange(180))
_PROJECTIONS = np.abs(np.cos(_DIRECTIONS[:, None] - _DIRECTIONS))


def sharp_part(images: Array, level: float) -> Array:
    """The (..., h, w) images of mean 0 that keep only the steps above `level` (Horn 1974)."""
    from scipy.fft import dctn, idctn

    divergence = np.zeros_like(images)
    for lines, sums in (images, divergence), (images.mT, divergence.mT):
        steps = np.diff(lines)
        steps = np.where(np.abs(steps) > level, steps, 0)
        sums[..., 1:] += steps
        sums[..., :-1] -= steps
    # Cosines are the eigenvectors of the Laplacian, so they solve Poisson's equation.
    down, across = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in images.shape[-2:])
    eigenvalues = np.add.outer(down, across, dtype=images.dtype)
    eigenvalues[0, 0] = np.inf
    return idctn(dctn(divergence, axes=(-2, -1)) / eigenvalues, axes=(-2, -1))


def variation_by_direction(image: Array) -> Array:
    """The total variation along each whole degree. It is least along the edges."""
    image = np.asarray(image, np.float32)
    falling, rising = image[1:, 1:] - image[:-1, :-1], image[:-1, 1:] - image[1:, :-1]
    known = ~np.isnan(falling + rising)
    dx, dy = (falling + rising)[known], (falling - rising)[known]
    degrees = np.rint(np.degrees(np.arctan2(dy, dx))).astype(int) % 180
    return _PROJECTIONS @ np.bincount(degrees, np.sqrt(dx * dx + dy * dy), 180)


def warped_variation(by_direction: Array, warps: Array) -> Array:
    """The total variation along the two axes of each warp, scaled so that skew gains nothing."""
    alpha, beta = warps[..., 0], warps[..., 1]
    axes = np.degrees([alpha, beta + np.pi / 2]).round().astype(int) % 180
    return by_direction[axes].sum(axis=0) / np.cos(alpha - beta)
