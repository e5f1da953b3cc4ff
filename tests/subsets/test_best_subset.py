import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

from .references import KINDS, least_rss, problem, problems, true_rss, unit_form


def assert_least(X, y, options):
    A, b = unit_form(X, y, **options)
    sizes, least = np.arange(X.shape[1] + 1), least_rss(A, b)
    path, alone = (fr.best_subset(X, y, given, **options) for given in (sizes, sizes[:, None]))
    # Rounding moves a residual in proportion to the terms of the fit.
    terms = np.linalg.norm(b) + (abs(path.coef) @ np.linalg.norm(X, axis=0)).max()
    for rss in path.rss, true_rss(path, X, y, **options), alone.rss[:, 0]:
        assert_allclose(np.sqrt(rss), np.sqrt(least), rtol=1e-10, atol=1e-14 * terms)
    single = fr.best_subset(X, y, 1, **options)
    assert_allclose(np.sqrt(single.rss), np.sqrt(least[1]), rtol=1e-10, atol=1e-14 * terms)
    assert (np.count_nonzero(path.coef, axis=1) <= sizes).all() and not path.gap.any()
    assert np.count_nonzero(single.coef) <= 1 and single.gap == 0


@settings(max_examples=150)
@given(problems(8))
def test_it_agrees_with_trying_every_subset(drawn):
    assert_least(*drawn)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [9, 40])
def test_searches_that_reorder_their_columns_agree_too(kind, n, rng):
    assert_least(*problem(kind, n, 12, rng, noise=3), {"intercept": True})


def test_prostate(data_dir):
    """Table 3.3 of The Elements of Statistical Learning."""
    table = np.loadtxt(data_dir / "prostate" / "prostate.data", skiprows=1)
    X, y, train = table[:, 1:9], table[:, 9], table[:, 10] == 1
    fit = fr.best_subset(X[train], y[train], 2, intercept=True)
    assert_array_equal(np.flatnonzero(fit.coef), [0, 1])
    assert_allclose(np.mean((fit.predict(X[~train]) - y[~train]) ** 2), 0.492, atol=5e-4)


def test_it_finds_a_pair_that_greed_misses(rng):
    X = rng.standard_normal((30, 200))
    X[:, 150] = X[:, 70] + 0.05 * X[:, 150]
    y = X[:, 150] - X[:, 70]
    path = fr.best_subset(X, y, [2, 3, 100])
    assert_allclose(path.coef, [np.eye(200)[150] - np.eye(200)[70]] * 3, atol=1e-10)
    assert fr.forward_stepwise(X, y, 2).rss > 0.1 * y @ y


@pytest.mark.parametrize("max_nodes", [1, 5, 40])
def test_a_search_out_of_nodes_has_a_true_gap(max_nodes, rng):
    X, Y, sizes = rng.standard_normal((40, 22)), rng.standard_normal((30, 40)), np.arange(23)
    least = fr.best_subset(X, Y, sizes).rss
    with pytest.warns(fr.SolverWarning, match="raise max_nodes"):
        path = fr.best_subset(X, Y, sizes, max_nodes=max_nodes)
    assert path.n_nodes.max() == max_nodes and (path.rss > 1.001 * least).any()
    assert_array_equal(path.status, np.where(path.gap > 0, fr.Status.MAX_ITER, 0))
    assert (path.rss * (1 - path.gap) <= least * (1 + 1e-10)).all()
    assert (path.rss <= fr.forward_stepwise(X, Y, sizes).rss * (1 + 1e-10)).all()


def test_small_sizes_are_settled_when_large_ones_cannot_be(rng):
    X, y = problem("correlated", 30, 80, rng, noise=3)
    with pytest.warns(fr.SolverWarning, match="1 of 3"):
        path = fr.best_subset(X, y, [8, 1, 2], max_nodes=2000)
    assert_array_equal(path.converged, [False, True, True])
    assert_allclose(path.rss[1:], fr.best_subset(X, y, [1, 2]).rss)
    assert [*path.to_pandas().index] == [8, 1, 2]


def dummies(n, factors, rng):
    """Every level has a column, so with an intercept each factor's columns are dependent."""
    X = np.eye(4)[rng.integers(0, 4, (n, factors))].reshape(n, -1)
    return X, X[:, ::5].sum(axis=1) + rng.standard_normal(n)


def test_dependent_dummies_are_searched_in_full(rng):
    assert_least(*dummies(60, 3, rng), {"intercept": True})
    assert fr.best_subset(*dummies(200, 8, rng), np.arange(33), intercept=True).converged.all()


def test_the_bounds_prune(rng):
    X, y = problem("plain", 100, 30, rng)
    assert fr.best_subset(X, y, np.arange(31)).n_nodes.max() < 20_000
    assert fr.best_subset(np.c_[X, X], y, 60).n_nodes < 100
