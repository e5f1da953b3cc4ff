"""A row's problem through a kernel in the user's own loop, and through Dask."""

from dataclasses import replace
from functools import partial

import numpy as np
from numba import njit

from fastreg import kernels, l1_max, lipschitz

from .core import PGD_STEPS, STEP_SIZE, ista
from .formulas import THRESHOLD, agreeing_row
from .least_squares import L2
from .rows import OURS, regression


@njit
def lasso_loop(X, y, l1, weights):
    count, n, p = X.shape
    coef, work = np.zeros((count, p), X.dtype), kernels.lasso_workspace(n, p)
    for i in range(count):
        kernels.lasso(X[i], y[i], l1[i], coef[i], work)
    return coef


@njit
def pgd_loop(X, y, l1):
    count, n, p = X.shape
    coef, work = np.zeros((count, p), X.dtype), kernels.pgd_workspace(n, p)
    for i in range(count):
        kernels.pgd(X[i], y[i], l1[i], PGD_STEPS, coef[i], work)
    return coef


@njit
def ridge_loop(X, y):
    count, n, p = X.shape
    coef, work = np.empty((count, p), X.dtype), kernels.ridge_workspace(n, p)
    for i in range(count):
        kernels.ridge(X[i], y[i], L2, coef[i], work)
    return coef


@njit
def ols_loop(X, y):
    count, n, p = X.shape
    coef, work = np.empty((count, p), X.dtype), kernels.ols_workspace(n, p)
    for i in range(count):
        kernels.ols(X[i], y[i], coef[i], work)
    return coef


@njit
def logistic_lasso_loop(X, y, l1):
    count, n, p = X.shape
    coef, work = np.zeros((count, p)), kernels.lasso_workspace(n, p)
    for i in range(count):
        kernels.lasso(X[i], y[i], l1[i], coef[i], work, loss="logistic")
    return coef


@njit
def logistic_pgd_loop(X, y, l1, steps):
    count, n, p = X.shape
    coef, work = np.zeros((count, p)), kernels.pgd_workspace(n, p)
    for i in range(count):
        kernels.pgd(X[i], y[i], l1[i], steps, coef[i], work, loss="logistic")
    return coef


@njit
def glm_loop(X, y):
    count, n, p = X.shape
    coef, work = np.zeros((count, p)), kernels.glm_workspace(n, p)
    for i in range(count):
        kernels.glm(X[i], y[i], "logistic", coef[i], work)
    return coef


@njit
def conjugate_gradient_loop(X, y, steps):
    count, n, p = X.shape
    coef, work = np.empty((count, p)), kernels.conjugate_gradient_workspace(n, p)
    for i in range(count):
        kernels.conjugate_gradient(X[i], y[i], steps, coef[i], work)
    return coef


@njit
def omp_loop(X, y, size):
    count, n, p = X.shape
    coef, work = np.empty((count, p)), kernels.pursuit_workspace(n, p, size)
    for i in range(count):
        kernels.omp(X[i], y[i], size, coef[i], work)
    return coef


@njit
def forward_stepwise_loop(X, y, sizes):
    count, n, p = X.shape
    coef, work = np.empty((count, len(sizes), p)), kernels.pursuit_workspace(n, p, len(sizes))
    for i in range(count):
        kernels.forward_stepwise(X[i], y[i], sizes, coef[i], work)
    return coef


@njit
def best_subset_loop(X, y, sizes):
    count, n, p = X.shape
    coef, work = np.empty((count, len(sizes), p)), kernels.best_subset_workspace(n, p, len(sizes))
    for i in range(count):
        kernels.best_subset(X[i], y[i], sizes, coef[i], work)
    return coef


@njit
def basis_pursuit_loop(X, y):
    count, n, p = X.shape
    coef, work = np.empty((count, p)), kernels.pursuit_workspace(n, p)
    for i in range(count):
        kernels.basis_pursuit(X[i], y[i], coef[i], work)
    return coef


@njit
def l1_max_loop(X, y):
    out, work = np.empty(len(X)), kernels.lasso_workspace(X.shape[1], X.shape[2])
    for i in range(len(X)):
        out[i] = kernels.l1_max(X[i], y[i], work)
    return out


