"""Greedy and exact subsets, and basis pursuit, beside their peers."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

from .core import in_best_chunks
from .r import session
from .rows import OURS, SHAPES, Row, regression, sample
from .soak_subsets import least_norm

SECTION = "Subsets"


def draw(count, n, p, shared=False, fraction=None, **recipe):
    """With unit columns, which SPAMS needs."""
    X, y = regression(count, n, p, shared=shared, **recipe)
    return X / np.linalg.norm(X, axis=-2, keepdims=True), y


def design(X, i):
    return X if X.ndim == 2 else X[i]


def first(data, count):
    X, y = data
    return X if X.ndim == 2 else X[:count], y[:count]


def by_spams(name, count, data, **options):
    """SPAMS returns sparse matrices; making them dense is left out of its time."""
    import spams

    solve, (X, y) = partial(getattr(spams, name), numThreads=1, **options), first(data, count)
    if X.ndim == 2:
        return lambda: solve(y.T, np.asfortranarray(X)).T
    return lambda: [solve(b[:, None], np.asfortranarray(A)) for A, b in zip(X, y, strict=True)]


def dense(w):
    return w.toarray().ravel() if hasattr(w, "toarray") else w


def rss(A, b, w):
    return np.sum((b - w @ A.T) ** 2, axis=-1)


def numpy_greedy(data, size, forward, count):
    """Every size up to `size`, by a Cholesky factor that grows for a whole chunk at once."""
    X, y = first(data, count)
    p, out = X.shape[-1], np.empty((len(y), size if forward else 1, X.shape[-1]))

    def solve(part, shared_gram=None):
        A, b = X if X.ndim == 2 else X[part], y[part]
        G, each = A.mT @ A if shared_gram is None else shared_gram, np.arange(len(b))
        c = b @ A if X.ndim == 2 else (b[:, None] @ A)[:, 0]
        U, R = np.empty((len(b), size, p)), np.zeros((len(b), size, size))
        left, z, support = (
            np.ones_like(c),
            np.empty((len(b), size, 1)),
            np.empty((len(b), size), int),
        )
        for k in range(size):
            support[:, k] = j = (c * c / left if forward else abs(c)).argmax(1)
            h = U[each, :k, j][:, None]
            u = (G[j] if X.ndim == 2 else G[each, j]) - (h @ U[:, :k])[:, 0]
            scale = u[each, j][:, None] ** -0.5
            U[:, k], z[:, k] = scale * u, scale * c[each, j][:, None]
            R[:, k, :k], R[:, k, k : k + 1] = -scale * (h @ R[:, :k, :k])[:, 0], scale
            c -= z[:, k] * U[:, k]
            if forward:
                left -= U[:, k] ** 2
                left[each, j] = np.inf
        out[part] = 0
        w = (z * R).cumsum(1) if forward else z.mT @ R
        np.put_along_axis(out[part], support[:, None], w, axis=2)

    def gram():
        return X.T @ X if X.ndim == 2 else None

    held = {"gram": gram()}
    solve_all = in_best_chunks(lambda part: solve(part, held["gram"]), len(y))
    return lambda: held.update(gram=gram()) or solve_all() or (out if forward else out[:, 0])


def plain_greedy(A, b, size, forward):
    """The rss at each size, by projections of the columns themselves."""
    A, b, path = A.copy(), b.copy(), []
    for _ in range(size):
        lengths = np.maximum(np.linalg.norm(A, axis=0), 1e-6)
        j = (abs(b @ A) / (lengths if forward else 1)).argmax()
        q = A[:, j] / lengths[j]
        A, b = A - np.outer(q, q @ A), b - q * (q @ b)
        path.append(b @ b)
    return np.array(path)


def omp_row(name, target, size, peer=None, **shape):
    count = shape["count"]
    fewer = {"SPAMS": count if shape.get("shared") else min(count, 1000)}
    fewer["NumPy"] = min(count, max(10**8 // shape["p"] ** 2 // 8, 1))

    def check(data, answer, contender):
        # What SPAMS calls OMP picks its columns as forward stepwise does.
        for i in sample(answer.shape[0] if hasattr(answer, "shape") else len(answer)):
            A, b, w = design(data[0], i), data[1][i], dense(answer[i])
            assert np.count_nonzero(w) == size
            assert_allclose(rss(A, b, w), plain_greedy(A, b, size, contender == "SPAMS")[-1], 1e-6)

    contenders = {
        OURS: lambda data: lambda: fr.omp(*data, size).coef,
        "SPAMS": partial(by_spams, "omp", fewer["SPAMS"], L=size),
        "NumPy": partial(numpy_greedy, size=size, forward=False, count=fewer["NumPy"]),
    }
    label = f"omp, {name}, {size} columns" + f", against {peer}" * bool(peer)
    contenders = {key: contenders[key] for key in (OURS, peer)} if peer else contenders
    return Row(SECTION, label, partial(draw, **shape), contenders, check, target, count, fewer)


def leaps(method, size, count, data):
    """The call returns a function that fetches the rss of each size."""
    r, (X, y) = session("leaps"), first(data, count)
    r.send("X", np.broadcast_to(X, (*y.shape, X.shape[-1])))
    r.send("y", y)
    options = f"nvmax = {size}, intercept = FALSE, method = '{method}', really.big = TRUE"
    line = f"fits <- lapply(1:{len(y)}, function(i) regsubsets(X[[i]], c(y[[i]]), {options}))"
    return lambda: (
        r.run(line)
        or (lambda: r.fetch("lapply(fits, function(f) c(f$ress))").reshape(len(y), size))
    )


def rss_by_size(data, answer):
    """Of some instances, from their paths or from leaps."""
    found = answer() if callable(answer) else answer
    for i in sample(len(found), 4):
        A, b = design(data[0], i), data[1][i]
        if not callable(answer):
            assert (np.count_nonzero(found[i], axis=1) == 1 + np.arange(len(found[i]))).all()
        yield A, b, found[i] if callable(answer) else rss(A, b, found[i])


def forward_row(name, peer, target, size, **shape):
    count, sizes = shape["count"], np.arange(1, size + 1)
    fewer = {peer: min(count, 300 if peer == "leaps" else 2000)}

    def check(data, answer, contender):
        for A, b, found in rss_by_size(data, answer):
            assert_allclose(found, plain_greedy(A, b, size, forward=True), 1e-6)

    contenders = {
        OURS: lambda data: lambda: fr.forward_stepwise(*data, sizes).coef,
        peer: partial(leaps, "forward", size, fewer[peer])
        if peer == "leaps"
        else partial(numpy_greedy, size=size, forward=True, count=fewer[peer]),
    }
    label = f"forward_stepwise, {name}, to {size} columns, against {peer}"
    return Row(SECTION, label, partial(draw, **shape), contenders, check, target, count, fewer)


def best_subset_row(name, target, size, **shape):
    sizes = np.arange(1, size + 1)

    def check(data, answer, contender):
        """No size is worse than forward stepwise, and fastreg and leaps agree."""
        for A, b, found in rss_by_size(data, answer):
            assert (found <= plain_greedy(A, b, size, forward=True) * (1 + 1e-9)).all()
            assert_allclose(found, fr.best_subset(A, b, sizes).rss, 1e-8)

    contenders = {
        OURS: lambda data: lambda: fr.best_subset(*data, sizes).coef,
        "leaps": partial(leaps, "exhaustive", size, shape["count"]),
    }
    label = f"best_subset, {name}, to {size} columns"
    return Row(SECTION, label, partial(draw, **shape), contenders, check, target, shape["count"])


def basis_pursuit_row(peer, target, count, n, p, k, shared=False):
    fewer = {peer: min(count, 5 if peer == "HiGHS" else count)}

    def make():
        rng, (X, _) = np.random.default_rng(1), draw(count, n, p, shared, rho=0)
        w = rng.permuted(rng.standard_normal((count, p)) * (np.arange(p) < k), axis=1)
        return X, (X @ w[..., None])[..., 0]

    def highs(data):
        X, y = first(data, fewer[peer])
        return lambda: [least_norm(design(X, i), b) for i, b in enumerate(y)]

    def check(data, answer, contender):
        """SPAMS need only come near."""
        for i in range(min(count, 3)):
            A, b, w = design(data[0], i), data[1][i], dense(answer[i])
            tolerance = 1e-4 if contender == "SPAMS" else 1e-8
            assert_allclose(np.sum(abs(w)), least_norm(A, b), tolerance)
            assert contender == "HiGHS" or rss(A, b, w) <= tolerance**2 * (b @ b)

    contenders = {
        OURS: lambda data: lambda: fr.basis_pursuit(*data).coef,
        peer: highs if peer == "HiGHS" else partial(by_spams, "lasso", count, lambda1=1e-6),
    }
    label = f"basis_pursuit, {'shared ' * shared}{n}×{p}, {k} non-zeros, against {peer}"
    return Row(SECTION, label, make, contenders, check, target, count, fewer)


SMALL = SHAPES["small"]
ROWS = [
    omp_row("coding", 3, 8, **SHAPES["coding"]),
    omp_row("small", 6, 10, "SPAMS", **SMALL),
    omp_row("small", 1, 10, "NumPy", **SMALL),
    omp_row("tiny", 1, 3, **SHAPES["tiny"]),
    omp_row("wide", 1, 10, **SHAPES["wide"]),
    omp_row("voxel", 1, 6, **SHAPES["voxel"]),
    omp_row("shared 200×1500", 1, 37, count=1000, n=200, p=1500, shared=True, k=30),
    omp_row("one 1000×5000", 1, 100, **SHAPES["large"]),
    forward_row("small", "leaps", 30, 30, **SMALL),
    forward_row("small", "NumPy", 5, 30, **SMALL),
    forward_row("45×13", "NumPy", 1, 13, count=20_000, n=45, p=13),
    forward_row("3000×210", "NumPy", 1, 90, count=10, n=3000, p=210, k=40),
    best_subset_row("small", 30, 30, **SMALL | {"count": 20}),
    best_subset_row("100×10", 1, 10, count=1000, n=100, p=10),
    best_subset_row("correlated 200×25", 1, 25, count=20, n=200, p=25, k=10, rho=0.95),
    best_subset_row("300×70", 1, 4, count=10, n=300, p=70, k=8),
    basis_pursuit_row("SPAMS", 3, 200, 100, 400, 20),
    basis_pursuit_row("SPAMS", 3, 1000, 100, 400, 20, shared=True),
    basis_pursuit_row("HiGHS", 30, 200, 100, 400, 20),
    basis_pursuit_row("SPAMS", 1, 2000, 15, 37, 4),
    basis_pursuit_row("SPAMS", 1, 100, 70, 190, 45),
]
