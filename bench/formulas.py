"""The functions that are a line or two of NumPy."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

from .core import SECTION, STEP_SIZE, in_best_chunks, numpy_lipschitz, spectra
from .rows import OURS, Row, regression

NOISE = THRESHOLD = 0.1


def agreeing_row(name, shape, make, ours, peers, rtol=1e-3, fused=None, shared=0):
    """Contenders are functions of the data. Each must agree with the first peer.

    Every peer also runs in chunks that stay in the cache. `fused(jax.numpy, *data)` is JAX's entry.
    """

    def check(data, answer, _):
        expected = next(iter(peers.values()))(*data)
        assert_allclose(answer, expected, rtol, 1e-4 * np.max(expected).clip(0))

    contenders = {
        key: lambda data, solve=solve: partial(solve, *data)
        for key, solve in {OURS: ours, **peers}.items()
    }
    if shape.count > 1:
        for key, solve in peers.items():
            contenders[f"{key}, in chunks"] = partial(_in_chunks, solve, shape.count, shared)
    if fused:
        contenders["JAX"] = partial(_under_jax, fused)
    return Row(SECTION, f"{name}, {shape}", make, contenders, check, count=shape.count)


def _in_chunks(solve, count, shared, data):
    """The first `shared` arrays of the data have no batch axis."""
    out = [like := solve(*data)]

    def solve_part(part):
        out[0][part] = solve(*data[:shared], *(array[part] for array in data[shared:]))

    solve_all = in_best_chunks(solve_part, count)

    def call():
        out[0] = np.empty_like(like)
        solve_all()
        return out[0]

    return call


def _under_jax(formula, data):
    import jax

    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(partial(formula, jax.numpy))
    return lambda: np.asarray(compiled(*data))


def _vectors(shape):
    return lambda: (spectra(shape.count, shape.p, shape.dtype),)


def _regression(shape, seed):
    return partial(regression, *shape[:3], shared=shape.shared, seed=seed, **shape.recipe)


def soft_threshold_row(shape, _):
    def numpy(x):
        clipped = x.clip(-THRESHOLD, THRESHOLD)
        return np.subtract(x, clipped, out=clipped)

    def fused(_, x):
        return x - x.clip(-THRESHOLD, THRESHOLD)

    ours, peers = partial(fr.soft_threshold, threshold=THRESHOLD), {"NumPy": numpy}
    return agreeing_row("soft_threshold", shape, _vectors(shape), ours, peers, fused=fused)


def ridge_filter_row(shape, _):
    def numpy(s):
        z = s * s
        z += 0.1
        return np.divide(s, z, out=z)

    def fused(_, s):
        return s / (s * s + 0.1)

    ours, peers = partial(fr.ridge_filter, l2=0.1), {"NumPy": numpy}
    return agreeing_row("ridge_filter", shape, _vectors(shape), ours, peers, fused=fused)


def norm_row(shape, _):
    peers = {
        "NumPy, vecdot": lambda x: np.sqrt(np.vecdot(x, x)),
        "NumPy, einsum": lambda x: np.sqrt(np.einsum("ij,ij->i", x, x)),
        "NumPy, matmul": lambda x: np.sqrt((x * x) @ np.ones(shape.p, x.dtype)),
    }

    def fused(xp, x):
        return xp.sqrt((x * x).sum(-1))

    return agreeing_row("norm", shape, _vectors(shape), partial(fr.norm, ord=2), peers, fused=fused)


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

    def batch_last(X, y):
        """A maximum across few columns is slow along the last axis."""
        return abs(X.T @ y.T if X.ndim == 2 else np.einsum("bij,bi->jb", X, y, order="C")).max(0)

    make, peers = _regression(shape, seed), {"NumPy": numpy, "NumPy, batch last": batch_last}
    return agreeing_row(
        "l1_max",
        shape,
        make,
        fr.l1_max,
        peers,
        fused=lambda _, *data: numpy(*data),
        shared=shape.shared,
    )


def _gram_map(X):
    G = X.mT @ X
    return lambda w: _times(w, G)


def _matrix_map(X):
    return lambda w: _times(_times(w, X.mT), X)


def _times(rows, matrices):
    return rows @ matrices if matrices.ndim == 2 else np.vecmat(rows, matrices)


def _iterations_row(name, shape, seed, ours, iterate, **peers):
    """`iterate(w ↦ XᵀXw, Xᵀy)` runs on the Gram matrix, and on X itself."""
    maps = {"NumPy": _matrix_map} | ({"NumPy, Gram": _gram_map} if shape.p <= 2 * shape.n else {})
    for key, curvature in maps.items():
        peers[key] = lambda X, y, curvature=curvature: iterate(curvature(X), _times(y, X))
    return agreeing_row(name, shape, _regression(shape, seed), ours, peers, shared=shape.shared)


def krylov_steps(shape):
    """Few enough that a peer need not keep its directions orthogonal."""
    return min(max(min(shape.n, shape.p) // 2, 1), 10)


def conjugate_gradient_row(shape, seed):
    def iterate(curvature, pull):
        w, direction, size = np.zeros_like(pull), pull.copy(), np.vecdot(pull, pull)
        for _ in range(krylov_steps(shape)):
            image = curvature(direction)
            step = (size / np.vecdot(direction, image))[:, None]
            w += step * direction
            pull -= step * image
            size, before = np.vecdot(pull, pull), size
            direction *= (size / before)[:, None]
            direction += pull
        return w

    ours = partial(fr.conjugate_gradient, steps=krylov_steps(shape))
    return _iterations_row("conjugate_gradient", shape, seed, ours, iterate)


def heavy_ball_row(shape, seed, steps=100, beta=0.9):
    step_size = 0.05 / (1 + shape.p / shape.n)

    def iterate(curvature, pull):
        w, move = np.zeros((2, *pull.shape))
        for _ in range(steps):
            move *= beta
            move += pull
            move -= curvature(step_size * w)
            w += move
        return step_size * w

    def by_eigh(X, y):
        values, vectors = np.linalg.eigh(X.mT @ X)
        z = iterate(lambda w: values * w, np.ones_like(values))
        if X.ndim == 2:
            return y @ (X @ ((vectors * z) @ vectors.T))
        return _times(z * _times(_times(y, X), vectors), vectors.mT)

    ours = partial(fr.gradient_descent, steps=steps, step_size=step_size, momentum=beta)
    peers = {"NumPy, eigh": by_eigh} if shape.p <= shape.n else {}
    return _iterations_row("gradient_descent", shape, seed, ours, iterate, **peers)


def risk_row(shape, _, *, descent):
    """At n steps or penalties, for spectra of length p."""
    path = np.geomspace(1, 1e6, shape.n).round()

    def make():
        return spectra(shape.count, shape.p, shape.dtype), np.ones((shape.count, shape.p))

    def ours(s, signal):
        if descent:
            return fr.gd_risk(s, signal, NOISE, path, step_size=STEP_SIZE).total
        return fr.ridge_risk(s, signal, NOISE, path).total

    def formula(xp, s, signal):
        squares, k = s[..., None] ** 2, path.astype(s.dtype)
        kept = -xp.expm1(xp.log1p(-STEP_SIZE * squares) * k) if descent else squares / (squares + k)
        bias2 = (signal * signal).astype(s.dtype)[:, None] @ (1 - kept) ** 2
        return (bias2 + (NOISE**2 / squares).mT @ (kept * kept))[:, 0]

    name, peers = "gd_risk" if descent else "ridge_risk", {"NumPy": partial(formula, np)}
    return agreeing_row(name, shape, make, ours, peers, fused=formula)
