import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import SolverWarning, Status, ols, ridge
from fastreg._solvers.least_squares.supports import SUPPORTS

from ..exact import exact_ridge


@pytest.mark.parametrize("route", SUPPORTS.routes)
@settings(max_examples=40)
@given(st.integers(1, 9), st.integers(1, 5), st.integers(0, 2**32), st.tuples(*[st.booleans()] * 6))
def test_equals_the_fit_to_those_columns(route, n, p, seed, flags):
    intercept, standardize, weighted, shared, penalised, repeats = flags
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (1 if shared else 4, n, p)) * 4.0 ** rng.integers(-5, 5, p)
    X = X[..., rng.integers(p, size=p)] if repeats else X
    y, support = rng.standard_normal((4, n)), rng.random((4, p)) < 0.6
    weights = np.r_[2.0, rng.integers(0, 3, n - 1)] if weighted else None
    options, l2 = {"intercept": intercept, "weights": weights}, penalised * rng.random(4)
    with SUPPORTS.forcing(route):
        fit = ridge(X, y, l2, support=support, standardize=standardize, **options)
        ranks = ols(X, y, support=support, **options).rank
    for i, A in enumerate(np.broadcast_to(X, (4, n, p)) * support[:, None]):
        coef, offset, _ = exact_ridge(A, y[i], l2[i], standardize=standardize, **options)
        assert_allclose(np.r_[fit.intercept[i], fit.coef[i]], np.r_[offset, coef], 1e-8, 1e-8)
        assert not fit.coef[i, ~support[i]].any()
        assert ranks[i] == exact_ridge(A, y[i], **options)[2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "batches",  # of X, y and support
    [((), (9000,), (9000,)), ((), (9000,), ()), ((), (), (40,)), ((3, 1, 1), (50,), (4, 1))],
)
def test_broadcasting(rng, dtype, batches):
    X, y = (
        rng.standard_normal((*batches[0], 60, 12), dtype),
        rng.standard_normal((*batches[1], 60), dtype),
    )
    support = rng.random((*batches[2], 12)) < 0.5
    fit = ols(X, y, support=support)
    kept = X.astype(float) * support[..., None, :]
    system = kept.mT @ kept + np.eye(12) * ~support[..., None]
    assert fit.coef.dtype == dtype
    assert_allclose(
        fit.coef,
        np.linalg.solve(system, kept.mT @ y[..., None])[..., 0],
        atol=1e3 * np.finfo(dtype).eps,
    )


@pytest.mark.parametrize("intercept", [False, True])
def test_a_bad_column_or_target_spoils_only_its_users(rng, intercept):
    X, y = rng.standard_normal((40, 5)), rng.standard_normal((30, 40))
    support = rng.random((30, 5)) < 0.5
    support[:, 0], support[7] = np.arange(30) == 3, False
    clean = ols(X, y, support=support, intercept=intercept)
    y[7, 0] = np.nan
    for failed in [7], [3, 7]:
        with pytest.warns(SolverWarning, match=f"{len(failed)} of 30"):
            fit = ols(X, y, support=support, intercept=intercept)
        assert_array_equal(np.flatnonzero(fit.status == Status.NOT_FINITE), failed)
        assert np.isnan(fit.coef[failed]).all()
        assert_allclose(*(np.delete(f.coef, failed, axis=0) for f in (fit, clean)), atol=1e-12)
        X[0, 0] = np.nan


def test_indices_are_no_mask():
    with pytest.raises(ValueError, match="support must be a mask"):
        ols(np.eye(3), np.ones(3), support=[0, 1, 2])
