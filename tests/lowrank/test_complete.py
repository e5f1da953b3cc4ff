import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn import datasets

import fastreg as fr
from bench.lowrank_numpy import svt_by_svd
from bench.lowrank_problems import nuclear_norm, sampled
from bench.soak_completion import soak
from fastreg._solvers.lowrank import completion
from fastreg._solvers.lowrank.tables import STORAGE

# (shape, observed share) for the kernel, for dense storage, and for observed cells alone.
ROUTES = [((60, 50), 0.7), ((130, 800), 0.5), ((300, 350), 0.18)]


def problem(shape, share, rank=2, noise=0.0):
    M, L = sampled(shape, rank, share * np.prod(shape))
    return M + noise * np.random.default_rng(1).standard_normal(shape), L


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


@contextmanager
def forcing(route):
    outer, inner = ("kernel", "full") if route == "kernel" else ("factors", route)
    with completion.ROUTES.forcing(outer), STORAGE.forcing(inner):
        yield


def objective(M, Z, penalty):
    return 0.5 * np.nansum((M - Z) ** 2) + penalty * nuclear_norm(Z) if penalty else nuclear_norm(Z)


@pytest.mark.parametrize("penalty", [0, 0.05, 1, 100])
def test_against_a_convex_solver(penalty):
    import cvxpy as cp

    M = problem((9, 12), 0.6, noise=0.3)[0]
    Z = cp.Variable(M.shape)
    misfit = (Z - np.nan_to_num(M))[np.isfinite(M)]
    if penalty:
        program = cp.Problem(cp.Minimize(cp.sum_squares(misfit) / 2 + penalty * cp.normNuc(Z)))
    else:
        program = cp.Problem(cp.Minimize(cp.normNuc(Z)), [misfit == 0])
    optimum = program.solve(cp.CLARABEL)
    for tol in 1e-2, 1e-8:
        result = fr.complete(M, penalty, center=False, tol=tol)
        assert -1e-7 <= 1 - optimum / objective(M, result.matrix, penalty) <= result.gap + 1e-7
        assert result.gap <= tol


def assert_fixed_point(M, penalty):
    """The optimum is the thresholding of itself with the observed cells put back."""
    Z = fr.complete(M, penalty, center=False, tol=1e-10).matrix
    again = svt_by_svd(np.where(np.isnan(M), Z, M), penalty)
    assert np.linalg.norm(again - Z) <= 1e-5 * np.linalg.norm(np.nan_to_num(M))


@given(
    m=st.integers(1, 25),
    n=st.integers(1, 25),
    penalty=st.sampled_from([0.03, 0.5, 3]),
    offset=st.sampled_from([0, 10]),
    seed=st.integers(0, 1000),
)
def test_optimality_on_random_tables(m, n, penalty, offset, seed):
    rng = np.random.default_rng(seed)
    M = offset + rng.standard_normal((m, n))
    M[1:, 1:][rng.random((m - 1, n - 1)) < 0.5] = np.nan
    assert_fixed_point(M, penalty)


@pytest.mark.parametrize("route", ["kernel", *STORAGE.routes])
@pytest.mark.parametrize(("shape", "share"), [((60, 50), 0.7), ((9, 70), 0.5), ((90, 120), 0.18)])
def test_optimality_on_every_route(route, shape, share):
    M = problem(shape, share, noise=0.3)[0]
    M[0] = 1  # links every column
    with forcing(route):
        assert_fixed_point(M, 2.0)


@pytest.mark.parametrize("route", STORAGE.routes)
@pytest.mark.parametrize("center", [None, True])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_every_route_standardises_and_chooses_as_the_kernel_does(route, center, turn):
    M = problem((60, 40), 0.6, noise=0.3)[0] + 20 * (np.arange(40) % 3)
    M[:, 3] *= 1e3
    expected = fr.complete(turn(M), center=center)
    with forcing(route):
        fit = fr.complete(turn(M), center=center)
        same = fr.complete(turn(M), expected.penalty, center=center)
    assert fit.penalty == pytest.approx(expected.penalty, rel=0.1)
    assert np.abs(turn(same.matrix - expected.matrix) / np.nanstd(M, 0)).max() < 1e-3


