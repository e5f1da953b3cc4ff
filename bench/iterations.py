"""Momentum, conjugate gradients and short descents, against NumPy and EarlyStoppingPy."""

import warnings
from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

from .core import STEP_SIZE, numpy_recursion, spectra
from .least_squares import in_chunks, noise_level
from .rows import OURS, Row, regression, sample

SECTION = "Momentum and conjugate gradients"
BETA, CG_STEPS = 0.9, 20


def condition_row(count, r, K, target):
    steps = np.arange(1, K + 1)
    ours = partial(fr.gd_condition, steps=steps, step_size=STEP_SIZE, momentum=BETA)
    recursion = partial(numpy_recursion, steps=steps, beta=BETA)

    def check(s, answer, contender):
        assert_allclose(answer[sample(count)], recursion(s[sample(count)])(), 1e-8)

    contenders = {
        OURS: lambda s: partial(ours, s, threads=1),
        "NumPy recursion": recursion,
    }
    make = partial(spectra, count, r, float)
    return Row(SECTION, f"heavy ball's condition, r = {r}", make, contenders, check, target, count)


def far_row(count, r):
    def at(step):
        return lambda s: partial(fr.gd_filter, s, step, step_size=1, momentum=BETA, threads=1)

    def check(s, answer, contender):
        assert contender != OURS or np.allclose(answer, 1 / s)

    contenders, make = (
        {OURS: at(1e10), "its own step 100": at(100)},
        partial(spectra, count, r, float),
    )
    return Row(SECTION, f"heavy ball at step 1e10, r = {r}", make, contenders, check, 1 / 3, count)


def _regression_row(name, shape, target, ours, peers, reference, fewer=None):
    """Contenders are functions of (X, y); `reference` solves one instance."""
    count, n, p = shape

    def check(data, answer, contender):
        for X, y, found in zip(*data, answer[:5], strict=False):
            expected = reference(X, y)
            assert_allclose(found, expected, rtol=0, atol=1e-5 * abs(expected).max())

    contenders = {
        key: lambda data, solve=solve: partial(solve, *data)
        for key, solve in {OURS: ours, **peers}.items()
    }
    name, make = f"{name}, {count:,} × ({n}×{p})", partial(regression, *shape)
    return Row(SECTION, name, make, contenders, check, target, count, fewer)


def _batched_cg(X, y):
    """On the Gram matrix, without orthogonalising, and no further than the rank."""
    G, gradient = X.mT @ X, (y[:, None] @ X)[:, 0]
    w, direction, size = np.zeros_like(gradient), gradient.copy(), np.vecdot(gradient, gradient)
    for _ in range(min(CG_STEPS, X.shape[2])):
        image = (G @ direction[..., None])[..., 0]
        step = (size / np.vecdot(direction, image))[:, None]
        w += step * direction
        gradient -= step * image
        size, before = np.vecdot(gradient, gradient), size
        direction *= (size / before)[:, None]
        direction += gradient
    return w


def _over_krylov_space(X, y, steps=CG_STEPS):
    basis = (y @ X)[:, None]
    for _ in range(min(steps, X.shape[1]) - 1):
        basis = np.linalg.qr(np.c_[basis, X.T @ (X @ basis[:, -1])]).Q
    return basis @ np.linalg.lstsq(X @ basis, y)[0]


def cg_row(shape, target=5):
    ours = partial(fr.conjugate_gradient, steps=CG_STEPS, threads=1)
    peers = {"NumPy, batched": partial(in_chunks, _batched_cg)}
    return _regression_row("conjugate_gradient", shape, target, ours, peers, _over_krylov_space)


def _stopped_by_peer(X, y):
    from EarlyStopping import ConjugateGradients

    solver = ConjugateGradients(X, y, np.zeros(X.shape[1]))
    with warnings.catch_warnings(action="ignore"):
        return solver.get_estimate(solver.get_discrepancy_stop(len(y) * noise_level(X) ** 2, 100))


def _first_within_noise(X, y):
    fits = (_over_krylov_space(X, y, k) if k else 0 * X[0] for k in range(X.shape[1] + 1))
    return next(w for w in fits if np.mean((y - X @ w) ** 2) <= noise_level(X) ** 2)


def stop_row(shape, target, some=100):
    def ours(X, y):
        options = {"method": "cg", "rule": "discrepancy", "noise": noise_level(X)}
        return fr.early_stop(X, y, threads=1, **options).coef

    peers = {"EarlyStoppingPy": lambda X, y: np.array([*map(_stopped_by_peer, X, y[:some])])}
    fewer = {"EarlyStoppingPy": some}
    return _regression_row("early_stop, cg", shape, target, ours, peers, _first_within_noise, fewer)


def descent_row(shape, steps):
    step_size = 0.05  # stable, since these designs have ‖X‖² below 12

    def loop(X, y):
        w = np.zeros((*X.shape[:-2], 1, X.shape[-1]))
        if 4 * steps > X.shape[-1]:
            keep, gain = np.eye(X.shape[-1]) - step_size * X.mT @ X, step_size * y[..., None, :] @ X
        for _ in range(steps):
            if 4 * steps > X.shape[-1]:
                w = w @ keep + gain
            else:
                w -= step_size * (w @ X.mT - y[..., None, :]) @ X
        return w[..., 0, :]

    ours = partial(fr.gradient_descent, steps=steps, step_size=step_size, threads=1)
    pgd = partial(fr.pgd, l1=0, steps=steps, step_size=step_size, threads=1)
    peers = {"NumPy loop": partial(in_chunks, loop), "pgd": pgd}
    return _regression_row(f"gradient_descent, {steps} steps", shape, 0.95, ours, peers, loop)


_TINY, _SMALL = (20_000, 32, 8), (2000, 100, 30)
ROWS = [
    condition_row(20_000, 2, 2000, 2.5),
    condition_row(4000, 32, 1000, 6),
    far_row(100_000, 2),
    cg_row(_TINY),
    cg_row(_SMALL),
    stop_row(_SMALL, 20),
    descent_row((1, 1300, 1300), 50),
    descent_row(_SMALL, 20),
    descent_row(_SMALL, 1000),
]
