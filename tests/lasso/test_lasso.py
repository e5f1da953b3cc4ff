import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit, prange
from numba.core.runtime import _nrt_python, rtsys
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet

import fastreg as fr
from fastreg import kernels

from ..optimality import objective, violation


@pytest.fixture
def tall(rng):
    return rng.standard_normal((40, 7)), rng.standard_normal(40)


@pytest.fixture(params=[(40, 7), (30, 100)], ids=["gram", "working set"])
def data(rng, request):
    X = rng.standard_normal(request.param)
    return X, X[:, :3].sum(1) + rng.standard_normal(len(X))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(2, 90)), draw(st.integers(1, 20) | st.integers(1, 300))
    X = rng.standard_normal((n, p)) + draw(st.sampled_from([0, 3])) * rng.standard_normal((n, 1))
    X = np.round(X) if draw(st.booleans()) else X
    X = X[:, rng.integers(0, p, p)] if draw(st.booleans()) else X
    y = X[:, :4].sum(1) + draw(st.sampled_from([0, 1])) * rng.standard_normal(n)
    x_scale, y_scale = (10.0 ** draw(st.sampled_from([0, -60, 60])) for _ in "xy")
    options = {name: draw(st.booleans()) for name in ("positive", "intercept", "standardize")}
    options["l2"] = draw(st.sampled_from([0, 0, 1e-3, 5])) * x_scale ** (
        2 - 2 * options["standardize"]
    )
    if draw(st.booleans()):
        options["weights"] = np.r_[1, 2, rng.integers(0, 3, n - 2)]
    if draw(st.booleans()):
        options["penalty_factor"] = rng.choice([0, 0.5, 1, 2], p, p=[0.1, 0.3, 0.3, 0.3])
    X = np.asarray(X * x_scale * 10 ** rng.uniform(-1, 1, p), order=draw(st.sampled_from("CF")))
    return X, y * y_scale, options


@settings(max_examples=500)
@given(problems(), st.sampled_from([0, 1e-5, 1e-2, 0.3]), st.booleans())
def test_converged_means_optimal(problem, fraction, warm):
    X, y, options = problem
    top = fr.l1_max(X, y, **options)
    w0 = fr.lasso(X, y[::-1], 0.1 * top, **options).coef if warm else None
    fit = fr.lasso(X, y, fraction * top, w0=w0, tol=1e-13, **options)
    assert violation(X, y, fraction * top, fit.coef, **options) < 1e-6


@given(problems())
def test_a_path_starts_at_l1_max_and_is_optimal_throughout(problem):
    X, y, options = problem
    path = fr.lasso_path(X, y, n_l1s=6, min_ratio=1e-3, tol=1e-13, **options)
    penalised = np.broadcast_to(options.get("penalty_factor", 1), X.shape[1:]) > 0
    assert not path.coef[0, penalised].any()
    assert_allclose(path.l1s, fr.l1_max(X, y, **options) * np.geomspace(1, 1e-3, 6), rtol=1e-6)
    for l1, coef in zip(path.l1s, path.coef, strict=True):
        assert violation(X, y, l1, coef, **options) < 1e-6


@pytest.mark.parametrize(
    ("n", "p", "fraction", "l2"),
    [(600, 300, 1e-3, 0), (150, 400, 1e-2, 0), (40, 1500, 1e-3, 50), (700, 200, 1e-5, 0)],
)
@pytest.mark.parametrize("positive", [False, True])
def test_large_supports_match_scikit_learn(rng, n, p, fraction, l2, positive):
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    l1, l2 = fraction * fr.l1_max(X, y), l2 + 1e-9
    fit = fr.lasso(X, y, l1, l2=l2, positive=positive, intercept=True)
    peer = ElasticNet(
        (l1 + l2) / n, l1_ratio=l1 / (l1 + l2), positive=positive, tol=1e-9, max_iter=10**5
    )
    ours, theirs = (
        objective(X, y, l1, w, l2, intercept=True) for w in (fit.coef, peer.fit(X, y).coef_)
    )
    assert ours - theirs <= max(fit.gap, 1e-13) * ours <= 1.1e-8 * ours
    assert_allclose(fit.predict(X).mean(), y.mean())


