import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit, prange
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso

import fastreg as fr
from bench.textbook import textbook as plain_loop
from fastreg import kernels


def textbook(X, y, l1, steps, l2, step, accelerate, w0):
    return plain_loop(X, y, l1, steps, step, l2=l2, accelerate=accelerate, w0=w0)


def objective(X, y, l1, w):
    return 0.5 * ((y - w @ X.T) ** 2).sum(-1) + l1 * abs(w).sum(-1)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-10), (np.float32, 2e-3)])
@given(
    n=st.integers(1, 50),
    p=st.integers(1, 20) | st.integers(1, 150),
    designs=st.integers(1, 5),
    targets=st.sampled_from([1, 3, 19]),
    accelerate=st.booleans(),
    warm=st.booleans(),
)
@example(n=5, p=2100, designs=1, targets=3, accelerate=True, warm=False)
@example(n=9, p=300, designs=2, targets=1, accelerate=False, warm=True)
def test_equals_the_textbook_iterates(dtype, atol, n, p, designs, targets, accelerate, warm):
    rng, batch = np.random.default_rng(n * p), (designs, targets)
    X = rng.standard_normal((designs, 1, n, p)).astype(dtype)
    y = rng.standard_normal((*batch, n)).astype(dtype)
    l1, l2 = rng.choice([0, 0.1, 3], batch), rng.choice([0, 1], batch)
    w0, steps = rng.standard_normal((*batch, p)) * warm, rng.integers(0, 25, (*batch, 4))
    found = fr.pgd(X, y, l1, steps, l2=l2, accelerate=accelerate, w0=w0 if warm else None)
    step = 1 / fr.lipschitz(X, l2).astype(float)
    assert found.dtype == dtype
    for i in np.ndindex(batch):
        expected = textbook(X[i[0], 0], y[i], l1[i], steps[i], l2[i], step[i], accelerate, w0[i])
        assert_allclose(found[i], expected, atol=atol)


@pytest.mark.parametrize("shape", [(30, 6), (30, 40), (10, 60)])
def test_a_shared_x_over_many_chunks(rng, shape):
    X, y = rng.standard_normal(shape), rng.standard_normal((20_000, shape[0]))
    found = fr.pgd(np.asfortranarray(X), y, 1, 100, step_size=1e-3)
    for i in 0, 7777, -1:
        expected = textbook(X, y[i], 1, [100], 0, 1e-3, False, np.zeros(shape[1]))
        assert_allclose(found[i], expected[0], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 1), st.sampled_from([1e-9, 1, 1e9]))
def test_lipschitz_is_within_a_tenth_above(dtype, n, p, floor, scale):
    rng = np.random.default_rng(n + p)
    U, _, Vt = np.linalg.svd(rng.standard_normal((n, p)), full_matrices=False)
    X = (scale * U * rng.uniform(floor, 1, min(n, p)) @ Vt).astype(dtype)
    assert 1 <= fr.lipschitz(X) / np.linalg.norm(X.astype(float), 2) ** 2 <= 1.1


@pytest.mark.parametrize("flat", [False, True])
def test_the_default_step_never_raises_the_objective(rng, flat):
    Q = np.linalg.qr(rng.standard_normal((40, 40)))[0]
    X = Q * np.linspace(0.9, 1, 40) @ Q if flat else np.array([[1.0, -1.0]])
    y = rng.standard_normal(len(X))
    assert np.diff(objective(X, y, 0.1, fr.pgd(X, y, 0.1, np.arange(60)))).max() <= 1e-14


def test_known_solutions(rng):
    X, y = rng.standard_normal((20, 5)), rng.standard_normal(20)
    assert_allclose(fr.pgd(np.eye(3), [2, 2, 2], 1, 100), 1)
    assert_array_equal(fr.pgd(X, 0 * y, 0.1, 50), 0)
    assert_array_equal(fr.pgd(X, y, abs(X.T @ y).max() * (1 + 1e-12), 50), 0)
    assert_array_equal(fr.pgd(0 * X, y, 0.1, 50), 0)
    assert fr.pgd(X * [1, 0, 1, 1, 1], y, 0.1, 50)[1] == 0
    assert_allclose(fr.pgd(X, y, 0, 2000), np.linalg.lstsq(X, y)[0])
    assert_allclose(fr.pgd(X, y, 0, 2000, l2=2), np.linalg.solve(X.T @ X + 2 * np.eye(5), X.T @ y))
    assert_allclose(fr.pgd(X, 1e-6 * y, 1e-6, 50), 1e-6 * fr.pgd(X, y, 1, 50))


def test_reaches_the_lasso_on_bootstraps_of_the_diabetes_data(rng):
    X, y = load_diabetes(return_X_y=True)
    rows, l1s = rng.integers(0, len(y), (6, len(y))), np.array([1, 30, 300])
    X, y = X[rows], (y - y.mean())[rows]
    found = fr.pgd(X[:, None], y[:, None], l1s, 20_000, accelerate=True)
    for b, k in np.ndindex(6, 3):
        peer = Lasso(l1s[k] / y.shape[1], fit_intercept=False, tol=1e-14, max_iter=10**6)
        assert_allclose(found[b, k], peer.fit(X[b], y[b]).coef_, atol=1e-6)


