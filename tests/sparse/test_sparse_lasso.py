"""The lasso family and `glm` on a sparse X: against the dense X, and by their own conditions."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csc_array, csr_array

import fastreg as fr
from fastreg import penalties

from .problems import problem, some_weights, targets_for

LOSSES = "squared", "logistic"


def both(function, X, *arguments, **options):
    return function(csr_array(X), *arguments, **options), function(X, *arguments, **options)


def assert_same_fit(fit, dense, atol=1e-7):
    assert_array_equal(fit.status, dense.status)
    assert_allclose(fit.coef, dense.coef, atol=atol)
    assert_allclose(fit.intercept, dense.intercept, atol=20 * atol)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(60, 12, 0.3), (30, 80, 0.3), (400, 700, 0.02)])
@pytest.mark.parametrize("intercept", [False, True])
def test_every_option(loss, shape, intercept):
    (n, p, _), rng = shape, np.random.default_rng(1)
    atol = 1e-6 if p < 100 else 1e-4  # large supports end at tol, and small ones exactly
    X, y = problem(*shape, targets=(3,))
    y, factors = targets_for(loss, y), np.r_[np.inf, 1, 0, rng.uniform(0.5, 2, p - 3)]
    for options in (
        {},
        {"standardize": True, "l2": 0.5},
        {"weights": some_weights(n), "positive": True, "standardize": True},
        {"weights": some_weights((3, n)), "offset": rng.random(n), "penalty_factor": factors},
    ):
        options |= {"loss": loss, "intercept": intercept}
        top, dense_top = both(fr.l1_max, X, y, **options)
        assert_allclose(top, dense_top, rtol=1e-8)
        l1 = top / 5 if intercept else 2.0
        fit, dense = (
            fr.lasso(csr_array(X), y, l1, **options),
            fr.lasso(X, y, l1, tol=1e-13, **options),
        )
        assert_same_fit(fit, dense, atol)
        assert fit.gap.max() <= 1e-8
        assert_same_fit(fr.lasso(csr_array(X), y, l1, w0=fit.coef / 2, **options), dense, atol)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": penalties.MCP()},
        {"penalty": penalties.Group(np.arange(300) // 4, l1_share=0.3), "standardize": True},
        {"bounds": (-0.2, 0.3), "l2": 0.1},
        {"total": 1, "positive": True},
    ],
    ids=["MCP", "groups", "bounds", "total"],
)
def test_other_penalties_and_constraints(options):
    X, y = problem(500, 300, 0.02)
    X[:, 3] = X[:, 1] = np.arange(500) % 7 == 0
    X[0, 1] = 3
    path, dense = both(fr.lasso_path, X, y, n_l1s=4, min_ratio=0.05, intercept=True, **options)
    assert_allclose(path.l1s, dense.l1s, rtol=1e-7)
    assert_same_fit(path, dense, 2e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_paths_and_resampling(loss):
    X, y = problem(targets=(2,))
    y, options = targets_for(loss, y), {"loss": loss, "intercept": True, "standardize": True}
    path, dense = both(fr.lasso_path, X, y, n_l1s=20, **options)
    assert_same_fit(path, dense, 1e-6)
    rows = {"y": y[:, ::-1], "weights": some_weights(60), "offset": np.arange(60) / 60}
    best, dense_best = both(path.best, X[::-1], **rows)
    assert_allclose(best.score, dense_best.score)
    assert_allclose(*both(path.predict, X, offset=np.ones(60)))
    chosen, dense = both(fr.lasso_cv, X, y, n_l1s=20, **options)
    assert_allclose(chosen.scores, dense.scores, rtol=1e-6)
    assert_same_fit(chosen, dense, 1e-6)
    stable, dense = both(fr.stability_selection, X, y, [8, 3], n_resamples=10, **options)
    assert_array_equal(stable.frequency, dense.frequency)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(300, 12, 0.3), (4000, 200, 0.05)])
@pytest.mark.parametrize("l2", [0, 0.5])
def test_glm(loss, shape, l2):
    (n, p, _), rng = shape, np.random.default_rng(1)
    X, y = problem(*shape, targets=(2,))
    X[:, 5], y = X[:, 4] - X[:, 6], targets_for(loss, y + 3 * rng.standard_normal(y.shape))
    for options in (
        {},
        {"intercept": True, "weights": some_weights(n), "offset": rng.random(n)},
        {"intercept": True, "support": rng.random((2, p)) < 0.7, "standardize": l2 > 0},
    ):
        fit, dense = both(fr.glm, X, y, loss, l2=l2, **options)
        assert_allclose(fit.deviance, dense.deviance)
        if p < 100 or not l2:  # or the dense fit ends in iterations, at its gap
            assert_same_fit(fit, dense)
        misses = options.get("weights", 1) * (fit.predict(X, offset=options.get("offset")) - y)
        gradient = misses @ X + l2 * fit.coef * (X.var(0) if options.get("standardize") else 1)
        assert abs(gradient * options.get("support", 1)).max() < 1e-6


@pytest.mark.parametrize("n", [60, 6000])
def test_separated_classes_have_no_solution(n):
    X, _ = problem(n, n // 20 + 4, 0.1)
    y = np.random.default_rng(0).random(n) < 0.5
    X[:, 0] = y & (np.arange(n) < 20)
    with pytest.warns(fr.SolverWarning, match="NO_SOLUTION"):
        fr.glm(csr_array(X), y, "logistic", intercept=True)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_any_scale(scale):
    X, y = problem()
    fit = fr.lasso(csr_array(X * scale), y, 2 * scale, intercept=True)
    assert_allclose(fit.coef * scale, fr.lasso(X, y, 2, intercept=True).coef, atol=1e-10)


def test_a_column_far_from_zero_keeps_its_digits():
    X, y = problem()
    X[:, 2] += 1e9
    fit, dense = both(fr.lasso, X, y, 1, intercept=True, weights=some_weights(60))
    assert_allclose(fit.coef, dense.coef, atol=1e-10)


def one_hot(*codes):
    rows = np.arange(len(codes[0]))
    return sparse.hstack([csc_array((np.ones(len(rows)), (rows, c))) for c in codes], "csc")


def assert_optimal(X, y, fit, l1, l2=0, tol=1e-6):
    """By the conditions for an optimum, from SciPy's products alone."""
    residual = y - X @ fit.coef - fit.intercept
    pulls, used = X.T @ residual - l2 * fit.coef, fit.coef != 0
    assert fit.converged and abs(residual.sum()) < 1e-9 * abs(y).sum()
    assert abs(pulls - l1 * np.sign(fit.coef))[used].max() <= tol * (l1 or 1)
    assert abs(pulls[~used]).max(initial=0) <= l1 + tol * (l1 or 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fraction", [0.3, 0.01, 0.001, 0])
def test_supports_too_large_to_factor(seed, fraction):
    rng = np.random.default_rng(seed)
    wide = sparse.random_array((1500, 4000), density=0.004, rng=rng, format="csc")
    levels = one_hot(*(rng.zipf(1.3, (2, 8000)) % 900))
    for X in wide, levels:
        y = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(X.shape[0])
        l1 = fraction * fr.l1_max(X, y, intercept=True)
        assert_optimal(X, y, fr.lasso(X, y, l1, intercept=True), l1, tol=1e-5)


def test_the_gap_is_true_when_the_steps_run_out():
    X, y = problem(400, 700, 0.02)
    with pytest.warns(fr.SolverWarning, match="MAX_ITER"):
        early = fr.lasso(csr_array(X), y, 1, max_iter=25)
    now, least = (
        ((y - X @ w) ** 2).sum() / 2 + abs(w).sum() for w in (early.coef, fr.lasso(X, y, 1).coef)
    )
    assert 0 < now - least <= early.gap * now


def test_users_and_films(data_dir):
    ratings = np.load(data_dir / "movielens/movielens.npz")
    X, y = one_hot(ratings["user"], ratings["film"]), ratings["rating"].astype(float)
    for l1 in 10, 0.5:
        assert_optimal(X, y, fr.lasso(X, y, l1, intercept=True), l1, tol=1e-5)
    assert_optimal(X, y, fr.ridge(X, y, 5, intercept=True), 0, 5)
    # Each set of columns sums to the intercept's, so the shortest fit has effects that sum to 0.
    effects = fr.ridge(X, y, 0, intercept=True).coef
    assert_allclose([part.sum() for part in np.split(effects, [943])], 0, atol=1e-8)


def test_nothing_is_made_dense():
    rng, weights = np.random.default_rng(0), some_weights(20_000)
    X = sparse.random_array((20_000, 30_000), density=1e-4, rng=rng, format="csr")
    y, options = (
        X @ rng.random(30_000),
        {"intercept": True, "standardize": True, "weights": weights},
    )

    def fit_all(X, y, **options):
        fr.lasso(X, y, fr.l1_max(X, y, **options) / 3, **options).predict(X)
        fr.ridge(X, y, 1e4, **options)
        fr.glm(X, y > 0.5, "logistic", l2=1e4, **options)

    fit_all(X[:50, :50] + sparse.eye_array(50), y[:50], **options | {"weights": weights[:50]})
    tracemalloc.start()
    try:
        fit_all(X, y, **options)
        assert tracemalloc.get_traced_memory()[1] < 8 * 20_000 * 30_000 / 100
    finally:
        tracemalloc.stop()


def test_an_empty_working_set_reads_no_unwritten_memory(monkeypatch):
    empty = np.empty

    def poisoned(shape, dtype=float, *rest, **options):
        array = empty(shape, dtype, *rest, **options)
        array.fill(np.nan if array.dtype.kind == "f" else 0)
        return array

    X, y = csr_array((9, 3)), np.arange(9) % 2
    fr.lasso(X, y, 0, loss="logistic")  # Numba must compile with the real one
    monkeypatch.setattr(np, "empty", poisoned)
    assert fr.lasso(X, y, 0, loss="logistic").converged
