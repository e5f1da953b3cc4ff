import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

import fastreg as fr
from bench.soak_subsets import least_norm, soak
from fastreg._solvers.subsets import PURSUITS


@pytest.fixture(params=PURSUITS.routes, autouse=True)
def route(request):
    with PURSUITS.forcing(request.param):
        yield


def sparse_problem(rng, count=10, k=14):
    X, w = rng.standard_normal((50, 128)), np.zeros((count, 128))
    w[:, :k] = rng.standard_normal((count, k))
    w = rng.permuted(w, axis=1)
    return X, w, w @ X.T


@pytest.mark.parametrize("k", [14, 30])
def test_it_reaches_the_optimum_of_a_linear_program(k, rng):
    X, _, Y = sparse_problem(rng, k=k)
    fit = fr.basis_pursuit(X, Y)
    assert_allclose(fit.predict(X), Y, atol=1e-11)
    objective, least = abs(fit.coef).sum(axis=1), np.array([least_norm(X, y) for y in Y])
    assert_allclose(objective, least, rtol=1e-9)
    assert (objective * (1 - fit.gap) <= least * (1 + 1e-11)).all()
    assert fit.gap.max() < 1e-9 and fit.n_iter.max() < 150


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_a_sparse_signal_comes_back_with_its_zeros(dtype, atol, rng):
    X, w, Y = sparse_problem(rng, 200, k=7)
    fit = fr.basis_pursuit(X.astype(dtype), Y.astype(dtype))
    assert_allclose(fit.coef, w, atol=atol)
    assert_array_equal(fit.coef != 0, w != 0)


@pytest.mark.parametrize("positive", [False, True])
def test_a_target_out_of_range_has_no_solution(positive, rng):
    X = rng.uniform(0, 1, (20, 50)) if positive else rng.standard_normal((20, 6))[:, [0, *range(6)]]
    y = rng.standard_normal(20)
    with pytest.warns(fr.SolverWarning, match="no w has Xw = y"):
        fit = fr.basis_pursuit(X, [y, X.sum(axis=1), 0 * y], positive=positive)
    assert_array_equal(fit.status, [fr.Status.NO_SOLUTION, 0, 0])
    closest = nnls(X, y)[0] if positive else np.linalg.lstsq(X, y)[0]
    assert_allclose(fit.predict(X)[0], X @ closest, atol=1e-12)
    assert not fit.coef[2].any()


def test_columns_in_very_different_units_are_certified(rng):
    X, _, Y = sparse_problem(rng, 300)
    X *= 10 ** rng.uniform(-4, 4, 128)
    fit = fr.basis_pursuit(X, Y)
    assert fit.converged.all()
    assert_allclose(abs(fit.coef[0]).sum(), least_norm(X, Y[0]), rtol=1e-8)


def test_an_offset_in_float32_costs_no_more_than_its_rounding(rng):
    X, y = rng.standard_normal((30, 90), np.float32), np.float32(1e5 + rng.normal(0, 0.1, 30))
    fit = fr.basis_pursuit(X, y, intercept=True)
    assert np.std(y - fit.predict(X.astype(float))) <= np.spacing(y[0])


def test_the_rounding_of_x_is_no_bar_to_a_solution(rng):
    X, w = rng.standard_normal((40, 9)), rng.standard_normal((20, 9))
    assert_allclose(fr.basis_pursuit(X.astype(np.float32), w @ X.T).coef, w, atol=1e-6)


def test_a_sparser_exact_fit_is_not_mistaken_for_the_shortest(rng):
    X, w, Y = sparse_problem(rng, k=3)
    fit = fr.basis_pursuit(np.c_[X, 1e-3 * Y.T], Y)
    assert_allclose(fit.coef, np.c_[w, np.zeros((len(w), len(w)))], atol=1e-11)


def test_running_out_of_iterations_is_reported(rng):
    X, _, Y = sparse_problem(rng)
    with pytest.warns(fr.SolverWarning, match="raise max_iter"):
        fit = fr.basis_pursuit(X, Y, max_iter=3)
    assert (fit.status == fr.Status.MAX_ITER).all() and np.isnan(fit.gap).all()


def test_a_slice_of_the_soak_has_no_fault():
    assert not soak(seed=0, count=300)
