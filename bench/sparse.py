"""The lasso on a sparse X. Peers need only reach the looser gap of `lasso_peers`."""

from importlib import import_module

import numpy as np
from scipy import sparse

import fastreg as fr

from .lasso import assert_solved
from .lasso_peers import GAP, MAX_ITER, estimator_loop
from .rows import OURS, Row, sample

# Peers take as long for each target, so they solve only so many.
_PEER_TARGETS = 10


def sparse_regression(count, n, p, density, k, skewed=False):
    """A Gaussian X in CSC form, and y from k coefficients. `skewed` columns fill as words do."""
    rng, size = np.random.default_rng(0), round(n * p * density)
    columns = p ** rng.random(size) - 1 if skewed else rng.integers(p, size=size)
    places = rng.integers(n, size=size, dtype=np.int32), columns.astype(np.int32)
    X = sparse.csc_matrix((rng.standard_normal(size), places), (n, p))
    y = 0.1 * rng.standard_normal((count, n))
    for target in y:
        target += X[:, rng.choice(p // 10 if skewed else p, k, False)] @ rng.standard_normal(k)
    return X, y


def _sklearn_kernel(X, y, l1):
    from sklearn.linear_model._cd_fast import sparse_enet_coordinate_descent

    w, means = np.zeros((len(y), X.shape[1])), np.zeros(X.shape[1])
    options = MAX_ITER, GAP / 2, np.random.RandomState(0), False, False
    for out, b, penalty in zip(w, y, l1, strict=True):
        entries = X.data, X.indices, X.indptr
        sparse_enet_coordinate_descent(out, penalty, 0, *entries, b, None, means, *options)
    return w


def sparse_row(name, target, fraction, count, *shape, **kind):
    def make():
        X, y = sparse_regression(count, *shape, **kind)
        return X, y, fraction * fr.l1_max(X, y)

    def peer(library, solve=None):
        def prepare(data):
            import_module(library)
            X, y, l1 = data[0], data[1][:_PEER_TARGETS], data[2][:_PEER_TARGETS]
            return lambda: solve(X, y, l1) if solve else estimator_loop(library, X, y, l1, False)

        return prepare

    def check(data, answer, contender):
        X, y, l1 = data
        for i in sample(len(answer)):
            assert_solved(X, y[i], l1[i], answer[i])

    peers = {
        "scikit-learn kernel": peer("sklearn", _sklearn_kernel),
        "scikit-learn": peer("sklearn.linear_model"),
        "celer": peer("celer"),
    }
    ours = {OURS: lambda data: lambda: fr.lasso(*data).coef}
    fewer = dict.fromkeys(peers, min(count, _PEER_TARGETS))
    return Row("Sparse X", name, make, ours | peers, check, target, count, fewer)


LARGE = 10_000, 50_000, 1e-3, 100
ROWS = [
    sparse_row("10,000×50,000, 0.1% full, fraction 0.1", 2, 0.1, 1, *LARGE),
    sparse_row("10,000×50,000, 0.1% full, fraction 0.01", 2, 0.01, 1, *LARGE),
    sparse_row("1,000 targets on 10,000×50,000, fraction 0.1", 5, 0.1, 1000, *LARGE),
    sparse_row(
        "1,000 targets on 1000×3000, 1% full, fraction 0.02", 5, 0.02, 1000, 1000, 3000, 0.01, 20
    ),
    sparse_row(
        "30,000×8000, skewed columns, fraction 0.001",
        2,
        1e-3,
        1,
        30_000,
        8000,
        3e-3,
        200,
        skewed=True,
    ),
]
