"""Instances that are solved side by side agree with the general solver, and ignore each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg._solvers.lasso import routes
from fastreg._solvers.lasso.routes import PATHS

ROUTES = "tiny", "lockstep"


@pytest.fixture
def alone(monkeypatch):
    """`lasso` by one route, which may leave nothing to the general solver."""

    def fit(route, *problem, **options):
        with PATHS.forcing(route), monkeypatch.context() as patch:
            patch.setattr(routes, "path_chunk", None)
            return fr.lasso(*problem, **options)

    return fit


def general(*problem, **options):
    with PATHS.forcing("gram"):
        return fr.lasso(*problem, **options)


def correlated(rng, *shape):
    """Columns in many units, alike enough that some enter and leave again."""
    X = rng.standard_normal(shape) + 3 * rng.standard_normal((*shape[:-1], 1))
    return X * 10 ** rng.uniform(-1, 1, shape[-1])


def assert_same(fit, expected, tol=1e-8):
    assert fit.converged.all() and (fit.gap <= tol).all()
    assert_array_equal(fit.coef != 0, expected.coef != 0)
    assert_allclose(fit.coef, expected.coef, rtol=tol, atol=tol)
    assert_allclose(fit.intercept, expected.intercept, rtol=tol, atol=100 * tol)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("seed", range(16))
def test_options_combine(alone, route, seed):
    rng = np.random.default_rng(seed)
    count, p = rng.integers(1, 20), rng.integers(1, 20)
    options = {
        name: bool(seed >> bit & 1)
        for bit, name in enumerate(("intercept", "standardize", "positive"))
    }
    X, y = correlated(rng, count, 50, p) + 5, rng.standard_normal((count, 50)) + 2
    X[0, :, 0], X[-1, :, -1] = 0, 7
    if seed & 8:
        options["weights"] = rng.uniform(-0.5, 2, y.shape).clip(0)
        X[options["weights"] == 0] = y[options["weights"] == 0] = np.nan
    X, options["l2"] = X.mT.copy().mT if seed % 3 else X, rng.integers(2, size=count)
    l1 = 10 ** rng.uniform(-3, 0.1, count) * 20
    assert_same(alone(route, X, y, l1, **options), general(X, y, l1, **options))


@pytest.mark.parametrize("designs", [1, 3, 11])
@pytest.mark.parametrize("targets", [2, 5, 19])
def test_designs_and_targets_may_be_shared(rng, alone, designs, targets):
    X, y = correlated(rng, designs, 1, 40, 21), rng.standard_normal((targets, 40))
    factors = np.r_[0, np.inf, rng.uniform(0.5, 2, 19)]
    options = {"penalty_factor": factors, "intercept": True}
    for problem in (X, y, 2.0), (X, y[0], np.geomspace(0.1, 30, targets)):
        assert_same(alone("lockstep", *problem, **options), general(*problem, **options))


@pytest.mark.parametrize("route", ROUTES)
def test_columns_leave_and_return(rng, alone, route):
    X, y = correlated(rng, 40, 14, 12), rng.standard_normal((40, 14))
    fit = alone(route, X, y, 0.05)
    assert (fit.n_iter > np.count_nonzero(fit.coef, axis=1)).any()
    assert_same(fit, general(X, y, 0.05), 1e-7)


@pytest.mark.parametrize("route", ROUTES)
def test_a_fit_ignores_the_other_lanes(rng, route):
    X, y = correlated(rng, 16, 20, 9), rng.standard_normal((16, 20))
    with PATHS.forcing(route):
        expected = fr.lasso(X, y, 0.1, intercept=True)
        X[1, 0, 0], y[2], y[3], X[4], X[5, :, 1] = np.nan, 0, 1e200 * y[3], 1e-200, X[5, :, 0]
        with pytest.warns(fr.SolverWarning):
            fit = fr.lasso(X[::-1], y[::-1], 0.1, intercept=True)[::-1]
    assert_array_equal(fit.coef[6:], expected.coef[6:])
    assert_array_equal(fit.converged, np.arange(16) != 1)


def test_hard_instances_of_a_shared_design_reach_the_general_solver(rng):
    X, y = rng.standard_normal((100, 110)), rng.standard_normal((40, 100))
    for l1 in np.where(np.arange(40) % 13, 15, 0.1), 0.1:  # a few have large supports, or all
        with PATHS.forcing("lockstep"):
            assert_same(fr.lasso(X, y, l1), general(X, y, l1), 1e-7)