@pytest.mark.parametrize(("shape", "share"), ROUTES)
@pytest.mark.parametrize(("dtype", "scale"), [(float, 1e-200), (float, 1e200), (np.float32, 1e37)])
def test_exact_recovery(shape, share, dtype, scale):
    M, L = problem(shape, share)
    M = (scale * M).astype(dtype)
    result = fr.complete(M, 0)
    assert result.matrix.dtype == dtype and result.rank == 2
    assert error(result.matrix / scale, L) < (1e-3 if dtype == np.float32 else 1e-5)
    np.testing.assert_array_equal(result.matrix[np.isfinite(M)], M[np.isfinite(M)])


def test_the_example_of_cai_candes_and_shen():
    M, L = sampled((1000, 1000), 10, 119_400)
    result = fr.complete(M, 0)
    assert result.rank == 10 and result.n_iter < 250
    assert error(result.matrix, L) <= 1e-5


@pytest.mark.parametrize(("shape", "share"), ROUTES)
def test_the_chosen_penalty_is_near_the_best_and_reproduces_the_fit(shape, share):
    M, L = problem(shape, share, noise=0.5)
    result = fr.complete(M)
    others = fr.complete(M, result.penalty * np.array([1, 0.25, 0.5, 2, 4])).matrix
    np.testing.assert_array_equal(fr.complete(M, result.penalty).matrix, result.matrix)
    assert error(result.matrix, L) <= 1.15 * min(error(Z, L) for Z in others)


@pytest.mark.parametrize(("shape", "share"), ROUTES)
def test_without_noise_the_chosen_penalty_is_zero(shape, share):
    M, L = problem(shape, share)
    result = fr.complete(M)
    assert result.penalty == 0 and result.rank == 2
    assert error(result.matrix, L) < 1e-5


def test_centring_absorbs_row_and_column_offsets(rng):
    M = problem((40, 30), 0.6, noise=0.3)[0]
    offsets = 1e4 + 100 * rng.standard_normal((40, 1)) + 100 * rng.standard_normal(30)
    shifted = fr.complete(M + offsets, center=True).matrix - offsets
    np.testing.assert_allclose(shifted, fr.complete(M, center=True).matrix, atol=1e-3)


@pytest.mark.parametrize(("shape", "share"), ROUTES)
@pytest.mark.parametrize("penalty", [0, "cv"])
def test_a_wholly_missing_line_is_nan(shape, share, penalty):
    M, L = problem(shape, share)
    M[3], M[:, 5] = np.nan, np.nan
    with pytest.warns(fr.SolverWarning, match="wholly missing"):
        Z = fr.complete(M, penalty).matrix
    assert np.isnan(Z[3]).all() and np.isnan(Z[:, 5]).all()
    rest = np.ix_(np.arange(shape[0]) != 3, np.arange(shape[1]) != 5)
    assert error(Z[rest], L[rest]) < 1e-5


@pytest.mark.parametrize("penalty", [0, 1, "cv"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (6, 4), (400, 260)])
def test_trivial_tables(shape, penalty):
    assert not fr.complete(np.zeros(shape), penalty).matrix.any()
    np.testing.assert_allclose(fr.complete(np.full(shape, 7), penalty).matrix, 7)
    for bad in np.nan, np.inf:
        with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
            assert np.isnan(fr.complete(np.full(shape, bad), penalty).matrix).all()


def test_centring_does_not_give_the_held_out_cells_away():
    """Only effects and noise, whose largest singular value is about 25."""
    for seed in range(20):
        rng = np.random.default_rng(seed)
        M = rng.standard_normal((400, 1)) + rng.standard_normal((400, 32))
        M[rng.random(M.shape) < 0.05] = np.nan
        assert fr.complete(M).penalty > 5


