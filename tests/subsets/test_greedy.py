import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp

import fastreg as fr
from fastreg._solvers.subsets import PURSUITS

from .references import problem, problems, residual, rss_of, true_rss, unit_form

GREEDY = pytest.mark.parametrize("method", [fr.omp, fr.forward_stepwise])


@pytest.fixture(params=PURSUITS.routes)
def route(request):
    with PURSUITS.forcing(request.param):
        yield


@GREEDY
@settings(max_examples=150)
@given(problems(20), st.sampled_from([*PURSUITS.routes]))
def test_each_step_takes_the_best_column_and_refits(method, drawn, route):
    X, y, options = drawn
    (A, b), p = unit_form(X, y, **options), X.shape[1]
    with PURSUITS.forcing(route):
        path = method(X, y, np.arange(p + 1), **options)
    tolerance = {"rtol": 1e-5, "atol": 1e-12 * b @ b}
    assert_allclose(path.rss, true_rss(path, X, y, **options), **tolerance)
    assert_allclose(path.rss[-1], rss_of(A, b, range(p)), **tolerance)
    assert_array_equal(path.n_nonzero, np.count_nonzero(path.coef, axis=1))
    for k in range(path.n_nonzero[-1]):
        before, after = (set(np.flatnonzero(w)) for w in path.coef[k : k + 2])
        (new,) = after - before
        assert_allclose(path.rss[k + 1], rss_of(A, b, after), **tolerance)
        if method is fr.omp:
            pulls = abs(residual(A, b, before) @ A)
            assert pulls[new] >= pulls.max() - 1e-7 * np.linalg.norm(b)
        else:
            least = min(rss_of(A, b, before | {j}) for j in range(p))
            assert_allclose(path.rss[k + 1], least, **tolerance)


def test_omp_agrees_with_scikit_learn_for_columns_of_any_length(route, rng):
    X, Y = rng.standard_normal((30, 90)), rng.standard_normal((40, 30))
    X /= np.linalg.norm(X, axis=0)
    units = 10 ** rng.uniform(-150, 150, 90)
    expected = orthogonal_mp(X, Y.T, n_nonzero_coefs=9).T
    assert_allclose(fr.omp(X * units, Y, 9).coef * units, expected, atol=1e-10)
    assert_allclose(fr.omp(np.stack([X] * 40), 1e-170 * Y, 9).coef * 1e170, expected, atol=1e-10)


@GREEDY
def test_a_target_of_zeros_gives_zeros(method, route, rng):
    fit = method(rng.standard_normal((9, 5)), np.zeros(9), 3)
    assert fit.converged and not fit.coef.any() and fit.rss == fit.n_nonzero == 0


@GREEDY
@pytest.mark.parametrize("dtypes", ["dd", "ff", "fd", "df"])
@pytest.mark.parametrize("offset", [0, 100])
def test_it_stops_at_the_exact_fit(method, dtypes, offset, route, rng):
    X = rng.standard_normal((80, 120)).astype(dtypes[0])
    w = rng.permuted(np.tile(np.r_[3, -2, 1, 0.01, np.zeros(116)], (50, 1)), axis=1)
    fit = method(X, (w @ X.T + offset).astype(dtypes[1]), 500, intercept=offset > 0)
    assert_array_equal(fit.coef != 0, w != 0)
    assert_allclose(fit.coef, w, atol=1e-12 if dtypes[1] == "d" else 1e-5)


@pytest.mark.parametrize("method", [fr.omp, fr.forward_stepwise, fr.best_subset])
def test_rounding_is_no_direction(method, rng):
    celsius, wind = rng.normal(15, 5, (2, 60))
    X = np.c_[celsius, celsius + 273.15, wind].astype(np.float32)
    fit = method(X, celsius - wind + rng.standard_normal((100, 60)), 3, intercept=True)
    assert (fit.n_nonzero == 2).all() and abs(fit.coef).max() < 2


@pytest.mark.parametrize("method", [fr.omp, fr.forward_stepwise, fr.best_subset])
def test_polynomials_keep_their_digits(method):
    x = np.linspace(0, 1, 50)
    X, y = np.vander(x, 12), np.cos(9 * x)
    fit = method(X, y, 12)
    assert_allclose([fit.rss, true_rss(fit, X, y)], rss_of(*unit_form(X, y), range(12)), 1e-5)


def test_coefficients_that_overflow_are_nan(rng):
    X, y = problem("plain", 20, 5, rng)
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert np.isnan(fr.omp(1e-200 * X, 1e200 * y, 2).coef).all()


def test_noise_stops_at_the_first_size_that_meets_it(route, rng):
    X, y = problem("plain", 40, 60, rng)
    weights, noise = rng.uniform(1, 3, 40), np.array([100, 2, 0.5, 0.01, 0])
    path = fr.omp(X, y, np.arange(41), weights=weights)
    first = [np.argmax(path.rss <= weights.sum() * level**2 + 1e-20) for level in noise]
    assert_allclose(fr.omp(X, y, noise=noise, weights=weights).coef, path.coef[first], atol=1e-9)
    capped = fr.omp(X, y, 7, noise=noise, weights=weights)
    assert_array_equal(capped.n_nonzero, np.minimum(first, 7))
    assert fr.omp(X, y).n_nonzero == 40


def test_noise_that_no_fit_meets_is_reported(rng):
    X, y = problem("plain", 40, 6, rng)
    with pytest.warns(fr.SolverWarning, match="noise is below"):
        fit, path = fr.omp(X, y, noise=0.01), fr.omp(X, y, [3, 100], noise=0.01)
    assert_array_equal(path.status, [0, fr.Status.RULE_NOT_MET])
    assert fit.status == fr.Status.RULE_NOT_MET
    assert_allclose(fit.coef, np.linalg.lstsq(X, y)[0])


@pytest.mark.parametrize("method", [fr.omp, fr.forward_stepwise, fr.best_subset])
def test_sizes_come_in_any_order_and_may_differ_by_instance(method, rng):
    X, Y = rng.standard_normal((20, 7)), rng.standard_normal((2, 20))
    sizes = np.array([[5, 0, 2, 2], [1, 99, 3, 7]])
    path = method(X, Y, sizes)
    assert isinstance(path, fr.SubsetPath) and path.predict(X).shape == (2, 4, 20)
    for (i, k), size in np.ndenumerate(sizes):
        assert_allclose(path.coef[i, k], method(X, Y[i], size).coef, atol=1e-12)
    for bad in -1, [2, 1.5], np.nan:
        with pytest.raises(ValueError, match="sizes must be whole and at least 0"):
            method(X, Y, bad)
