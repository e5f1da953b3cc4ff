"""`glm`, and `ols` with standard errors, beside batched NumPy."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

import fastreg as fr

from .core import in_best_chunks
from .proximal import glm_problem
from .rows import OURS, Row, regression, sample

SECTION = "Fits without L1, and their errors"


def numpy_newton(data, loss):
    """From 0, until a step is so short that the next would be below 1e-8."""
    X, y = data
    p, out = X.shape[-1], np.empty((len(y), X.shape[-1]))
    upper, place = np.triu_indices(p), np.zeros((p, p), int)
    place[upper] = place.T[upper] = np.arange(len(upper[0]))

    def solve(part):
        w, A, targets = np.zeros_like(out[part]), X if X.ndim == 2 else X[part], y[part]
        pairs = A[:, upper[0]] * A[:, upper[1]] if X.ndim == 2 and len(y) > 1 else None
        for _ in range(30):
            mean = w @ A.T if X.ndim == 2 else np.matvec(A, w)
            if loss == "logistic":
                np.exp(np.negative(mean, out=mean), out=mean)
                np.reciprocal(np.add(mean, 1, out=mean), out=mean)
                curvature = mean - mean * mean
            else:
                curvature = np.exp(mean, out=mean)
            if pairs is not None:
                hessian, pull = (curvature @ pairs)[:, place], (targets - mean) @ A
            else:
                hessian, pull = (A.mT * curvature[:, None]) @ A, np.vecmat(targets - mean, A)
            step = np.linalg.solve(hessian, pull[..., None])[..., 0]
            w += step
            if abs(step).max() < 1e-4:
                break
        out[part] = w

    solve_all = in_best_chunks(solve, len(y))
    return lambda: solve_all() or out


def glm_row(loss, count, n, p, target, shared=False):
    def check(data, coef, contender):
        X, y = data
        for i in sample(count):
            A = X if shared else X[i]
            mean = (expit if loss == "logistic" else np.exp)(A @ coef[i])
            assert_allclose((mean - y[i]) @ A / n, 0, atol=1e-7)

    def make():
        return glm_problem(loss, count, n, p, k=min(p // 2 + 1, 6), shared=shared)[:2]

    name = f"glm, {loss}, {'shared' if shared else 'own'} {n}×{p}"
    contenders = {
        OURS: lambda data: lambda: fr.glm(*data, loss).coef,
        "NumPy, batched Newton": lambda data: numpy_newton(data, loss),
    }
    return Row(SECTION, name, make, contenders, check, target, count)


def numpy_errors(data):
    """The residual's length comes from a difference of squares, which needs no second product."""
    X, y = data
    (n, p), shared = X.shape[-2:], {}

    def solve(part):
        A, targets = X if X.ndim == 2 else X[part], y[part]
        inverse = shared["inverse"] if X.ndim == 2 else np.linalg.inv(A.mT @ A)
        pull = targets @ A if X.ndim == 2 else np.vecmat(targets, A)
        coef, stderr, statistic = shared["out"][:, part]
        np.matmul(pull, inverse, out=coef) if X.ndim == 2 else np.matvec(inverse, pull, out=coef)
        variance = (np.vecdot(targets, targets) - np.vecdot(coef, pull)) / (n - p)
        np.multiply(np.sqrt(variance)[:, None], np.sqrt(inverse.diagonal(0, -2, -1)), out=stderr)
        np.divide(coef, stderr, out=statistic)

    def prepare():
        shared["inverse"] = np.linalg.inv(X.T @ X) if X.ndim == 2 else None
        shared["out"] = np.empty((3, len(y), p))

    prepare()
    solve_all = in_best_chunks(solve, len(y))
    return lambda: prepare() or solve_all() or shared["out"][2]


def errors_row(count, n, p, target, shared=False):
    def check(data, statistic, contender):
        X, y = data
        for i in sample(count):
            A = X if shared else X[i]
            coef, (squares,), *_ = np.linalg.lstsq(A, y[i])
            stderr = np.sqrt(squares / (n - p)) * np.linalg.norm(np.linalg.pinv(A), axis=1)
            assert_allclose(statistic[i], coef / stderr, 1e-7, 1e-9)

    name = f"ols with errors, {'shared' if shared else 'own'} {n}×{p}"
    contenders = {
        OURS: lambda data: lambda: fr.ols(*data, errors="classical").statistic,
        "NumPy, normal equations": numpy_errors,
    }
    return Row(
        SECTION,
        name,
        lambda: regression(count, n, p, shared=shared),
        contenders,
        check,
        target,
        count,
    )


ROWS = [
    glm_row("logistic", 10_000, 100, 4, 5),
    glm_row("logistic", 512, 200, 30, 5),
    glm_row("logistic", 5000, 300, 10, 5, shared=True),
    glm_row("logistic", 1000, 450, 13, 1),
    glm_row("logistic", 40, 1000, 70, 1),
    glm_row("logistic", 100, 3000, 25, 1, shared=True),
    glm_row("logistic", 1, 20_000, 150, 1, shared=True),
    glm_row("poisson", 5000, 70, 7, 1),
    errors_row(50_000, 32, 8, 4),
    errors_row(4000, 100, 30, 4),
    errors_row(30_000, 300, 40, 1.5, shared=True),
    errors_row(10_000, 57, 13, 1),
    errors_row(60, 900, 80, 1),
    errors_row(100_000, 45, 3, 1, shared=True),
]