def test_held_out_cells_depend_on_the_seed_and_the_index_alone():
    M = np.stack([problem((30, 20), 0.6, noise=0.5)[0]] * 6)
    penalties = fr.complete(M, threads=1).penalty
    np.testing.assert_array_equal(fr.complete(M[:4], threads=2).penalty, penalties[:4])
    assert (fr.complete(M, seed=1).penalty != penalties).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "auto"}, "penalty must be one of"),
        ({"penalty": -1}, "penalty must be finite and at least 0"),
        ({"penalty": 1, "seed": 3}, "only penalty='cv'"),
        ({"tol": 0}, "tol must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fr.complete(np.eye(3), **options)


def held_out_error(table, rng):
    held = np.isfinite(table) & (rng.random(table.shape) < 0.1)
    held &= (np.isfinite(table) & ~held).any(axis=1, keepdims=True)
    filled = fr.complete(np.where(held, np.nan, table)).matrix
    return np.sqrt(np.mean((filled - table)[held] ** 2))


def test_jester_ratings(data_dir, rng):
    assert held_out_error(np.load(data_dir / "jester5k" / "jester5k.npz")["ratings"], rng) <= 4.08


def test_fertility_rates(rng):
    from statsmodels.datasets import fertility

    table = fertility.load_pandas().data.iloc[:, 4:].dropna(how="all").dropna(axis=1, how="all")
    assert held_out_error(table.to_numpy(float), rng) <= 0.06


@pytest.mark.parametrize("seed", range(20))
def test_centring_costs_a_table_without_effects_little(seed):
    M, L = sampled((64, 64), 4, 1600, seed)
    M += 0.1 * np.random.default_rng(seed).standard_normal(M.shape)
    assert error(fr.complete(M).matrix, L) < 1.25 * error(fr.complete(M, center=False).matrix, L)


def test_columns_in_different_units_beat_their_means(rng):
    truth = datasets.load_diabetes(scaled=False).data
    missing = rng.random(truth.shape) < 0.1
    M = np.where(missing, np.nan, truth)
    fit = fr.complete(M)
    ours, means = (np.sum((a - truth) ** 2, 0, where=missing) for a in (fit.matrix, truth.mean(0)))
    errors = np.sqrt(ours / means)
    assert errors.max() < 1.15
    assert errors.mean() < 0.85
    np.testing.assert_array_equal(fr.complete(M, fit.penalty).matrix, fit.matrix)


@pytest.mark.parametrize(("name", "step"), [("wine", 15), ("wine", 20), ("breast_cancer", 40)])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_small_wide_raw_tables_are_no_worse_than_column_means(name, step, turn):
    table = getattr(datasets, f"load_{name}")().data[::step]
    for seed in range(20):
        held = np.random.default_rng(seed).random(table.shape) < 0.2
        M = np.where(held, np.nan, table)
        ours, means = (
            np.linalg.norm(((Z - table) / table.std(axis=0))[held])
            for Z in (turn(fr.complete(turn(M)).matrix), np.nanmean(M, 0))
        )
        assert ours < 1.15 * means


@pytest.mark.parametrize("offset", [20, 2000, 1e9])
def test_an_offset_in_one_column_spoils_no_other(offset):
    for seed in range(20):
        M, L = sampled((40, 100), 2, 3200, seed)
        shift = offset * (np.arange(100) == 7)
        M += shift + 0.3 * np.random.default_rng(seed).standard_normal(M.shape)
        assert np.sqrt(np.mean((fr.complete(M).matrix - shift - L)[np.isnan(M)] ** 2)) < 0.27


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_constant_and_nearly_constant_columns(rng, dtype):
    L = problem((120, 40), 1)[1]
    table = np.c_[L, np.full(120, 0.1), np.zeros(120), 2000 + 0.005 * L[:, 0]].astype(dtype)
    held = rng.random(table.shape) < 0.2
    errors = np.abs(fr.complete(np.where(held, np.nan, table)).matrix - table)
    assert errors[:, :40].mean() < 0.05 and errors[:, 40:].max() < 0.002


@pytest.mark.parametrize("unit", [1e4, 1e-4])
@pytest.mark.parametrize("seen", [2, 9])
def test_a_rarely_seen_column_in_its_own_unit_spoils_no_other(unit, seen):
    for seed in range(20):
        M, L = sampled((200, 12), 2, 2000, seed)
        M += 0.3 * np.random.default_rng(seed).standard_normal(M.shape)
        M[:seen, 0], M[seen:, 0] = unit * L[:seen, 0], np.nan
        filled, alone = fr.complete(M).matrix, fr.complete(M[:, 1:]).matrix
        gaps = np.isnan(M[:, 1:])
        ours, best = (error(Z[gaps], L[:, 1:][gaps]) for Z in (filled[:, 1:], alone))
        assert ours < 1.15 * best
        assert error(filled[:, 0] / unit, L[:, 0]) < (1 if seen > 2 else 3)


@pytest.mark.parametrize("shape", [(20, 16), (16, 20), (400, 260)])
def test_what_no_observed_cells_link_is_nan(rng, shape):
    L = np.outer(*(rng.uniform(1, 2, size) for size in shape))
    linked = np.equal.outer(*(rng.permutation(size) % 2 for size in shape))
    M = np.where(linked, L, np.nan)
    with pytest.warns(fr.SolverWarning, match="share no row or column"):
        fills = fr.complete(M, 0).matrix, fr.complete(M, 1).matrix, fr.robust_pca(M).low_rank
    for Z in fills:
        np.testing.assert_array_equal(np.isnan(Z), ~linked)


@given(m=st.integers(1, 9), n=st.integers(1, 9), seed=st.integers(0, 1000))
def test_links_are_those_of_the_graph_of_observed_cells(m, n, seed):
    seen = np.random.default_rng(seed).random((m, n)) < 0.25
    graph = np.block([[np.zeros((m, m)), seen], [seen.T, np.zeros((n, n))]])
    labels = connected_components(graph)[1]
    with warnings.catch_warnings(action="ignore", category=fr.SolverWarning):
        Z = fr.complete(np.where(seen, 1.0, np.nan), 0.1).matrix
    np.testing.assert_array_equal(np.isnan(Z), labels[:m, None] != labels[m:])


def test_a_slice_of_the_soak_has_no_fault():
    assert not soak(seed=0, count=150)


def test_a_mask_is_not_a_penalty():
    with pytest.raises(TypeError, match="mark missing cells"):
        fr.complete(np.eye(3), np.eye(3, dtype=bool))


@pytest.mark.parametrize("name", ["iris", "wine", "diabetes", "breast_cancer"])
def test_no_column_of_a_real_table_is_much_worse_than_its_mean(name):
    table = getattr(datasets, f"load_{name}")(
        **{"scaled": False} if name == "diabetes" else {}
    ).data
    ours = means = 0
    for seed in range(4):
        held = np.random.default_rng(seed).random(table.shape) < 0.1
        M = np.where(held, np.nan, table)
        ours += ((fr.complete(M).matrix - table) ** 2 * held).sum(0)
        means += ((np.nanmean(M, 0) - table) ** 2 * held).sum(0)
    assert (ours < 1.15 * means).all() and np.mean(ours / means) < 0.7


def test_a_skewed_variable_spoils_no_other_in_either_orientation(rng):
    table = np.c_[datasets.load_iris().data, rng.lognormal(0, 2.5, 150)]
    held = rng.random(table.shape) < 0.1
    M = np.where(held, np.nan, table)
    filled = fr.complete(M).matrix
    ours, means = (((Z - table) ** 2 * held).sum(0)[:4] for Z in (filled, np.nanmean(M, 0)))
    assert np.mean(ours / means) < 0.6
    assert np.allclose(fr.complete(M.T).matrix.T, filled)
