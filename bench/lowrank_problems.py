"""Low-rank problems with known answers, for the benchmarks and the tests."""

import numpy as np
from scipy import sparse


def low_rank(shape, rank, rng):
    """ABᵀ with N(0, 1/n) entries."""
    *batch, m, n = shape
    return rng.standard_normal((*batch, m, rank)) @ rng.standard_normal((*batch, rank, n)) / n


def corrupted(shape, rank, share, seed=0):
    """(M, L), where M is L with a share of its cells off by ±1."""
    rng = np.random.default_rng(seed)
    L = low_rank(shape, rank, rng)
    return L + (rng.random(shape) < share) * rng.choice([-1.0, 1.0], shape), L


def noisy_and_corrupted(shape, rank, noise, outliers, missing=0.0, seed=0):
    """(M, L), where L has standard normal factors and a share of M is off by up to 10."""
    rng = np.random.default_rng(seed)
    L = low_rank(shape, rank, rng) * shape[-1]
    M = L + noise * rng.standard_normal(shape)
    M += (rng.random(shape) < outliers) * rng.uniform(-10, 10, shape)
    return np.where(rng.random(shape) < missing, np.nan, M), L


def sampled(shape, rank, cells, seed=0):
    """(M, L), where M is NaN but for so many cells of L."""
    rng = np.random.default_rng(seed)
    L = low_rank(shape, rank, rng) * shape[-1]
    return np.where(rng.permutation(L.size).reshape(shape) < cells, L, np.nan), L


def ratings(shape, rank, cells, noise, seed=0):
    """(M, left, right): a sparse M has about so many cells of left @ right.T, plus noise."""
    rng = np.random.default_rng(seed)
    left, right = (rng.standard_normal((size, rank)) for size in shape)
    M = sparse.csr_array((np.ones(cells), rng.integers(0, shape, (cells, 2), np.int32).T), shape)
    M = M.tocoo()
    M.data = noise * rng.standard_normal(M.nnz)
    for k in range(rank):
        M.data += left[M.row, k] * right[M.col, k]
    return M, left, right


def nuclear_norm(A):
    return np.linalg.svd(np.asarray(A, float), compute_uv=False).sum(axis=-1)


def pursuit_objective(M, L, weight=None):
    """The objective of robust PCA at (L, M − L)."""
    weight = weight or max(M.shape[-2:]) ** -0.5
    return nuclear_norm(L) + weight * np.nansum(np.abs(M - np.asarray(L, float)), axis=(-2, -1))


def checkerboard(size, square, rotation, skew, perspective=(0, 0), corruption=0.1, seed=0):
    """(image, axes): the columns of `axes` are the board's directions at the image's centre."""
    rng, angle = np.random.default_rng(seed), np.radians(rotation)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    axes = turn @ [[1, skew], [0, 1]]
    place = np.tensordot(np.linalg.inv(axes), np.indices((size, size))[::-1] - (size - 1) / 2, 1)
    place /= 1 - np.tensordot(perspective, place, 1)
    board = np.floor(place / square + rng.random((2, 1, 1))).sum(axis=0) % 2
    return np.where(rng.random(board.shape) < corruption, rng.random(board.shape), board), axes


def barred_grid(texture, period, rotation, bar_angle, share, seed=0):
    """(image, axes): a faint grid, with a bright bar over a share of its middle 100×100 pixels."""
    rng, turn, bar = np.random.default_rng(seed), np.radians(rotation), np.radians(bar_angle)
    axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    x, y = place = np.indices((200, 200))[::-1] - 99.5
    cells = np.tensordot(axes.T, place, 1) / period + rng.random((2, 1, 1))
    grid = np.floor(cells).sum(axis=0) % 2 if texture == "squares" else (cells % 1 < 0.2).any(0)
    inside = np.abs(y * np.cos(bar) - x * np.sin(bar)) < 42 * share
    return np.where(inside, 1, 0.2 + 0.1 * grid) + 0.005 * rng.standard_normal(x.shape), axes


def axis_error(transform, window, axes):
    """Degrees between the transform's axes at the window's centre and `axes`, in either order."""
    centre = transform @ [(window[3] - 1) / 2, (window[2] - 1) / 2, 1]
    local = transform[:2, :2] - np.outer(centre[:2] / centre[2], transform[2, :2])
    found, true = (np.degrees(np.arctan2(A[1], A[0])) for A in (local, axes))
    return min(np.abs((order - true + 90) % 180 - 90).max() for order in (found, found[::-1]))


def passing_square(frames, height, width, seed=0):
    """A noisy clip of a still scene in changing light, which a dark square crosses."""
    rng, side = np.random.default_rng(seed), max(min(height, width) // 5, 1)
    light = 1 + 0.1 * np.sin(np.arange(frames) / 4)[:, None, None]
    clip = rng.uniform(100, 200, (height, width)) * light
    for t, left in enumerate(np.linspace(0, width - side, frames).astype(int)):
        clip[t, side : 2 * side, left : left + side] = 20
    return clip + rng.standard_normal(clip.shape)