@pytest.mark.parametrize("own_weights", [False, True])
def test_a_batch_equals_its_instances(rng, data, own_weights):
    X, _ = data
    (n, p), count = X.shape, 6000
    each = {"y": rng.standard_normal((count, n)), "l1": rng.uniform(1, 9, count)}
    each |= {"l2": rng.random(count), "penalty_factor": rng.random((count, p))}
    each |= {"weights": rng.integers(0, 3, (count, n))} if own_weights else {}
    fit = fr.lasso(X, intercept=True, **each)
    for i in 0, 17, 3333, -1:
        one = fr.lasso(X, intercept=True, **{name: value[i] for name, value in each.items()})
        assert_allclose(
            np.r_[fit.coef[i], fit.intercept[i]], np.r_[one.coef, one.intercept], atol=1e-9
        )


def test_exact_zeros(data):
    X, y = data
    for arguments in (X, 0 * y, 1), (X, y, fr.l1_max(X, y)), (X, y, 1e300), (0 * X, y, 0):
        fit = fr.lasso(*arguments)
        assert_array_equal(fit.coef, 0)
        assert fit.gap == 0
    assert fr.lasso(X, y, 0.999999 * fr.l1_max(X, y)).coef.any()
    assert fr.lasso(np.c_[X, 0 * y], y, 0).coef[-1] == 0
    assert fr.lasso(np.c_[X, 0 * y + 0.1], y, 0.1, intercept=True, standardize=True).coef[-1] == 0


def test_without_a_penalty_it_is_ols_or_ridge(tall):
    X, y = tall
    assert_allclose(fr.lasso(X, y, 0).coef, np.linalg.lstsq(X, y)[0])
    ridge = np.linalg.solve(X.T @ X + 2 * np.eye(7), X.T @ y)
    assert_allclose(fr.lasso(X, y, 5, l2=2, penalty_factor=np.zeros(7)).coef, ridge)


def test_l1_max_allows_for_free_columns(tall):
    X, y = tall
    factor, free = np.array([0, 0, 1, 2, 1, 1, 3]), np.linalg.lstsq(X[:, :2], y)[0]
    top = fr.l1_max(X, y, penalty_factor=factor)
    assert top == pytest.approx(max(abs(X.T @ (y - X[:, :2] @ free))[2:] / factor[2:]))
    assert_allclose(fr.lasso(X, y, top, penalty_factor=factor).coef, np.r_[free, [0] * 5])


def test_units_do_not_matter(data):
    X, y = data
    assert_allclose(fr.lasso(X, 1e-6 * y, 1e-6).coef, 1e-6 * fr.lasso(X, y, 1).coef)
    shifted = fr.lasso(X + 1e8, y - 1e8, 1, intercept=True)
    assert_allclose(shifted.coef, fr.lasso(X, y, 1, intercept=True).coef, atol=1e-6)


def test_recovers_a_noiseless_signal(rng):
    X, w = rng.standard_normal((60, 150)), np.r_[1, -2, 3, 1, -1, np.zeros(145)]
    assert_allclose(fr.lasso(X, X @ w, 1e-6 * fr.l1_max(X, X @ w)).coef, w, atol=1e-4)


def test_small_known_answers():
    assert_allclose(fr.lasso(np.eye(3), [2, 2, 2], 1).coef, 1)
    assert_allclose(fr.lasso([[1, 1], [0, 1]], [1, 3], 0, positive=True).coef, [0, 2])


def test_nnls_matches_scipy(data):
    X, y = data
    fit = fr.lasso(X, y, 0, positive=True)
    assert np.linalg.norm(y - X @ fit.coef) == pytest.approx(nnls(X, y)[1], abs=1e-9)


def test_duplicated_columns_and_a_full_support(rng):
    X, y = rng.standard_normal((10, 40)), rng.standard_normal(10)
    single, doubled = fr.lasso(X, y, 1e-4), fr.lasso(np.c_[X, X], y, 1e-4)
    assert np.count_nonzero(single.coef) == 10
    best = objective(X, y, 1e-4, single.coef)
    assert objective(np.c_[X, X], y, 1e-4, doubled.coef) == pytest.approx(best, rel=1e-9)


def test_max_iter_returns_the_last_iterate_and_a_true_gap(data):
    X, y = data
    with pytest.warns(fr.SolverWarning, match="MAX_ITER.*max_iter") as caught:
        fit = fr.lasso(X, y, 1, max_iter=2)
    reached, best = (objective(X, y, 1, w) for w in (fit.coef, fr.lasso(X, y, 1).coef))
    assert (len(caught), fit.status, fit.n_iter) == (1, fr.Status.MAX_ITER, 2)
    assert 0 < reached - best <= fit.gap * reached < 0.5 * y @ y


