"""Judge what `lasso_cv`, `ridge_cv` and `early_stop` choose by the truth behind random problems.

A problem is one design with many noisy targets. A function is at fault if its mean error on new
rows is much above that of a plain reference: the same model, cross-validated on a very wide grid.
"""

import argparse
import sys
import warnings
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

import fastreg as fr

TARGETS, NEW_ROWS, FOLDS = 24, 200, 5
SHAPES = [(15, 3), (40, 8), (200, 10), (30, 28), (120, 40), (25, 60), (60, 80)]
KINDS = ["plain", "correlated", "raw units", "one large effect", "centred", "collinear", "blurred"]


class Sample(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    intercept: bool
    new_X: np.ndarray
    new_means: np.ndarray
    noise: float


def blur_matrix(size, width):
    offsets = np.arange(size)[:, None] - np.arange(size)
    return np.exp(-0.5 * (offsets / width) ** 2) / (width * np.sqrt(2 * np.pi))


def draw(seed, number):
    rng = np.random.default_rng([seed, number])
    (n, p), kind = SHAPES[rng.integers(len(SHAPES))], KINDS[number % len(KINDS)]
    X = rng.standard_normal((n + NEW_ROWS, p))
    truth = rng.standard_normal((TARGETS, p)) * (rng.permutation(p) < rng.choice([3, p]))
    if kind == "correlated":
        X += 3 * rng.standard_normal((len(X), 1))
    elif kind == "collinear":
        X = X.astype(np.float32)
        X[:, -1] = X[:, 0] + X[:, 1]
    elif kind == "blurred":
        X = X @ blur_matrix(p, 2)
    noise = (X @ truth.T).std() * rng.choice([1e-5, 1e-2, 0.3, 1, 3])
    if kind == "one large effect":
        truth[:, 0] = 1000
    means = truth @ X.T
    y = means[:, :n] + noise * rng.standard_normal((TARGETS, n))
    if kind == "raw units":
        X = (X + 5 * rng.standard_normal(p)) * 10 ** rng.uniform(-2, 2, p)
    elif kind == "centred":
        X, means = X - X[:n].mean(axis=0), means - y.mean(axis=1, keepdims=True)
        y -= y.mean(axis=1, keepdims=True)
    name = f"{kind}, {n}×{p}, noise {noise:.1g}"
    return Sample(name, X[:n], y, kind != "centred", X[n:], means[:, n:], noise)


def _ridge_path(X, y, l2s):
    u, s, v = np.linalg.svd(X, full_matrices=False)
    return (y @ u)[:, None] * (s / (s * s + l2s[..., None])) @ v


def _lasso_path(X, y, l1s):
    return fr.lasso_path(X, y, l1s).coef


def _reference(sample, path, top):
    """Predictions by a loop over folds, and a grid that falls from `top` by twelve decades."""

    def predictions(rows, new_X):
        X, y = sample.X[rows].astype(float), sample.y[:, rows]
        centre, level = X.mean(axis=0), y.mean(axis=1, keepdims=True)
        grid = np.geomspace(1, 1e-12, 60) * top * rows.mean()
        return path(X - centre, y - level, grid) @ (new_X - centre).T + level[..., None]

    folds = np.arange(len(sample.X)) % FOLDS
    errors = sum(
        ((predictions(~held, sample.X[held]) - sample.y[:, None, held]) ** 2).sum(axis=2)
        for held in folds == np.arange(FOLDS)[:, None]
    )
    return predictions(folds >= 0, sample.new_X)[np.arange(TARGETS), errors.argmin(axis=1)]


def ridge_reference(sample):
    return _reference(sample, _ridge_path, 100 * len(sample.X) * sample.X.var(axis=0).sum())


def lasso_reference(sample):
    top = fr.l1_max(sample.X, sample.y, intercept=True)[:, None]
    return _reference(sample, _lasso_path, top)


def lasso_cv_on_those_folds(X, y, **options):
    """Near n = p, which rows share a fold decides whether a sparse truth is found at all."""
    return fr.lasso_cv(X, y, folds=np.arange(len(X)) % FOLDS, **options)


#: Name: (function, reference, the ratio of errors that is a fault). One hold-out is a noisy judge.
CHOICES = {
    "lasso_cv": (lasso_cv_on_those_folds, lasso_reference, 2),
    "ridge_cv": (fr.ridge_cv, ridge_reference, 2),
    "early_stop": (fr.early_stop, ridge_reference, 2),
    "early_stop, holdout": (partial(fr.early_stop, rule="holdout"), ridge_reference, 3),
}


def soak(problems, seed, names=tuple(CHOICES)):
    """Counts by (function, fault). Prints each faulty problem."""
    faults = Counter()
    for number in range(problems):
        sample = draw(seed, number)
        for name in names:
            if (ratio := error_ratio(sample, name)) > CHOICES[name][2] or np.isnan(ratio):
                faults[name, "much worse than a wide grid"] += 1
                print(f"{name}: {ratio:.3g} times the error on {seed, number}: {sample.name}")
    return faults


def error_ratio(sample, name):
    function, reference, _ = CHOICES[name]
    with warnings.catch_warnings(action="ignore", category=fr.SolverWarning):
        found = function(sample.X, sample.y, intercept=sample.intercept).predict(sample.new_X)
        expected = reference(sample)
    errors = np.sort(np.mean((np.array([found, expected]) - sample.new_means) ** 2, axis=2))
    # With one row to spare, any score is fooled by about one target in 300: forgive the worst.
    ours, theirs = errors[:, :-1].mean(axis=1) + 0 * errors[:, -1]
    return (ours + sample.noise**2) / (theirs + sample.noise**2)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.soak_choices", description=__doc__)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    faults = soak(arguments.problems, arguments.seed)
    print(dict(faults) or "No faults.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
