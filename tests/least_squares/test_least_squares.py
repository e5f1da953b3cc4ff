import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit, prange
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import SolverWarning, Status, kernels, ols, ridge

from ..exact import exact_ridge

# Name: (degree, correct digits).
NIST = {
    "Norris": (1, 11.5),
    "Pontius": (2, 11.1),
    "NoInt1": (None, 13.7),
    "NoInt2": (None, 14),
    "Filip": (10, 6.4),
    "Longley": (1, 9.9),
    "Wampler1": (5, 8.6),
    "Wampler2": (5, 11.6),
    "Wampler3": (5, 8.6),
    "Wampler4": (5, 6.6),
    "Wampler5": (5, 4.6),
}


def by_svd(X, y, l2):
    u, s, v = np.linalg.svd(X.astype(float), full_matrices=False)
    s = np.where(s > 1e-12 * s[..., :1], s, np.inf)
    z = 1 / (s + np.asarray(l2)[..., None] / s)
    return ((y[..., None, :] @ u) * z[..., None, :] @ v)[..., 0, :]


def conditioned(rng, n, p, kappa):
    r = min(n, p)
    u, v = (np.linalg.qr(rng.standard_normal((size, r)))[0] for size in (n, p))
    return u * np.geomspace(1, 1 / kappa, r) @ v.T


def through_kernel(X, y, l2=0.0, **options):
    coef = np.empty(X.shape[1])
    status, intercept = kernels.ridge(X, y, l2, coef, kernels.ridge_workspace(*X.shape), **options)
    assert status == Status.CONVERGED
    return coef, intercept