@pytest.mark.parametrize(("accelerate", "stable"), [(False, 0.5), (True, 1 / 3)])
def test_an_unstable_step_is_named(accelerate, stable):
    X, y = np.diag([2.0, 1.9, 1.8]), np.ones(3)
    assert np.isfinite(fr.pgd(X, y, 0, 50, step_size=0.999 * stable, accelerate=accelerate)).all()
    with pytest.warns(fr.SolverWarning, match=f"stable step_size is {stable:.3}"):
        found = fr.pgd(X, y, 0, [50], step_size=1.01 * stable, accelerate=accelerate)
    assert_allclose(found, textbook(X, y, 0, [50], 0, 1.01 * stable, accelerate, np.zeros(3)))


def test_soft_threshold(rng):
    x = rng.standard_normal((7, 9))
    for t in 0.5, rng.random(9), rng.random((7, 1)), rng.random((2, 1, 1)):
        assert_array_equal(fr.soft_threshold(x, t), np.sign(x) * np.maximum(abs(x) - t, 0))
    assert fr.soft_threshold(x.astype(np.float32), 0.5).dtype == np.float32
    assert [kernels.soft_threshold(v, 1.0) for v in (-3.0, 0.5, 3.0)] == [-2, 0, 2]


@njit(parallel=True)
def many_sizes(X, y, coef):
    status = np.empty(len(coef), np.int64)
    for i in prange(len(coef)):
        work = kernels.pgd_workspace(X.shape[0], X.shape[1], np.float64)
        status[i] = kernels.pgd(X[: i + 1], y[: i + 1], 0.3, 40, coef[i], work, accelerate=True)
    return status


def test_the_kernel_serves_any_smaller_problem(rng):
    X, y, coef = rng.standard_normal((40, 21)), rng.standard_normal(40), np.zeros((40, 21))
    assert not many_sizes(X, y, coef).any()
    for n in range(1, 41):
        assert_allclose(coef[n - 1], fr.pgd(X[:n], y[:n], 0.3, 40, accelerate=True), atol=1e-12)
    ones = np.ones((1, 20))
    assert many_sizes(X, y, ones) == fr.Status.BAD_SHAPE
    assert_array_equal(ones, 1)


@pytest.mark.parametrize("shape", [(200, 21), (5, 21)])
def test_nan_stays_out_of_the_padding(rng, shape):
    X, y = rng.standard_normal(shape), np.r_[np.nan, np.ones(shape[0] - 1)]
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert np.isnan(fr.pgd(X, y, 1, 5)).all()
    with pytest.warns(fr.SolverWarning, match="DIVERGED"):
        assert not np.isfinite(fr.pgd(X, np.ones(len(X)), 1, 500, step_size=10)).any()


@pytest.mark.parametrize("batch", [(), (4,)])
@pytest.mark.parametrize(
    ("dtype", "power"), [(np.float32, 80), (np.float32, -80), (np.float64, -600)]
)
def test_scales_beyond_the_dtype_are_reported(rng, batch, dtype, power):
    X, y = rng.standard_normal((*batch, 9, 3)) * 2.0**power, rng.standard_normal(9)
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert np.isnan(fr.pgd(X.astype(dtype), y.astype(dtype), 0, 5)).all()


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@given(
    seed=st.integers(0, 2**32),
    p=st.integers(1, 70),
    correlation=st.sampled_from([0, 1, 5]),
    fraction=st.sampled_from([0, 0.01, 0.1, 0.5]),
    l2=st.sampled_from([0, 3]),
    pace=st.sampled_from([1, 0.3, 1.7]),
)
def test_long_runs_leap_to_the_textbook_iterates(
    dtype, atol, seed, p, correlation, fraction, l2, pace
):
    rng, steps = np.random.default_rng(seed), [70, 333, 1500]
    X = (rng.standard_normal((50, p)) + correlation * rng.standard_normal((50, 1))).astype(dtype)
    y = (X[:, :4].sum(1) + rng.standard_normal((5, 50))).astype(dtype)
    l1, step = fraction * float(fr.l1_max(X, y[0])), pace / float(fr.lipschitz(X, l2))
    found = fr.pgd(X, y, l1, steps, l2=l2, step_size=step)
    for i in 0, 4:
        expected = textbook(X.astype(float), y[i], l1, steps, l2, step, False, np.zeros(p))
        assert_allclose(found[i], expected, atol=atol * max(abs(expected).max(), 1))


def test_a_billion_steps_end_at_the_lasso(rng):
    X, y = rng.standard_normal((60, 25)), rng.standard_normal(60)
    assert_allclose(fr.pgd(X, y, 3.0, 1e9), fr.lasso(X, y, 3.0).coef, atol=1e-12)


def test_leaps_do_not_depend_on_units(rng):
    X = rng.standard_normal((60, 40, 24), np.float32) + rng.standard_normal((60, 40, 1), np.float32)
    y, unit = X[..., :3].sum(2), np.float32(2**-42)
    assert_allclose(fr.pgd(X * unit, y * unit, 2.0**-84, 900), fr.pgd(X, y, 1.0, 900), atol=1e-5)
