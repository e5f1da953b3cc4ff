"""Nuclear-norm baselines in NumPy and SciPy, vectorised over the batch."""

import numpy as np
from scipy import ndimage

from fastreg._solvers.lowrank import pyramid, texture
from fastreg.kernels.lowrank import rectify


def svt_by_svd(A, threshold):
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    return (U * np.maximum(s - threshold, 0)[..., None, :]) @ Vt


def svt_by_gram(A, threshold):
    """The cheapest form, which does not guard its accuracy."""
    if A.shape[-2] < A.shape[-1]:
        return svt_by_gram(A.mT, threshold).mT
    squares, V = np.linalg.eigh(A.mT @ A)
    weights = 1 - threshold / np.sqrt(np.maximum(squares, threshold * threshold))
    return A @ ((V * weights[..., None, :]) @ V.mT)


def robust_pca(M, svt=svt_by_gram):
    """The inexact augmented Lagrangian of Lin, Chen and Ma; finished instances drop out."""
    weight, low_rank = max(M.shape[1:]) ** -0.5, np.empty_like(M)
    threshold = np.linalg.norm(M, 2, axis=(1, 2))[:, None] / 1.25
    tol = max(1e-7, 8 * np.finfo(M.dtype).eps)
    goal, active = tol**2 * np.einsum("kij,kij->k", M, M), np.arange(len(M))
    target, dual = M, np.zeros_like(M)
    while len(active):
        L = svt(target, threshold)
        pull = M - L
        pull += dual
        bound = weight * threshold[..., None]
        clipped = np.clip(pull, -bound, bound)
        residual = clipped - dual
        dual, threshold = clipped / 1.5, threshold / 1.5
        target = L + residual
        target += dual
        done = np.einsum("kij,kij->k", residual, residual) <= goal
        if done.any():
            low_rank[active[done]] = L[done]
            M, target, dual, threshold, goal, active = (
                x[~done] for x in (M, target, dual, threshold, goal, active)
            )
    return low_rank


def soft_impute(M, penalty, tol):
    """Mazumder, Hastie and Tibshirani's iteration, with momentum."""
    seen = ~np.isnan(M)
    Z = point = np.where(seen, M, 0)
    for k in range(2000):
        new = svt_by_gram(np.where(seen, M, point), penalty)
        if np.linalg.norm(new - point) <= tol * np.linalg.norm(new):
            break
        Z, point = new, new + k / (k + 3) * (new - Z)
    return new


def _coordinates(warps, shape):
    """Each pixel's place in the patch, in perspective, and the warps' linear parts."""
    alpha, beta, g, h = warps.T[..., None, None]
    y, x = (np.arange(n) - (n - 1) / 2 for n in shape)
    near = 1 / (1 + (g * x + h * y[:, None]) * 2 / max(shape)) if warps[..., 2:].any() else 1
    s = np.cos(alpha - beta) ** -0.5
    linear = s * np.cos(alpha), -s * np.sin(beta), s * np.sin(alpha), s * np.cos(beta)
    return x * near, y[:, None] * near, linear


def _sample(image, centre, dx, dy):
    return ndimage.map_coordinates(image, [dy + centre[1], dx + centre[0]], order=1, mode="nearest")


def _scores(level, warps):
    x, y, (a, b, c, d) = _coordinates(warps, level.shape)
    P = _sample(level.image, level.centre, a * x + b * y, c * x + d * y)
    P -= P.mean(axis=(1, 2), keepdims=True)
    P *= np.outer(*((np.arange(n) + 0.5) * (n - np.arange(n) - 0.5) for n in level.shape))
    squares = np.linalg.eigvalsh(P.mT @ P)
    shares = squares / squares.sum(axis=1, keepdims=True)
    return (np.sqrt(shares + rectify.NOISE**2) - rectify.NOISE).sum(axis=1) * texture.mildness(
        warps
    )


def _refine(level, gradients, warp, q):
    height, mu = max(level.shape), rectify.FIRST_MU
    data = dual = target = 0
    for _ in range(100):
        x, y, (a, b, c, d) = _coordinates(warp, level.shape)
        dx, dy = a * x + b * y, c * x + d * y
        D, gy, gx = (_sample(image, level.centre, dx, dy) for image in (level.image, *gradients))
        outward, stretch = gx * dx + gy * dy, np.tan(warp[0] - warp[1]) / 2
        J = [x * (a * gy - c * gx) + stretch * outward, y * (b * gy - d * gx) - stretch * outward]
        J += [-outward * z * 2 / height for z in (x, y)[: q - 2]]
        J, D = np.reshape(J, (q, -1)), D.ravel() - D.mean()
        size = np.linalg.norm(D)
        D /= size
        J = (J - J.mean(axis=1, keepdims=True) - np.outer(J @ D, D)) / size
        normal, step = J @ J.T, np.zeros(q)
        solve = np.linalg.inv(normal + 1e-3 * np.trace(normal[:2, :2]) * np.eye(q))
        target, data = target + D - data, D
        for _ in range(rectify.INNER):
            L = svt_by_gram(target.reshape(level.shape), 1 / mu).ravel()
            new = np.clip(mu * (data - L) + dual, -(height**-0.5), height**-0.5)
            beyond, dual = (2 * new - dual) / mu, new
            change = -solve @ (J @ beyond)
            shift = change @ J
            step, data, target = step + change, data + shift, L + beyond + shift
        pixels = np.abs(step).max() * height / 2
        warp[:q] += step * min(1, 1.5 / pixels)
        if pixels < rectify.SETTLED_PIXELS:
            break
        target += (1 / rectify.MU_GROWTH - 1) / mu * dual
        mu *= rectify.MU_GROWTH


def _pyramid(image, centre, shape):
    levels = [pyramid.Level(ndimage.gaussian_filter(image, 0.7, radius=1), centre, shape)]
    while min(levels[0].shape) >= 2 * pyramid.COARSEST_SIDE:
        image, centre, (height, width) = levels[0]
        halved = ndimage.gaussian_filter(image, 1, radius=2)[::2, ::2].copy()
        coarser = pyramid.Level(halved, centre / 2, (height // 2, width // 2))
        if coarser.contrast() < pyramid.LEAST_CONTRAST * levels[0].contrast():
            break
        levels.insert(0, coarser)
    return pyramid.with_middles(levels)


def tilt(image, window, parameters=2):
    """fastreg's TILT for a tall grey window well inside the image: (transform, low-rank part)."""
    top, left, *shape = window
    centre = np.array([left + (shape[1] - 1) / 2, top + (shape[0] - 1) / 2])
    levels = _pyramid(pyramid.detail(image, window), centre, tuple(shape))
    gradients = [np.gradient(level.image) for level in levels]
    grid = texture.SEARCH_GRID
    found = _scores(levels[0], grid.reshape(-1, 4)).reshape(grid.shape[:2])
    candidates = grid.reshape(-1, 4)[texture.local_minima(found)]
    for warp in candidates:
        _refine(levels[0], gradients[0], warp, 2)
    warp = candidates[np.argmin(_scores(pyramid.judge(levels), candidates))]
    for level, slopes in zip(levels, gradients, strict=True):
        _refine(level, slopes, warp, parameters)
    x, y, (a, b, c, d) = _coordinates(warp, shape)
    patch = _sample(image, centre, a * x + b * y, c * x + d * y)
    return texture.homography(warp, centre, *shape), robust_pca(patch[None])[0]