def among_many(X, y, l2=0.0, **options):
    """Enough targets on one X for several chunks."""
    fit = ridge(X, np.tile(y, (200_000 // len(y) + 150_000, 1)), l2, **options)
    return fit.coef[-1], fit.intercept[-1]


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(data_dir, name):
    path, (degree, digits) = data_dir / "nist_strd" / f"{name}.dat", NIST[name]
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)", path.read_text(), re.M), float)
    table = np.loadtxt(path, skiprows=60)
    y, X = table[:, 0].copy(), table[:, 1:].copy()
    if degree:
        X = np.column_stack([np.ones(len(y)), *(X**k for k in range(1, degree + 1))])
    fit = ols(X, y)
    assert fit.rank == len(certified)
    answers = [fit.coef, through_kernel(X, y)[0], ols(X, np.tile(y, (20, 1))).coef[-1]]
    answers.append(among_many(X, y)[0])
    if degree:
        centred = ols(X[:, 1:], y, intercept=True)
        answers.append(np.r_[centred.intercept, centred.coef])
    for coef in answers:
        assert_allclose(coef, certified, rtol=10**-digits)


def test_prostate_table(data_dir):
    table = np.loadtxt(data_dir / "prostate" / "prostate.data", skiprows=1)
    book = np.genfromtxt(data_dir / "prostate" / "table_3_3.csv", delimiter=",", names=True)
    X, y, train = table[:, 1:9], table[:, 9], table[:, 10] == 1
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    fit = ols(X, y, intercept=True, weights=train)
    assert_allclose(np.r_[fit.intercept, fit.coef], book["ls"][:9], atol=5e-4)
    assert np.mean((fit.predict(X[~train]) - y[~train]) ** 2) == pytest.approx(0.521, abs=5e-4)
    assert_allclose(
        ridge(X, y, 24.3, intercept=True, weights=train).coef, book["ridge"][1:9], atol=2e-3
    )


@pytest.mark.parametrize("shape", [(50, 4), (4, 9), (70, 18)])
@pytest.mark.parametrize("kappa", [1e1, 1e3, 3e4, 1e6, 1e9])
def test_as_accurate_as_an_svd(rng, shape, kappa):
    X = conditioned(rng, *shape, kappa)
    y = X @ rng.standard_normal(shape[1])
    expected = exact_ridge(X, y)[0] if X.size <= 200 else np.linalg.lstsq(X, y)[0]
    answers = ols(X, y).coef, through_kernel(X, y)[0], among_many(X, y)[0]
    batches = ols(X, np.tile(y, (40, 1))), ols(np.tile(X, (9, 1, 1)), y)
    for coef in (*answers, *(fit.coef[-1] for fit in batches)):
        assert_allclose(coef, expected, rtol=0, atol=1e-14 * max(kappa, 100))
        assert abs(X @ coef - y).max() < 1e-13


def test_few_rows_give_the_shortest_solution(rng):
    X, y, weights = rng.standard_normal((9, 5)), rng.standard_normal(9), np.zeros(9)
    weights[[2, 6]] = 1, 3
    expected = np.linalg.pinv(X[[2, 6]]) @ y[[2, 6]]
    for fit in ols(X, y, weights=weights), ols(X[[2, 6]], y[[2, 6]]):
        assert fit.rank == 2
        assert_allclose(fit.coef, expected)


def test_constant_column_with_an_intercept(rng):
    X, y = rng.standard_normal((30, 3)), rng.standard_normal(30)
    X[:, 1] = 0.1
    assert ols(X, y, intercept=True).rank == 2
    for l2, standardize in (0, False), (0, True), (1e-30, False), (1, True):
        for l2s in l2, np.full(30, l2):
            assert not ridge(X, y, l2s, intercept=True, standardize=standardize).coef[..., 1].any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rank_ignores_units_and_rounding(rng, dtype):
    a, b, c, y = rng.standard_normal((4, 200, 40))
    start = 1e3 + a
    X = np.stack([start, start + b, b, c], axis=-1) * 10.0 ** rng.uniform(-8, 8, (200, 1, 4))
    for intercept in False, True:
        assert (ols(X.astype(dtype), y.astype(dtype), intercept=intercept).rank == 3).all()


@settings(max_examples=250)
@given(
    n=st.integers(1, 9),
    p=st.integers(1, 6),
    seed=st.integers(0, 2**32),
    log_l2=st.sampled_from([-np.inf, -40, -12, -3, 0, 30]),
    log_scale=st.sampled_from([0, 0, -100, 100]),
    flags=st.tuples(*[st.booleans()] * 6),
)
def test_against_exact_arithmetic(n, p, seed, log_l2, log_scale, flags):
    intercept, standardize, weighted, repeats, uneven, offset = flags
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-3, 4, (n, p)).astype(float), rng.standard_normal(n)
    X = X[:, rng.integers(p, size=p)] if repeats else X
    X = (X + offset * intercept * 2.0**20) * 2.0 ** (
        uneven * rng.integers(-60, 60, p) + 3 * log_scale
    )
    weights = np.r_[2, rng.integers(0, 4, n - 1)].astype(float) if weighted else None
    l2 = 10.0**log_l2 * (1 if standardize else 4.0 ** (3 * log_scale))
    options = {"intercept": intercept, "standardize": standardize, "weights": weights}
    coef, _, rank = exact_ridge(X, y, l2, **options)

    fits = ridge(X, y, l2, **options), ridge(X, np.tile(y, (9, 1)), l2, **options)
    sizes = abs(X - intercept * X.mean(axis=0)).max(axis=0)
    for found in fits[0].coef, fits[1].coef[-1], through_kernel(X, y, l2, **options)[0]:
        assert abs((found - coef) * sizes).max() <= 1e-9 * max(abs(coef * sizes).max(), 1)
    if not l2:
        assert ols(X, y, intercept=intercept, weights=weights).rank == rank


@pytest.mark.parametrize(
    ("n", "p"), [(1, 1), (32, 8), (5, 11), (100, 30), (21, 70), (3000, 3), (300, 1), (260, 200)]
)
@pytest.mark.parametrize(
    "batches",  # of X, y and l2
    [
        ((), (), ()),
        ((11,), (11,), (11,)),
        ((3, 1), (3, 40), ()),
        ((3,), (), ()),
        ((), (2, 1), (5,)),
        ((2, 1), (), (30,)),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "order", "rtol"), [("d", "C", 1e-10), ("d", "F", 1e-10), ("f", "C", 2e-4)]
)
def test_shapes_layouts_and_broadcasting(rng, n, p, batches, dtype, order, rtol):
    X = rng.standard_normal((*batches[0], n, p)).astype(dtype)
    X = X if order == "C" else X.mT.copy().mT
    y, l2 = rng.standard_normal((*batches[1], n)).astype(dtype), rng.uniform(0.1, 2, batches[2])
    for fit, expected in (ridge(X, y, l2), by_svd(X, y, l2)), (ols(X, y), by_svd(X, y, 0)):
        assert fit.coef.dtype == dtype
        assert_allclose(fit.coef, expected, rtol=0, atol=rtol * abs(expected).max())


@pytest.mark.parametrize(
    ("n", "p", "targets"), [(40, 6, 200_000), (6, 40, 200_000), (900, 170, 400)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("l2", [0.0, 0.5])
def test_one_design_for_many_targets(rng, n, p, targets, dtype, l2):
    X, y = rng.standard_normal((n, p)).astype(dtype), rng.standard_normal((targets, n), dtype)
    X[:, 1], y[7, 0] = X[:, 0], np.nan
    for options in {}, {"intercept": True, "standardize": True, "weights": np.arange(1, n + 1) % 3}:
        with pytest.warns(SolverWarning, match=f"1 of {targets}"):
            fit = ridge(X, y, l2, **options)
        assert fit.status[7] == Status.NOT_FINITE
        for i in 0, targets - 1:
            coef, intercept = through_kernel(X.astype(float), y[i].astype(float), l2, **options)
            assert_allclose(fit.coef[i], coef, atol=1e4 * np.finfo(dtype).eps)
            assert_allclose(fit.intercept[i], intercept, atol=1e4 * np.finfo(dtype).eps)


def test_many_penalties_with_uneven_columns(rng):
    X, y = rng.standard_normal((12, 4)) * [1e12, 1, 1e-12, 1], rng.standard_normal(12)
    X[:, 3] = X[:, 1]
    l2s = np.r_[0, np.geomspace(1e-30, 1e30, 30)]
    expected = [exact_ridge(X, y, l2, intercept=True)[0] for l2 in l2s]
    assert_allclose(ridge(X, y, l2s, intercept=True).coef, expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [(40, 7), (7, 40)])
@pytest.mark.parametrize("least", [1e-12, 1.0])
def test_every_target_at_every_penalty(rng, shape, least):
    X, y = rng.standard_normal(shape), rng.standard_normal((300, 1, shape[0]))
    X[0], X[:, 0], l2s = X[1], X[:, 1], np.geomspace(least, 1e3, 40)
    assert_allclose(ridge(X, y, l2s).coef, by_svd(X, y, l2s), rtol=0, atol=1e-12)


def test_some_of_several_shared_designs_are_hard(rng):
    X, y = rng.standard_normal((5, 1, 30, 6)), rng.standard_normal((5, 50, 30))
    X[1, 0], X[2, ..., 0], X[3] = conditioned(rng, 30, 6, 1e4), 0, X[3] * 1e200
    y[0, 0], y[4] = 0, y[4] * 1e-200
    fit = ols(X, y)
    assert fit.rank[:, 7].tolist() == [6, 6, 5, 6, 6]
    expected = by_svd(X, y, 0)
    assert (abs(fit.coef - expected) <= 1e-10 * abs(expected).max(axis=-1, keepdims=True)).all()


def test_large_and_rank_deficient(rng):
    X, y = (
        rng.standard_normal((700, 190)) @ rng.standard_normal((190, 400)),
        rng.standard_normal(700),
    )
    assert ols(X, y).rank == 190
    for l2 in 0, 1e-7:
        assert_allclose(ridge(X, y, l2).coef, by_svd(X, y, l2), atol=1e-13)


def test_weights_drop_and_repeat_rows(rng):
    X, y, weights = rng.standard_normal((20, 4)), rng.standard_normal(20), rng.choice([0, 1, 3], 20)
    options = {"intercept": True, "standardize": True}
    expected = ridge(X.repeat(weights, axis=0), y.repeat(weights), 2, **options)
    X[weights == 0], y[weights == 0] = np.nan, np.nan
    fit = ridge(X, y, 2, weights=weights, **options)
    assert_allclose(np.r_[fit.intercept, fit.coef], np.r_[expected.intercept, expected.coef])


@pytest.mark.parametrize("shape", [(12, 4), (60, 20)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("intercept", [False, True])
def test_bad_instances_leave_the_others_alone(rng, shape, dtype, intercept):
    X, y = rng.standard_normal((100, *shape), dtype), rng.standard_normal((100, shape[0]), dtype)
    clean = ols(X, y, intercept=intercept)
    X[3, 1, 1], y[50, 2], X[70, :, 0], y[80] = np.nan, np.inf, X[70, :, 1], 0
    with pytest.warns(SolverWarning, match="2 of 100"):
        fit = ols(X, y, intercept=intercept)
    assert np.isnan(fit.coef[[3, 50]]).all() and np.isnan(fit.intercept[[3, 50]]).all()
    assert fit.rank[70] == shape[1] - 1 and not fit.coef[80].any()
    assert_array_equal(*(np.delete(f.coef, [3, 50, 70, 80], axis=0) for f in (fit, clean)))


def test_no_positive_weight(rng):
    with pytest.warns(SolverWarning):
        fit = ridge(rng.standard_normal((5, 2)), np.ones(5), 1, weights=np.zeros(5))
    assert fit.status == Status.NOT_FINITE and np.isnan(fit.coef).all()


def test_kernels_in_a_parallel_loop(rng):
    @njit(parallel=True)
    def fit_prefixes(X, y, coef, ranks):
        for thread in prange(2):
            work = kernels.ols_workspace(*X.shape)
            for n in range(1 + thread, len(X) + 1, 2):
                _, ranks[n - 1], _ = kernels.ols(X[:n], y[:n], coef[n - 1], work)

    X, y = rng.standard_normal((40, 11)), rng.standard_normal(40)
    coef, ranks = np.empty((40, 11)), np.empty(40, int)
    fit_prefixes(X, y, coef, ranks)
    assert_array_equal(ranks, np.minimum(np.arange(1, 41), 11))
    assert_allclose(coef, [np.linalg.lstsq(X[:n], y[:n])[0] for n in range(1, 41)], atol=1e-9)


def test_kernels_refuse_wrong_sizes():
    X, y, coef, work = np.eye(40), np.ones(40), np.full(40, 7.0), kernels.ridge_workspace(40, 40)
    for arguments in (
        (X, y[:-1], 1.0, coef, work),
        (X, y, 1.0, coef[:-1], work),
        (X, y, 1.0, coef, work[:3000]),
    ):
        assert kernels.ridge(*arguments)[0] == Status.BAD_SHAPE
    assert (coef == 7).all()


def test_kernels_refuse_a_workspace_of_float32():
    X, y, coef, size = np.eye(40), np.ones(40), np.full(40, 7.0), len(kernels.ols_workspace(40, 40))
    memory = np.zeros(3 * size, np.float32)
    assert kernels.ridge(X, y, 1.0, coef, memory[:size])[0] == Status.BAD_SHAPE
    assert kernels.ols(X, y, coef, memory[:size])[0] == Status.BAD_SHAPE
    assert (coef == 7).all() and not memory.any()


def test_no_singular_system_passes_for_a_sound_one(rng):
    """Rounding leaves pivots of any sign, so a test of them fails only now and then."""
    X = rng.standard_normal((50_000, 23, 5)) @ rng.standard_normal((5, 7))
    assert (ols(X, rng.standard_normal(23)).rank == 5).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_full_set_of_dummies_loses_a_rank_to_the_intercept(dtype, rng):
    X, y = np.eye(40, dtype=dtype)[np.arange(60) % 40], rng.standard_normal(60).astype(dtype)
    fit = ols(X, y, intercept=True, weights=10 ** rng.uniform(-3, 3, (200, 60)))
    assert (fit.rank == 39).all() and abs(fit.coef).max() < 10


@pytest.mark.parametrize("batch", [(), (20,), (3000, 1)])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(12) % 3, np.arange(12) % 3])
def test_a_wide_design_loses_a_rank_to_the_intercept(rng, batch, weights):
    X, y = rng.standard_normal((*batch[1:], 12, 30)), rng.standard_normal((*batch, 12))
    fit = ols(X, y, intercept=True, weights=weights)
    present = slice(None) if weights is None else weights > 0
    X, y = X[..., present, :], y[..., present]
    assert (fit.rank == y.shape[-1] - 1).all()
    assert_allclose(fit.coef, by_svd(X - X.mean(axis=-2, keepdims=True), y, 0), atol=1e-12)
