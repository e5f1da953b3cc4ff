"""Nuclear-norm baselines in NumPy and SciPy, vectorised over the batch."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import aslinearoperator, svds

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


class PartialSVD:
    """Thresholding by one step of subspace iteration from the last call's vectors."""

    def __init__(self):
        self.basis, self.rng = None, np.random.default_rng(0)

    def factors(self, A, threshold):
        V = self.rng.standard_normal((A.shape[1], 10)) if self.basis is None else self.basis
        while True:
            Q = np.linalg.qr(A @ V).Q
            V, s, Wt = np.linalg.svd(A.T @ Q, full_matrices=False)
            rank = np.count_nonzero(s > threshold)
            if rank + 3 <= len(s) or len(s) == min(A.shape):
                self.basis = V[:, : rank + 10]
                return Q @ (Wt[:rank].T * (s[:rank] - threshold)), V[:, :rank]
            V = np.hstack([V, self.rng.standard_normal((len(V), len(s) // 2 + 5))])

    def __call__(self, stack_of_one, threshold):
        left, right = self.factors(stack_of_one[0], threshold.item())
        return (left @ right.T)[None]


def exact_completion(M, tol):
    """Cai, Candès and Shen's iteration, on sparse matrices, with their threshold and step."""
    rows, columns = np.nonzero(~np.isnan(M))
    data, svd = M[rows, columns], PartialSVD()
    threshold, step = 5 * M.size**0.5, 1.2 * M.size / len(data)
    Y = sparse.csr_array((data, (rows, columns)), M.shape)
    Y *= threshold / svds(Y, 1, return_singular_vectors=False)[0]
    for _ in range(1000):
        left, right = svd.factors(Y, threshold)
        Z = left @ right.T
        residual = data - Z[rows, columns]
        if np.linalg.norm(residual) <= tol * np.linalg.norm(data):
            break
        Y.data += step * residual
    return Z


def _soft_impute_path(M, penalties):
    """Factors for each penalty in turn, by steps on a sparse plus a low-rank matrix."""
    R, cells, svd = M.copy(), M.tocoo(), PartialSVD()
    left, right = np.zeros((M.shape[0], 0)), np.zeros((M.shape[1], 0))
    for penalty in penalties:
        for _ in range(300):
            target = aslinearoperator(R) + aslinearoperator(left) @ aslinearoperator(right.T)
            left, right = svd.factors(target, penalty)
            before, R.data = R.data, M.data - np.vecdot(left[cells.row], right[cells.col])
            if np.linalg.norm(R.data - before) <= 1e-3 * np.linalg.norm(R.data):
                break
        yield left, right


def cv_soft_impute(M):
    """A function of (rows, columns): shrunk effects, plus soft-impute at a held-out penalty."""
    rows, columns, mean = M.row, M.col, M.data.mean()
    a, b = np.zeros(M.shape[0]), np.zeros(M.shape[1])
    for _ in range(5):
        for effect, own in (b, columns), (a, rows):
            effect.fill(0)
            sums = np.bincount(own, M.data - mean - a[rows] - b[columns], len(effect))
            effect[:] = sums / (np.bincount(own, minlength=len(effect)) + 5)
    rest = M.data - mean - a[rows] - b[columns]
    held = np.random.default_rng(0).random(M.nnz) < 0.1
    kept = sparse.csr_array((rest[~held], (rows[~held], columns[~held])), M.shape)
    grid, errors = svds(kept, 1, return_singular_vectors=False) / 2 ** np.arange(1, 12), []
    for left, right in _soft_impute_path(kept, grid):
        errors.append(
            np.linalg.norm(np.vecdot(left[rows[held]], right[columns[held]]) - rest[held])
        )
        if errors[-1] > min(errors):
            break
    whole = sparse.csr_array((rest, (rows, columns)), M.shape)
    *_, (left, right) = _soft_impute_path(whole, grid[: np.argmin(errors) + 1] / 0.9)
    return lambda i, j: mean + a[i] + b[j] + np.vecdot(left[i], right[j])


def _spectral_norms(M):
    """Roughly, by power iteration."""
    v = M[:, :, :1] + M.sum(axis=2, keepdims=True)
    for _ in range(3):
        v = M @ (M.mT @ (v / np.linalg.norm(v, axis=1, keepdims=True)))
    return np.linalg.norm(v, axis=1) ** 0.5


def robust_pca(M, svt=svt_by_gram):
    """The inexact augmented Lagrangian of Lin, Chen and Ma; finished instances drop out."""
    weight, low_rank = max(M.shape[1:]) ** -0.5, np.empty_like(M)
    threshold = _spectral_norms(M) / 1.25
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


def stable_pca(M, noise):
    """Proximal gradient steps with momentum on Huber's loss, as the penalty falls to its value."""
    weight, goal = max(M.shape[1:]) ** -0.5, 1.5 * noise * np.sqrt(M.shape[1:]).sum()
    L = point = np.zeros_like(M)
    penalty, k = max(np.abs(M).mean() / weight, goal), 0
    for _ in range(1000):
        new = svt_by_gram(point + np.clip(M - point, -weight * penalty, weight * penalty), penalty)
        if penalty == goal and np.linalg.norm(new - point) <= 1e-4 * np.linalg.norm(new):
            break
        penalty, k = max(penalty / 2, goal), k + (penalty == goal)
        L, point = new, new + k / (k + 8) * (new - L)
    return new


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


def tilt(image, window, parameters=2):
    """fastreg's TILT for a tall grey window well inside the image: (transform, low-rank part)."""
    top, left, *shape = window
    centre = np.array([left + (shape[1] - 1) / 2, top + (shape[0] - 1) / 2])
    levels = pyramid.pyramid(pyramid.detail(image, window), centre, tuple(shape))
    gradients = {id(level.image): np.gradient(level.image) for level in levels}
    grid = texture.SEARCH_GRID
    found = _scores(levels[0], grid.reshape(-1, 4)).reshape(grid.shape[:2])
    candidates = grid.reshape(-1, 4)[texture.local_minima(found)]

    def refine(level, warp, parameters=2):
        _refine(level, gradients[id(level.image)], warp, parameters)

    for warp in candidates:
        refine(levels[0], warp)
    warp, first = texture.choose(levels, candidates, _scores, refine)
    for level in levels[first:]:
        refine(level, warp, parameters)
    x, y, (a, b, c, d) = _coordinates(warp, shape)
    patch = _sample(image, centre, a * x + b * y, c * x + d * y)
    return texture.homography(warp, centre, *shape), robust_pca(patch[None])[0]