def test_float32(data):
    X, y = (a.astype(np.float32) for a in data)
    fit = fr.lasso(X, y, 1)
    assert fit.coef.dtype == fit.gap.dtype == np.float32
    assert_allclose(fit.coef, fr.lasso(*data, 1).coef, atol=1e-4)
    assert not fr.lasso(X, y, fr.l1_max(X, y)).coef.any()
    with pytest.warns(fr.SolverWarning, match="PRECISION_LIMIT"):
        assert fr.lasso(X, y, 1, tol=1e-12).n_iter < 200


def test_weights_drop_and_repeat_rows(rng, data):
    X, y = data
    weights = rng.choice([0, 1, 3], len(y))
    rows, options = np.repeat(np.arange(len(y)), weights), {"intercept": True, "standardize": True}
    expected = fr.lasso(X[rows], y[rows], 2, **options)
    X[weights == 0], y[weights == 0] = np.nan, np.inf
    fit = fr.lasso(X, y, 2, weights=weights, **options)
    assert_allclose(np.r_[fit.coef, fit.intercept], np.r_[expected.coef, expected.intercept])
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert np.isnan(fr.lasso(X, y, 2, weights=0 * weights).coef).all()


def test_the_diabetes_path():
    """Efron, Hastie, Johnstone and Tibshirani (2004)."""
    X, y = load_diabetes(return_X_y=True)
    path = fr.lasso_path(X, y - y.mean(), n_l1s=2000)
    assert path.l1s[0] == pytest.approx(949.435, abs=1e-3)
    assert_array_equal(1 + np.argsort((path.coef != 0).argmax(0)), [3, 9, 4, 7, 2, 10, 5, 8, 6, 1])
    assert abs(fr.lasso(X, y - y.mean(), 0).coef).sum() == pytest.approx(3459.98, abs=0.01)


def test_a_path_keeps_the_order_of_its_penalties(data):
    X, y = data
    path = fr.lasso_path(X, y, [2, 9, 0.5], intercept=True)
    separate = fr.lasso(X, y, [2, 9, 0.5], intercept=True)
    assert_allclose(path.coef, separate.coef, atol=1e-12)
    assert_allclose(path.predict(X[:4]), separate.predict(X[:4]))


@pytest.mark.parametrize(("delta", "rho"), [(0.2, 0.243), (0.5, 0.386), (0.7, 0.499)])
def test_the_phase_transition(rng, delta, rho):
    """Donoho and Tanner's threshold for l1 recovery."""
    n, p = int(delta * 400), 400
    k = np.round(n * rho * np.array([0.75, 1.3]))
    X = rng.standard_normal((20, 1, n, p))
    w = rng.standard_normal((20, 2, p)) * (np.arange(p) < k[:, None])
    y = (X @ w[..., None])[..., 0]
    error = np.linalg.norm(fr.lasso(X, y, 1e-7 * fr.l1_max(X, y)).coef - w, axis=-1)
    below, above = (error < 1e-3).mean(0)
    assert below >= 0.9
    assert above <= 0.15


@njit(parallel=True)
def study(X, y, weights, threads, coef):
    status = np.empty(len(coef), np.int64)
    for t in prange(threads):
        work = kernels.lasso_workspace(X.shape[0], X.shape[1], np.float64)
        for i in range(t, len(coef), threads):
            n, p = 10 + i % 20, X.shape[1] - i
            A, b, rows, out = X[:n, :p], y[:n], weights[:n], coef[i, : p + 1]
            l1 = 0.1 * kernels.l1_max(A, b, work, intercept=True, weights=rows)
            status[i], _, _ = kernels.lasso(A, b, l1, out, work, intercept=True, weights=rows)
    return status


