"""The functions that are a line or two of NumPy."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

from .core import SECTION, STEP_SIZE, numpy_lipschitz, spectra
from .rows import OURS, Row, regression

NOISE = THRESHOLD = 0.1


def agreeing_row(name, shape, make, ours, peers, rtol=1e-3):
    """Contenders are functions of the data. Each must agree with the first peer."""

    def check(data, answer, _):
        expected = next(iter(peers.values()))(*data)
        assert_allclose(answer, expected, rtol, 1e-4 * np.max(expected).clip(0))

    contenders = {
        key: lambda data, solve=solve: partial(solve, *data)
        for key, solve in {OURS: ours, **peers}.items()
    }
    return Row(SECTION, f"{name}, {shape}", make, contenders, check, count=shape.count)


def _vectors(shape):
    return lambda: (spectra(shape.count, shape.p, shape.dtype),)


def _regression(shape, seed):
    return partial(regression, *shape[:3], shared=shape.shared, seed=seed, **shape.recipe)


def soft_threshold_row(shape, _):
    def numpy(x):
        clipped = x.clip(-THRESHOLD, THRESHOLD)
        return np.subtract(x, clipped, out=clipped)

    ours = partial(fr.soft_threshold, threshold=THRESHOLD)
    return agreeing_row("soft_threshold", shape, _vectors(shape), ours, {"NumPy": numpy})


def ridge_filter_row(shape, _):
    def numpy(s):
        z = s * s
        z += 0.1
        return np.divide(s, z, out=z)

    ours = partial(fr.ridge_filter, l2=0.1)
    return agreeing_row("ridge_filter", shape, _vectors(shape), ours, {"NumPy": numpy})


def norm_row(shape, _):
    peers = {
        "NumPy, vecdot": lambda x: np.sqrt(np.vecdot(x, x)),
        "NumPy, einsum": lambda x: np.sqrt(np.einsum("ij,ij->i", x, x)),
    }
    return agreeing_row("norm", shape, _vectors(shape), partial(fr.norm, ord=2), peers)


def lipschitz_row(shape, seed):
    def gram(X):
        return X.mT @ X if shape.p <= shape.n else X @ X.mT

    peers = {
        "NumPy, eigvalsh": lambda X: np.linalg.eigvalsh(gram(X))[:, -1],
        "NumPy, squaring": lambda X: numpy_lipschitz(gram(X)),
    }

    def make():
        return regression(*shape[:3], seed=seed, **shape.recipe)[:1]

    return agreeing_row("lipschitz", shape, make, fr.lipschitz, peers, rtol=0.101)


def l1_max_row(shape, seed):
    def numpy(X, y):
        return abs(y @ X if X.ndim == 2 else (y[:, None] @ X)[:, 0]).max(-1)

    return agreeing_row("l1_max", shape, _regression(shape, seed), fr.l1_max, {"NumPy": numpy})


def risk_row(shape, _, *, descent):
    """At n steps or penalties, for spectra of length p."""
    path = np.geomspace(1, 1e6, shape.n).round()

    def make():
        return spectra(shape.count, shape.p, shape.dtype), np.ones((shape.count, shape.p))

    def ours(s, signal):
        if descent:
            return fr.gd_risk(s, signal, NOISE, path, step_size=STEP_SIZE).total
        return fr.ridge_risk(s, signal, NOISE, path).total

    def numpy(s, signal):
        squares, k = s[..., None] ** 2, path.astype(s.dtype)
        kept = -np.expm1(np.log1p(-STEP_SIZE * squares) * k) if descent else squares / (squares + k)
        bias2 = (signal * signal).astype(s.dtype)[:, None] @ (1 - kept) ** 2
        return (bias2 + (NOISE**2 / squares).mT @ (kept * kept))[:, 0]

    return agreeing_row("gd_risk" if descent else "ridge_risk", shape, make, ours, {"NumPy": numpy})
