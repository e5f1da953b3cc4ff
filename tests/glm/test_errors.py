import re

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._solvers.glm.routes import ROUTES

from .test_glm import draw, route  # noqa: F401

FAMILIES = {
    "squared": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}


def reference(loss, errors, X, y, weights, offset=None):
    """statsmodels' fit of the rows with weight. A loss of None is `ols`."""
    kept, robust = weights > 0, errors == "robust"
    if loss is None:
        return sm.WLS(y[kept], X[kept], weights[kept]).fit(
            cov_type="HC3" if robust else "nonrobust"
        )
    offset = None if offset is None else offset[kept]
    model = sm.GLM(y[kept], X[kept], FAMILIES[loss], offset, var_weights=weights[kept])
    return model.fit(cov_type="HC0" if robust else "nonrobust", tol=1e-14, atol=0, rtol=1e-12)


@pytest.mark.parametrize("errors", ["classical", "robust"])
@pytest.mark.parametrize("loss", [None, *FAMILIES])
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32), p=st.integers(2, 9), shared=st.booleans())
def test_every_field_agrees_with_statsmodels(loss, errors, seed, p, shared):
    rng, n, batch = np.random.default_rng(seed), 70 + seed % 9, 10
    X, constant = rng.standard_normal((1 if shared else batch, n, p)), seed % 3
    y = draw(rng, loss, 0.5 * X[..., 0] + np.zeros((batch, 1)))
    X = (X + 1) * 10 ** rng.uniform(-2, 2, p)
    if constant == 1:  # the caller's own column
        X[..., 0] = 3
    every = {
        "weights": rng.choice([0, 0.5, 1, 3], (rng.choice([1, batch]), n)),
        "support": np.c_[np.ones((batch, 2), bool), rng.random((batch, p - 2)) < 0.7],
        "contrasts": rng.standard_normal((rng.choice([1, batch]), 3, p)),
    } | ({"offset": rng.normal(0, 0.3, (batch, n))} if loss else {})
    options = {name: value for name, value in every.items() if rng.random() < 0.5}
    own = {name: value[-1] for name, value in options.items()}
    used, weights = own.get("support", np.ones(p, bool)), own.get("weights", np.ones(n))
    A = np.c_[X[-1][:, used], np.ones((n, constant // 2))]
    expected = reference(loss, errors, A, y[-1], weights, own.get("offset"))
    rows = own["contrasts"][:, used] if "contrasts" in own else np.eye(used.sum())
    test = expected.t_test(np.c_[rows, np.zeros((len(rows), constant // 2))])
    known = slice(None) if "contrasts" in own else used
    for name in ROUTES.routes:
        with ROUTES.forcing(name):
            call = options | {"intercept": constant == 2, "errors": errors}
            fit = fr.glm(X, y, loss, **call) if loss else fr.ols(X, y, **call)
        assert_allclose(fit.stderr[-1, known], test.sd.ravel(), 1e-6)
        assert_allclose(fit.statistic[-1, known], test.tvalue.ravel(), 1e-6, 1e-6)
        assert_allclose(fit.effect[-1, known] / test.sd.ravel(), test.tvalue.ravel(), 1e-6, 1e-6)
        assert_allclose(fit.p_value[-1, known], test.pvalue.ravel(), 1e-4)
        assert np.isnan(fit.stderr[-1]).sum() == fit.stderr.shape[1] - len(rows)
        assert_allclose(
            fit.intercept_stderr[-1], expected.bse[-1] if constant == 2 else np.nan, 1e-6
        )
        assert fit.dof[-1] == expected.df_resid
        assert_allclose(fit.deviance[-1], expected.deviance if loss else expected.ssr, 1e-9)
        if loss is None:
            assert_allclose(fit.r2[-1], expected.rsquared, atol=1e-9)
            assert fit.rank[-1] == used.sum()
        elif constant:
            assert_allclose(fit.r2[-1], 1 - expected.deviance / expected.null_deviance, atol=1e-7)


@pytest.mark.parametrize(("name", "loss"), [("spector", "logistic"), ("randhie", "poisson")])
def test_real_tables(route, name, loss):  # noqa: F811
    data = getattr(sm.datasets, name).load_pandas()
    fit = fr.glm(data.exog, data.endog, loss, intercept=True, errors="classical")
    model = sm.Logit if loss == "logistic" else sm.Poisson
    expected = model(data.endog, sm.add_constant(data.exog, prepend=False)).fit(disp=False)
    assert_allclose(np.r_[fit.coef, fit.intercept], expected.params, 1e-6)
    assert_allclose(np.r_[fit.stderr, fit.intercept_stderr], expected.bse, 1e-6)
    assert_allclose(fit.predict(data.exog), expected.predict(), 1e-6)


@pytest.mark.parametrize(
    ("name", "degree", "digits"),
    [
        ("Norris", 1, 11),
        ("Pontius", 2, 10),
        ("Longley", 1, 10),
        ("Wampler4", 5, 9),
        ("Filip", 10, 6),
    ],
)
def test_nists_certified_errors(data_dir, route, name, degree, digits):  # noqa: F811
    path = data_dir / "nist_strd" / f"{name}.dat"
    table = np.loadtxt(path, skiprows=60)
    certified = np.array(re.findall(r"^ +B\d+ +\S+ +(\S+)", path.read_text(), re.M), float)
    X = table[:, 1:] ** np.arange(1, degree + 1)
    fit = fr.ols(X, table[:, 0], intercept=True, errors="classical")
    assert_allclose(np.r_[fit.intercept_stderr, fit.stderr], certified, 10.0**-digits)


@pytest.mark.parametrize("errors", ["classical", "robust"])
def test_what_the_data_cannot_determine_is_nan(rng, route, errors):  # noqa: F811
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    plain = fr.ols(X, y, intercept=True, errors=errors)
    twins = np.c_[X, 1e4 * X[:, 0]]
    assert_allclose(
        fr.ols(twins, y, intercept=True, errors=errors).stderr, [np.nan, plain.stderr[1], np.nan]
    )
    summed = fr.ols(twins, y, intercept=True, errors=errors, contrasts=[[1, 0, 1e4]])
    assert_allclose(np.r_[summed.statistic, summed.dof], [plain.statistic[0], 27])
    constant = fr.ols(np.c_[X, np.full(30, 5)], y, intercept=True, errors=errors)
    assert_allclose(
        np.r_[constant.stderr, constant.intercept_stderr], [*plain.stderr, np.nan, np.nan]
    )
    for rows in 1, 2:
        pixel = fr.ols(X, y, weights=np.arange(30) < rows, errors=errors)
        assert np.isnan(pixel.stderr).all() and np.isnan(pixel.p_value).all()


def test_a_row_with_its_own_column_spoils_only_that_robust_error(rng, route):  # noqa: F811
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    fit = fr.ols(np.c_[X, np.arange(30) == 0], y, errors="robust")
    assert_allclose(fit.stderr, [*fr.ols(X[1:], y[1:], errors="robust").stderr, np.nan])


@pytest.mark.parametrize("errors", ["classical", "robust"])
def test_hubers_errors_match_the_spread_of_its_fits(rng, errors):
    X = rng.standard_normal((300, 2))
    fit = fr.glm(X, rng.standard_t(2, (2000, 300)), fr.losses.Huber(1.0), errors=errors)
    assert_allclose(fit.stderr.mean(0), fit.coef.std(0), rtol=0.07)


@pytest.mark.parametrize("errors", ["classical", "robust"])
@pytest.mark.parametrize("delta", [0.001, 0.05, 0.3])
def test_hubers_tests_keep_their_level_at_a_small_delta(rng, errors, delta):
    X, y = rng.standard_normal((100, 5)), rng.standard_normal((300, 100))
    fit = fr.glm(X, y, fr.losses.Huber(delta), intercept=True, errors=errors)
    assert (fit.p_value < 0.05).mean() < 0.1


@pytest.mark.parametrize("errors", ["classical", "robust"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_is_no_discovery(rng, route, errors, dtype):  # noqa: F811
    X = rng.standard_normal((40, 3)).astype(dtype)
    y = np.array([np.full(40, 0.1), 3 * X[:, 0] + 1, 1e3 + rng.standard_normal(40)], dtype)
    fit = fr.ols(X, y, intercept=True, errors=errors)
    assert np.isnan(fit.p_value[:2]).all() and np.isfinite(fit.p_value[2]).all()
    assert np.isnan(fit.r2[0]) and fit.r2[1] == pytest.approx(1)
    counts = fr.glm(X, np.full(40, 3, dtype), "poisson", intercept=True, errors=errors)
    assert np.isnan(counts.r2) and not (counts.p_value < 0.99).any()


def test_the_sandwich_has_no_error_for_a_level_seen_once(route):  # noqa: F811
    X, y = np.eye(3)[[0, 0, 0, 1, 1, 1, 2]], np.array([3.0, 4, 7, 1, 5, 2, 2])
    fit = fr.glm(X, y, "poisson", errors="robust")
    expected = reference("poisson", "robust", X[:6, :2], y[:6], np.ones(6))
    assert_allclose(fit.stderr, [*expected.bse, np.nan], rtol=1e-6)


def test_each_set_of_contrasts_has_its_own_errors(rng):
    X, y = rng.standard_normal((30, 3)), rng.standard_normal((1, 40_000, 30))
    contrasts = rng.standard_normal((2, 1, 1, 3))
    fit = fr.ols(X, y, errors="classical", contrasts=contrasts)
    for k, rows in enumerate(contrasts):
        assert_allclose(fit.stderr[k], fr.ols(X, y[0], errors="classical", contrasts=rows).stderr)


def test_raw_years_give_the_errors_of_centred_ones(rng):
    years, y = np.arange(1990.0, 2022)[:, None], rng.poisson(20, 32)
    fit = fr.glm(years ** [1, 2, 3], y, "poisson", intercept=True, errors="classical")
    expected = reference("poisson", "classical", (years - 2005) ** [0, 1, 2, 3], y, np.ones(32))
    assert_allclose([fit.coef[2], fit.stderr[2]], [expected.params[3], expected.bse[3]], rtol=1e-5)


def test_columns_that_differ_by_float32_rounding_count_as_one(rng):
    celsius, noise, y = rng.normal(15, 8, 200), rng.standard_normal(200), rng.integers(2, size=200)
    X = np.c_[celsius, celsius + 273.15, noise].astype(np.float32)
    fit = fr.glm(X, y, "logistic", intercept=True, errors="classical")
    expected = reference("logistic", "classical", np.c_[celsius, noise, y * 0 + 1], y, np.ones(200))
    assert_allclose(fit.coef, expected.params[[0, 0, 1]] / [2, 2, 1], atol=1e-4)
    assert_allclose(fit.stderr, [np.nan, np.nan, expected.bse[1]], rtol=1e-4)
