"""Gradient descent one step at a time, for an X too large to factor for so few steps."""

from typing import Any

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.containers import Array
from ...kernels.proximal.step import momentum
from ...kernels.status import Status
from .. import filters
from .products import over

# The first moves span a Krylov space, which shows at least this share of the largest curvature. The
# exact norm of X is worth its cost only if that leaves the step's stability in doubt.
_MOVES, _SHOWN = 6, 0.8
# Moves that are this much smaller than the others, once those are taken out, are rounding.
_INDEPENDENT = 1e-5


def solve(c: Chunk) -> None:
    run = c.count // len(c.X)
    for d, X in enumerate(c.X):
        _descend(c, X, slice(d * run, (d + 1) * run))


def spectral_norm(X: Any, tol: float = 1e-6) -> float:
    """‖X‖₂ by Lanczos, for a dense or sparse X; NaN unless it is finite."""
    from scipy.sparse.linalg import svds

    if not 0 < (size := np.float64(abs(X).max())) < np.inf or min(X.shape) == 1:
        return size * np.sqrt(((X / (size or 1)) ** 2).sum())
    start = np.random.default_rng(0).standard_normal(min(X.shape))
    return size * svds(X / size, 1, v0=start, tol=tol, return_singular_vectors=False)[0]


def _curvature_shown(points: list[Array], gradients: list[Array]) -> float:
    """The largest Ritz value along a path, without l2; infinite if that shows nothing."""
    moves, changes = (np.diff(np.array(path, float), axis=0) for path in (points, gradients))
    if not (moves.any() and np.isfinite(changes).all()):
        return np.inf
    return abs(np.linalg.eigvals(changes @ np.linalg.pinv(moves, _INDEPENDENT))).max()


@np.errstate(all="ignore")
def _descend(c: Chunk, X: Array, own: slice) -> None:
    def rows(block: Array) -> Array:
        return repeated(block, c.count)[own]

    def curvature() -> Array:
        norm = c.shared(lambda: spectral_norm(X)) if c.shares_design else spectral_norm(X)
        return norm**2 + l2

    y, steps, l2, values = rows(c.y), rows(c.steps), rows(c.l2), c.values[own]
    step_size = (
        rows(c.step_size) if c.has_step else np.nan_to_num(1 / curvature(), nan=np.nan, posinf=1)
    )
    a, penalty = step_size.astype(c.dtype)[:, None], l2.astype(c.dtype)[:, None]
    beta = rows(c.momentum).astype(c.dtype)[:, None] if c.momentum.size else None
    w = point = rows(c.w0).astype(c.dtype) if c.w0.size else np.zeros((len(y), c.p), c.dtype)
    wanted, last, t = set(steps.ravel().tolist()), max(int(steps.max()), _MOVES + 1), 1.0
    before, points, gradients = w, [], []
    for k in range(last + 1):
        if k in wanted:
            values[steps == k] = w[np.nonzero(steps == k)[0]]
        if k == last:
            break
        gradient = (point @ X.T - y) @ X + penalty * point
        if k == 0:  # a mixture of the paths shows what any of them does
            sizes = abs(gradient).max(axis=1).astype(float)
            mixture = over(np.random.default_rng(0).standard_normal(len(y)), sizes)
        if k <= _MOVES:
            points.append(mixture @ point)
            gradients.append(mixture @ (gradient - penalty * point))
        following = point - a * gradient
        if beta is not None:
            following += beta * (w - before)
        before, w, point = w, following, following
        if c.nesterov:
            t, share = momentum(t)
            point = w + share * (w - before)
        c.tick((own.start + len(y) * k / last) / c.count)

    status, finite = c.status[own], np.isfinite(w).all(axis=1)
    limit, shown = (
        rows(filters.stable_decay(filters.betas_of(c))),
        _curvature_shown(points, gradients),
    )
    status.fill(Status.CONVERGED)
    if not finite.all() or (step_size * (shown + l2) > _SHOWN * limit).any():
        c.stable_step[own] = stable = limit / curvature()
        status[step_size > stable * (1 + 1e-12)] = Status.DIVERGED
        failed = (
            ~(stable > 0) | ~np.isfinite(y).all(axis=1) | ~finite & (status == Status.CONVERGED)
        )
        status[failed], values[failed] = Status.NOT_FINITE, np.nan