@njit
def svt_loop(A, threshold):
    out, work = np.empty(A.shape, A.dtype), kernels.svt_workspace(A.shape[1], A.shape[2])
    for i in range(len(A)):
        kernels.svt(A[i], threshold, out[i], work)
    return out


@njit
def threshold_loop(x):
    out, threshold = np.empty_like(x), x.dtype.type(THRESHOLD)
    flat, result = x.ravel(), out.ravel()
    for i in range(len(flat)):
        result[i] = kernels.soft_threshold(flat[i], threshold)
    return out


@njit
def condition_loop(s, steps):
    """At steps 1, 2, 3 and so on."""
    out, z = np.empty((len(s), steps), s.dtype), np.empty(s.shape[1], s.dtype)
    for i in range(len(s)):
        z[:] = 0
        for k in range(steps):
            kernels.gd_step(z, s[i], STEP_SIZE, 0.0)
            out[i, k] = kernels.condition(z)
    return out


@njit(fastmath=True)
def _gradient(w, out, G, correlations):
    for i in range(len(w)):
        product = -correlations[i]
        for j in range(len(w)):
            product += G[i, j] * w[j]
        out[i] = product


@njit
def _own_loss_loop(X, y, l1, bounds):
    coef = np.zeros((len(X), X.shape[2]), X.dtype)
    for i in range(len(X)):
        data = X[i].T @ X[i], y[i] @ X[i]
        kernels.prox_gradient(_gradient, data, coef[i], l1[i], bounds[i], PGD_STEPS)
    return coef


def own_loss_row(shape, seed):
    """Least squares as a user's loss, beside the same steps and the same gradient in NumPy."""

    def make():
        X, y = regression(*shape[:3], seed=seed, **shape.recipe)
        return X, y, 0.05 * l1_max(X, y), lipschitz(X)

    def numpy(X, y, l1, bounds):
        def product(w, z):
            np.subtract(w, G @ w, out=z)

        step = 1 / bounds[:, None, None]
        G = X.mT @ X * step
        return ista(product, X.mT @ y[..., None] * step, l1[:, None, None] * step)[..., 0]

    def batch_last(X, y, l1, bounds):
        keep = np.moveaxis(np.eye(shape.p, dtype=X.dtype) - X.mT @ X / bounds[:, None, None], 0, -1)
        keep, offset = keep.copy(), (y[:, None] @ X)[:, 0].T.copy() / bounds
        return ista(lambda w, z: np.einsum("ijb,jb->ib", keep, w, out=z), offset, l1 / bounds).T

    peers = {"NumPy": numpy, "NumPy, batch last": batch_last}
    return agreeing_row("prox_gradient", shape, make, _own_loss_loop, peers)


def through(build, ours):
    """The rows of `build`, with `ours(shape, data)` as fastreg's call."""

    def build_through(shape, seed):
        row = build(shape, seed)
        call = {OURS: lambda data: partial(ours, shape, data)}
        return replace(row, contenders=row.contenders | call)

    return build_through


def in_loop(build, loop):
    return through(build, lambda _, data: loop(*data))


def under_dask(build):
    """The batch in four blocks. Each peer is mapped over them, as its user would do."""

    def blocks(data):
        import dask.array as da

        size = -(-len(data[0]) // 4)
        return [a if a is None else da.from_array(a, (size, *a.shape[1:])) for a in data]

    def build_lazy(shape, seed):
        row = build(shape, seed)

        def ours(data):
            call = row.contenders[OURS](blocks(data))
            return lambda: call().compute(scheduler="synchronous")

        def mapped(name, data):
            import dask.array as da

            def solve(*block):
                answer = row.contenders[name](block)()
                sparse = hasattr(answer[0], "toarray")
                return np.array([w.toarray().ravel() for w in answer]) if sparse else answer

            axes = zip(blocks(data), ("inp", "in", "i", None), strict=False)
            arguments = [item for pair in axes for item in pair]
            options = {"concatenate": True, "meta": np.empty((0, 0), shape.dtype), "name": "peer"}
            return lambda: da.blockwise(solve, "ip", *arguments, **options).compute(
                scheduler="synchronous"
            )

        peers = [name for name in row.contenders if name != OURS and name not in (row.fewer or {})]
        contenders = {OURS: ours} | {f"{name} in Dask": partial(mapped, name) for name in peers}
        return replace(row, contenders=contenders, fewer=None)

    return build_lazy
