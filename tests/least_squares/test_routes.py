"""Every route gives the same answers, on shapes that it would not be chosen for too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._batch import ABSENT
from fastreg._solvers.designs import Designs
from fastreg._solvers.filters import CONDITIONS
from fastreg._solvers.least_squares import descent, early_stopping
from fastreg._solvers.least_squares.products import multiplied
from fastreg._solvers.least_squares.routes import ROUTES
from fastreg._solvers.least_squares.spectra import SPECTRA, Use
from fastreg._solvers.least_squares.svd import SVD

from .test_descent import iterate
from .test_least_squares import by_svd

TABLES = SPECTRA, SVD, descent.ROUTES, early_stopping.ROUTES
SHAPES = [(9, 30, 5), (9, 6, 14), (1, 70, 40), (2, 12, 12)]


def mixed(rng, count, n, p):
    """The last of several designs is singular, and the one before it ill-conditioned."""
    X = rng.standard_normal((count, n, p))
    X[1:][-1:, :, 0] = X[1:][-1:, :, 1]
    X[1:][-2:-1] *= np.geomspace(1, 1e-4, p)
    return X, rng.standard_normal((count, n))


@pytest.mark.parametrize("route", ROUTES.routes)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l2", [0.0, 0.3])
def test_ridge(rng, route, shape, l2):
    X, y = mixed(rng, *shape)
    for A in X, X[-1], X.mT.copy().mT:
        centred = A - A.mean(axis=-2, keepdims=True), y - y.mean(axis=-1, keepdims=True)
        with ROUTES.forcing(route):
            fits = fr.ridge(A, y, l2), fr.ridge(A, y, l2, intercept=True)
        assert_allclose(fits[0].coef, by_svd(A, y, l2), rtol=1e-7, atol=1e-10)
        assert_allclose(fits[1].coef, by_svd(*centred, l2), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize(("table", "route"), [(t, name) for t in TABLES for name in t.routes])
@pytest.mark.parametrize("shape", SHAPES)
def test_spectra(rng, table, route, shape):
    (X, y), l2s = mixed(rng, *shape), np.geomspace(0.01, 100, 30)
    with table.forcing(route):
        path = fr.gradient_descent(X, y, [1, 9], step_size=1e-3)
        stopped = fr.early_stop(X, y + 3 * X[..., 0], rule="discrepancy", noise=2.0, step_size=1e-3)
        ridges, chosen = fr.ridge(X[:, None], y[:, None], l2s), fr.ridge_cv(X, y)
    assert_allclose(ridges.coef, by_svd(X[:, None], y[:, None], l2s), atol=1e-10)
    assert_allclose(chosen.coef, by_svd(X, y, chosen.l2), rtol=1e-6, atol=1e-10)
    for A, b, found, coef, steps in zip(X, y, path, stopped.coef, stopped.steps, strict=True):
        assert_allclose(found, iterate(A, b, 9, 1e-3)[[1, 9]], atol=1e-12)
        assert_allclose(coef, iterate(A, b + 3 * A[:, 0], steps, 1e-3)[-1], atol=1e-12)


@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
@given(st.integers(1, 20), st.integers(4, 30), st.sampled_from(["gcv", "discrepancy"]), st.data())
def test_descents_in_lanes_equal_those_by_spectra(p, count, rule, data):
    rng = np.random.default_rng([p, count])
    X, y = mixed(rng, count, 2 * p + 12, p + 1)
    y = X.sum(2) + y * rng.choice([1e-4, 1], (count, 1))
    X[rng.integers(count), 0, 0], y[rng.integers(count), 0] = rng.choice([0, 1, np.nan], 2)
    X[8:16] *= np.geomspace(1, data.draw(st.sampled_from([1, 1e-4])), p + 1)
    step = data.draw(st.sampled_from([{}, {"step_size": rng.uniform(0, 0.03, count)}]))
    stop = data.draw(st.sampled_from([{}, {"intercept": True}, {"max_steps": 9}]))
    stop = stop | {"rule": rule, "noise": None if rule == "gcv" else rng.uniform(1, 2, count)}
    path, found = {"steps": rng.integers(0, 20, (count, 2)), "l2": rng.random(count)}, []
    for ways in ("lanes", "lanes"), ("closed_form", "spectra"):
        with descent.ROUTES.forcing(ways[0]), early_stopping.ROUTES.forcing(ways[1]):
            fit = fr.early_stop(X, y, **stop, **step)
            found.append([fr.gradient_descent(X, y, **path, **step), fit.predict(X), fit.status])
            found[-1] += fit.step_size, fit.stable_step, fit.condition, fit.l2_equivalent
    for ours, expected in zip(*found, strict=True):
        assert_allclose(ours, expected, rtol=1e-3 if ours.ndim == 1 else 1e-7, atol=1e-7)


@given(st.integers(0, 8), st.integers(0, 12), st.booleans())
def test_a_tall_design_is_factored_as_by_the_svd(decades, units, factors):
    rng = np.random.default_rng([decades, units])
    left, right = (np.linalg.qr(rng.standard_normal((n, 25))).Q for n in (130, 25))
    X = left * np.logspace(0, -decades, 25) @ right * 10 ** rng.uniform(0, units, 25)
    designs, found = Designs(X[None], ABSENT, False, False), []
    for route in "gram", "svd":
        with SPECTRA.forcing(route):
            found.append(SPECTRA(designs, Use(1, 1, factors)))
    (u,), (s,), (v,) = multiplied(found[0].u), found[0].s, multiplied(found[0].v)
    assert_allclose(s, found[1].s[0], rtol=1e-8 + 1e-14 * 10.0**decades)
    assert_allclose(u.T @ u, np.eye(25), atol=1e-11)
    assert (abs(u * s @ v - X) <= 1e-9 * np.linalg.norm(X, axis=0)).all()


@pytest.mark.parametrize("shape", [(9, 30, 5), (9, 6, 14), (3, 70, 40), (5, 200, 110)])
def test_singular_values_at_any_conditioning(rng, shape):
    A = rng.standard_normal(shape)
    A[0, 0] *= 1e5
    A[1] *= 1e-170
    assert_allclose(fr.cond(A), np.linalg.cond(A), rtol=1e-9)


@pytest.mark.parametrize("route", CONDITIONS.routes)
@pytest.mark.parametrize("steps", [[5], np.arange(1, 90), [1e6, 3, 40]])
def test_condition_numbers(rng, route, steps):
    s = rng.uniform(0.1, 2, (11, 1, 5))
    z = (1 - (1 - 0.1 * s * s) ** np.array(steps)[:, None]) / s
    with CONDITIONS.forcing(route):
        assert_allclose(fr.gd_condition(s[:, 0], steps, step_size=0.1), z.max(2) / z.min(2))


def _one_at_a_time(X, y, l2, weights, **options):
    with ROUTES.forcing("one_by_one"):
        X, y = (
            np.broadcast_to(X, (*weights.shape, X.shape[-1])).copy(),
            np.broadcast_to(y, weights.shape),
        )
        return fr.ridge(X, y, l2, weights=weights, **options)


@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
@pytest.mark.parametrize("shape", [(30, 5), (6, 14), (9, 1)])
@pytest.mark.parametrize("l2", [0.0, 0.3])
@pytest.mark.parametrize(
    ("intercept", "standardize"), [(False, False), (True, False), (True, True)]
)
def test_lanes_weigh_centre_and_scale_awkward_data(rng, shape, l2, intercept, standardize):
    X, y = rng.standard_normal((19, *shape)), rng.standard_normal((19, shape[0]))
    weights = rng.uniform(0.1, 3, y.shape)
    X[0, :, 0], X[1, :, 0], X[2, 0, 0], y[3, 0] = 0.1, 0, np.nan, np.inf
    X[4, :2], y[4, :2], weights[4, :2] = np.nan, np.inf, 0
    X[5] += 1e3
    X[6] *= 1e-170 if standardize else 1
    y[7], weights[8], weights[9, 1] = 0.7, 0, 1e6
    options = {"intercept": intercept, "standardize": standardize}
    expected = _one_at_a_time(X, y, l2, weights, **options)
    for A in X, X.mT.copy().mT:
        with ROUTES.forcing("matrices"):
            fit = fr.ridge(A, y, l2, weights=weights, **options)
        assert np.flatnonzero(fit.status).tolist() == [2, 3, 8]
        assert_allclose(fit.coef, expected.coef, rtol=1e-7, atol=1e-11)
        assert_allclose(fit.intercept, expected.intercept, rtol=1e-7, atol=1e-11)
        assert fit.coef[1, 0] == 0 and not (intercept and (fit.coef[0, 0] or fit.coef[7].any()))


@pytest.mark.parametrize("intercept", [False, True])
def test_each_design_with_many_targets_gets_its_own_operator(rng, intercept):
    X, y = rng.standard_normal((3, 1, 1, 9, 4)), rng.standard_normal((3, 1, 1500, 9))
    X[1, ..., 3], X[2, ..., 0, 0] = X[1, ..., 0], np.nan
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        fit, plain = fr.ridge(X, y, [[0], [2]], intercept=intercept), fr.ols(X, y, intercept=False)
    assert (plain.rank[:, 0].T == [4, 3, 0]).all() and not fit.converged[2].any()
    for d, l2 in np.ndindex(2, 2):
        A, b = (a - intercept * a.mean(0) for a in (X[d, 0, 0], y[d, 0].T))
        expected = np.linalg.pinv(A.T @ A + 2 * l2 * np.eye(4), 1e-12) @ A.T @ b
        assert_allclose(fit.coef[d, l2], expected.T, atol=1e-10)