def test_the_kernel_in_a_parallel_loop_allocates_nothing(rng):
    X, y, weights = rng.standard_normal((30, 100)), rng.standard_normal(30), rng.random(30)
    coef, allocations = np.zeros((90, 101)), []
    assert not study(X, y, weights, 2, coef).any()
    for i, found in enumerate(coef):
        n, p = 10 + i % 20, 100 - i
        data = {"X": X[:n, :p], "y": y[:n], "weights": weights[:n], "intercept": True}
        fit = fr.lasso(l1=0.1 * fr.l1_max(**data), **data)
        assert_allclose(found[: p + 1], np.r_[fit.coef, fit.intercept], atol=1e-10)
    _nrt_python.memsys_enable_stats()
    for count in 2, 90:
        before = rtsys.get_allocation_stats().alloc
        study(X, y, weights, 2, coef[:count])
        allocations.append(rtsys.get_allocation_stats().alloc - before)
    assert allocations[0] == allocations[1] > 0


def test_the_kernel_refuses_wrong_sizes(tall):
    (X, y), coef, work = tall, np.ones(7), kernels.lasso_workspace(40, 7, np.float64)
    for arguments in (
        (X, y[1:], 1.0, coef, work),
        (X, y, 1.0, coef[1:], work),
        (X, y, 1.0, coef, work[:99]),
    ):
        assert kernels.lasso(*arguments)[0] == fr.Status.BAD_SHAPE
    assert_array_equal(coef, 1)


@pytest.mark.parametrize("intercept", [False, True])
def test_the_kernels_measure_work_in_bytes(tall, intercept):
    needed = len(kernels.lasso_workspace(40, 7))
    memory = np.full(4 * needed, 7, np.int8)
    fit = kernels.lasso(*tall, 1.0, np.zeros(7), memory[:needed], intercept=intercept)
    assert fit[0] == fr.Status.BAD_SHAPE
    assert np.isnan(kernels.l1_max(*tall, memory[:8], intercept=intercept))
    assert_array_equal(memory, 7)


@pytest.mark.parametrize("shape", [(3, 1), (100, 20), (20, 64), (10, 65)])
def test_a_workspace_of_the_exact_size_is_enough(rng, shape):
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    work = np.full_like(kernels.lasso_workspace(*shape, np.float64), np.nan)
    assert kernels.l1_max(X, y, work) == pytest.approx(abs(y @ X).max())
    assert kernels.lasso(X, y, 0.1, np.zeros(shape[1]), work)[0] == fr.Status.CONVERGED


@given(st.integers(1, 16), st.sampled_from([0, 0.05, 1]), st.booleans(), st.sampled_from([0, 2]))
def test_a_batch_of_few_columns(p, fraction, positive, l2):
    rng = np.random.default_rng(p)
    X, y = rng.standard_normal((99, 20, p)).cumsum(-1), rng.standard_normal((99, 20))
    X[::7, :, 0] = X[::7, :, -1]
    X = X.mT.copy().mT if positive else X
    l1 = fraction * fr.l1_max(X, y, positive=positive)
    fit = fr.lasso(X, y, l1, l2=l2, positive=positive)
    assert fraction < 1 or not fit.coef.any()
    for i in range(99):
        assert violation(X[i], y[i], l1[i], fit.coef[i], l2, positive=positive) < 1e-10


def test_a_coefficient_that_overflows_is_reported():
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        fr.lasso(np.float32([[1e-20]]), np.float32([1e20]), 0)


def test_a_path_needs_an_axis_of_penalties(tall):
    with pytest.raises(ValueError, match="l1s must have shape"):
        fr.lasso_path(*tall, 0.5)


def test_pandas_rows_in_another_order_are_refused(tall):
    X, y = pd.DataFrame(tall[0]), pd.Series(tall[1])
    assert_allclose(fr.lasso(X, y, 1).coef, fr.lasso(*tall, 1).coef)
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        fr.lasso(X, y.sort_values(), 1)


def test_columns_in_another_order_are_refused(tall):
    X = pd.DataFrame(tall[0], columns=list("abcdefg"))
    fit = fr.lasso(X, tall[1], 1.0)
    assert_array_equal(fit.predict(X), fit.predict(X.to_numpy()))
    with pytest.raises(ValueError, match="fitted columns in another order"):
        fit.predict(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"penalty_factor has the labels of X\.columns"):
        fr.lasso(X, tall[1], 1.0, penalty_factor=pd.Series(range(7), list("gfedcba")))


def test_a_timestamp_does_not_keep_other_columns_off_the_grid(rng):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    stamped = np.c_[X, 1.7e9 + rng.uniform(0, 3e7, len(X))]
    plain, found = (fr.lasso_cv(A, y, intercept=True).scores.min() for A in (X, stamped))
    assert found < 1.02 * plain
