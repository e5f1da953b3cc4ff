"""The three core kernels beside tuned pure NumPy."""

import time

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

from .rows import OURS, SHAPES, Row, regression, sample

SECTION = "Core kernels"
STEP_SIZE, PGD_STEPS = 0.01, 200


def in_best_chunks(solve, count):
    """`solve(slice)` over the whole batch, in the chunk size that a trial finds fastest."""

    def seconds_each(size):
        repeats = max(1, min(count, 1024) // size)
        start = time.process_time()
        for k in range(repeats):
            solve(slice(k * size, (k + 1) * size))
        return (time.process_time() - start) / (repeats * size)

    sizes = {min(count, 2**k) for k in range(4, 16)}
    size = min(sizes, key=seconds_each) if len(sizes) > 1 else count

    def run():
        for start in range(0, count, size):
            solve(slice(start, start + size))

    return run


def spectra(count, r, dtype):
    return (10 ** np.random.default_rng(0).uniform(-3, 0, (count, r))).astype(dtype)


def closed_form(s, steps):
    z = steps[:, None].astype(s.dtype) * np.log1p(-STEP_SIZE * s * s)[..., None, :]
    np.expm1(z, out=z)
    z *= (-1 / s)[..., None, :]
    return z


def numpy_recursion(s, steps, beta=0):
    """Batch last, so that every operation runs along contiguous memory; z stays positive."""
    out = np.empty((len(steps), len(s)), s.dtype)

    def solve(part):
        values = np.ascontiguousarray(s[part].T)
        keep, gain = 1 + beta - STEP_SIZE * values**2, STEP_SIZE * values
        z, before, spare = np.zeros((3, *values.shape), s.dtype)
        high, low = np.empty((2, values.shape[1]), s.dtype)
        for k in range(len(steps)):
            if beta:  # the heavy ball
                before *= -beta
                before += np.multiply(keep, z, out=spare)
                z, before = before, z
            else:
                z *= keep
            z += gain
            if len(z) == 2:
                np.maximum(*z, out=high), np.minimum(*z, out=low)
            else:
                z.max(0, out=high), z.min(0, out=low)
            np.divide(high, low, out=out[k, part])

    solve_all = in_best_chunks(solve, len(s))

    def run():
        nonlocal out
        out = np.empty_like(out)
        solve_all()
        return out.T

    return run


def numpy_closed_form(s, steps, condition):
    shape = (len(s), len(steps), *(() if condition else s.shape[1:]))
    out = np.empty(shape, s.dtype)

    def solve(part):
        # Steps last, so that the inner loops are long even when r is small.
        values = s[part, :, None]
        z = np.log1p(-STEP_SIZE * values * values) * steps.astype(s.dtype)
        np.expm1(z, out=z)
        if condition:
            z *= -1 / values
            np.divide(z.max(1), z.min(1), out=out[part])
        else:
            np.multiply(z, -1 / values, out=out[part].swapaxes(1, 2))

    solve_all = in_best_chunks(solve, len(s))

    def run():
        nonlocal out
        out = np.empty_like(out)
        solve_all()
        return out

    return run


def filter_row(name, count, r, steps, target, *, condition, dtype=np.float64):
    function = fr.gd_condition if condition else fr.gd_filter
    peers = {"NumPy closed form": lambda s: numpy_closed_form(s, steps, condition)}
    if np.array_equal(steps, 1 + np.arange(len(steps))):
        if condition:
            peers["NumPy recursion"] = lambda s: numpy_recursion(s, steps)
        elif target < 1:
            peers = {"np.ones": lambda s: lambda: np.ones((count, len(steps), r), dtype)}

    def check(s, answer, contender):
        if contender != "np.ones":
            z = closed_form(s[sample(count)].astype(float), steps)
            expected = z.max(-1) / z.min(-1) if condition else z
            assert_allclose(answer[sample(count)], expected, 1e-9 if dtype == np.float64 else 1e-3)

    ours = {OURS: lambda s: lambda: function(s, steps, step_size=STEP_SIZE)}
    return Row(SECTION, name, lambda: spectra(count, r, dtype), ours | peers, check, target, count)


def numpy_lipschitz(G):
    """The same guaranteed bound by repeated squaring, which is cheaper than `eigvalsh`."""
    bound = np.trace(G, axis1=-2, axis2=-1)
    M, power = G / bound[..., None, None], 1
    while True:
        size = np.einsum("...ij,...ij->...", M, M)
        bound, power = bound * size ** (0.5 / power), 2 * power
        if np.min(size) >= 1.09**-power:
            return bound
        M = M @ M / size[..., None, None]


def ista(product, offset, threshold):
    w, z = np.zeros_like(offset), np.empty_like(offset)
    below = -threshold
    for _ in range(PGD_STEPS):
        product(w, z)
        z += offset
        np.minimum(np.maximum(z, below, out=w), threshold, out=w)
        np.subtract(z, w, out=w)
    return w


def numpy_own(data, batch_last):
    X, y, l1 = data
    out, bounds = np.empty((len(X), X.shape[2]), X.dtype), np.empty(len(X), X.dtype)

    def solve(part):
        XT = X[part].swapaxes(1, 2)
        G = XT @ X[part]
        bounds[part] = L = numpy_lipschitz(G if G.shape[1] <= X.shape[1] else X[part] @ XT)
        A = np.eye(G.shape[1], dtype=X.dtype) - G / L[:, None, None]
        offset, threshold = XT @ y[part, :, None] / L[:, None, None], l1[part] / L
        if batch_last:
            A, offset = np.moveaxis(A, 0, -1).copy(), offset[..., 0].T.copy()
            out[part] = ista(lambda w, z: np.einsum("ijb,jb->ib", A, w, out=z), offset, threshold).T
        else:
            threshold = np.broadcast_to(threshold[:, None, None], offset.shape).copy()
            out[part] = ista(lambda w, z: np.matmul(A, w, out=z), offset, threshold)[..., 0]

    solve_all = in_best_chunks(solve, len(X))
    return lambda: solve_all() or (out, bounds)


def numpy_shared(data):
    X, y, l1 = data
    (n, p), out, shared = X.shape, np.empty((len(y), X.shape[1]), X.dtype), {}

    def prepare():
        G = X.T @ X if p <= 2 * n else X @ X.T
        shared["L"] = L = numpy_lipschitz(G)
        shared["A"] = np.eye(p, dtype=X.dtype) - G / L if p <= 2 * n else -X / L

    def product(w, z):
        if p <= 2 * n:
            np.matmul(w, shared["A"], out=z)
        else:
            np.matmul(w @ X.T, shared["A"], out=z)
            z += w

    def solve(part):
        out[part] = ista(product, y[part] @ X / shared["L"], l1 / shared["L"])

    prepare()
    solve_all = in_best_chunks(solve, len(y))
    return lambda: prepare() or solve_all() or (out, shared["L"])


def pgd_row(name, count, n, p, target, *, fraction, shared=False, **recipe):
    def make():
        X, y = regression(count, n, p, shared=shared, **recipe)
        l1 = fraction * abs(y[:, None] @ X).max((1, 2))
        return X, y, np.median(l1) if shared else l1

    def check(data, answer, contender):
        X, y, l1 = data
        w, L = (answer, fr.lipschitz(X)) if contender == OURS else answer
        for i in sample(count):
            A, step, penalty = (X, 1 / L, l1) if shared else (X[i], 1 / L[i], l1[i])
            expected = np.zeros(p)
            for _ in range(PGD_STEPS):
                z = expected - step * (A.T @ (A @ expected - y[i]))
                expected = np.sign(z) * np.maximum(abs(z) - step * penalty, 0)
            assert_allclose(w[i], expected, atol=1e-9 if X.dtype == np.float64 else 1e-3)

    contenders = {OURS: lambda data: lambda: fr.pgd(*data, PGD_STEPS)}
    if shared:
        contenders["NumPy"] = numpy_shared
    else:
        contenders["NumPy matmul"] = lambda data: numpy_own(data, batch_last=False)
        if p <= 16:
            contenders["NumPy einsum"] = lambda data: numpy_own(data, batch_last=True)
    return Row(SECTION, name, make, contenders, check, target, count)


FAR = np.round(np.geomspace(1, 1e9, 200))
ROWS = [
    filter_row("condition, r = 2", 20_000, 2, np.arange(1, 2001), 3, condition=True),
    filter_row("condition, r = 32", 4000, 32, np.arange(1, 1001), 6, condition=True),
    filter_row("condition, r = 11", 7001, 11, np.arange(1, 334), 1, condition=True),
    filter_row("filter, every step, r = 2", 9400, 2, np.arange(1, 2001), 1 / 1.3, condition=False),
    filter_row(
        "filter, every step, r = 37", 1000, 37, np.arange(1, 1001), 1 / 1.3, condition=False
    ),
    filter_row("filter, far steps, r = 2", 20_000, 2, FAR, 1, condition=False),
    filter_row("filter, far steps, r = 32", 2000, 32, FAR, 1, condition=False),
    filter_row("condition, far steps, r = 2", 20_000, 2, FAR, 1, condition=True),
    filter_row("condition, far steps, r = 32", 2000, 32, FAR, 1, condition=True),
    filter_row("condition, one step, r = 3", 10**6, 3, np.array([1e6]), 1, condition=True),
]
for name, target in {"tiny": 10, "small": 7, "voxel": 3, "coding": 3}.items():
    ROWS.append(pgd_row(f"pgd, {name}", target=target, **SHAPES[name]))
    ROWS.append(pgd_row(f"pgd, {name}, l1 = 0", target=1.2, **SHAPES[name] | {"fraction": 0}))
    ROWS.append(pgd_row(f"pgd, {name}, float32", target=1, dtype=np.float32, **SHAPES[name]))
ROWS += [
    pgd_row("pgd, 45×13", 20_000, 45, 13, 1, fraction=0.05),
    pgd_row("pgd, 70×19", 10_000, 70, 19, 1, fraction=0.05),
    pgd_row("pgd, 50×170", 300, 50, 170, 1, fraction=0.05),
    pgd_row("pgd, shared 500×91", 5000, 500, 91, 1, fraction=0.05, shared=True),
    pgd_row("pgd, one 700×3000", 1, 700, 3000, 1, fraction=0.05, k=50, shared=True),
]
