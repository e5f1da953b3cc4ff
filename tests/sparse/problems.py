"""Sparse designs with what real ones hold, in every way that SciPy may store them."""

import numpy as np
from scipy import sparse


def problem(n=60, p=12, density=0.3, seed=0, targets=()):
    """X is dense here. It has an empty column, a full one far from 0, and a constant one."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < density) * rng.uniform(0.5, 3, p)
    X[:, 1], X[:, 2], X[:, 3] = 0, 10 + rng.standard_normal(n), 2.0
    w = rng.standard_normal((*targets, p)) * (rng.random(p) < 0.5)
    return X, (w @ (X - X.mean(0)).T + rng.standard_normal((*targets, n))) / 2 + 1


def targets_for(loss, y):
    return {"logistic": y > 1, "poisson": np.round(np.exp(y.clip(-3, 3)))}.get(loss, y)


def some_weights(shape, seed=0):
    return np.random.default_rng(seed).choice([0, 0.5, 1, 3], shape)


def _untidy(kind, X):
    """Each line backwards, with each entry in two parts and every zero of its first half stored."""
    lines = X if kind is sparse.csr_array else X.T
    stored = (lines != 0) | (np.arange(lines.shape[1]) < lines.shape[1] // 2)
    places = np.concatenate([np.tile(np.flatnonzero(line)[::-1], 2) for line in stored])
    counts = 2 * stored.sum(1)
    values = lines[np.arange(len(lines)).repeat(counts), places] / 2
    return kind((values, places, np.r_[0, counts.cumsum()]), X.shape)


def _wide_indices(X):
    matrix = sparse.csc_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def _read_only(X):
    matrix = sparse.csc_array(X)
    for part in matrix.data, matrix.indices, matrix.indptr:
        part.setflags(write=False)
    return matrix


FORMATS = {
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "csr_matrix": sparse.csr_matrix,
    "lil": sparse.lil_array,
    "untidy csr": lambda X: _untidy(sparse.csr_array, X),
    "untidy csc": lambda X: _untidy(sparse.csc_array, X),
    "untidy coo": lambda X: _untidy(sparse.csr_array, X).tocoo(),
    "64-bit indices": _wide_indices,
    "read-only": _read_only,
}
