import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastreg as fr
from bench.lowrank_problems import corrupted, pursuit_objective
from fastreg._solvers.lowrank.robust import ROUTES

# One shape for the kernel, one for the Gram route and one for the partial SVD.
SHAPES = [(30, 40), (40, 2600), (330, 310)]


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def convex_optimum(M, weight):
    import cvxpy as cp

    L, seen = cp.Variable(M.shape), np.isfinite(M)
    misfit = cp.sum(cp.abs(cp.multiply(seen, np.nan_to_num(M) - L)))
    return cp.Problem(cp.Minimize(cp.normNuc(L) + weight * misfit)).solve(cp.CLARABEL)


@pytest.mark.parametrize("n", [500, 1000])
@pytest.mark.parametrize("share", [0.05, 0.1])
def test_the_table_of_candes_li_ma_and_wright(n, share):
    M, L = corrupted((n, n), n // 20, share)
    result = fr.robust_pca(M)
    assert result.rank == n // 20
    assert error(result.low_rank, L) <= 2.4e-6
    np.testing.assert_array_equal(result.sparse != 0, M != L)
    assert result.n_iter <= 25


@pytest.mark.parametrize(("shape", "missing"), [((12, 9), 0), ((8, 14), 0.2), ((10, 1), 0)])
@pytest.mark.parametrize("weight", [0.15, 0.3, 2.0])
def test_against_a_convex_solver(rng, shape, missing, weight):
    M = np.where(rng.random(shape) < missing, np.nan, rng.standard_normal(shape))
    optimum = convex_optimum(M, weight)
    for tol, most in (None, 2e-4), (1e-8, 1e-7):
        result = fr.robust_pca(M, sparse_weight=weight, tol=tol)
        excess = 1 - optimum / pursuit_objective(M, result.low_rank, weight)
        assert -1e-7 <= excess <= min(most, result.gap + 1e-7)
    assert result.gap <= 1e-8


@given(
    m=st.integers(1, 30),
    n=st.integers(1, 30),
    rank=st.integers(0, 4),
    noise=st.sampled_from([0, 1e-3, 1]),
    outliers=st.sampled_from([1, 1e4]),
    offset=st.sampled_from([0, 100]),
    seed=st.integers(0, 1000),
)
def test_the_default_is_near_the_optimum_and_its_gap_is_true(
    m, n, rank, noise, outliers, offset, seed
):
    M, L = corrupted((m, n), rank, 0.05, seed)
    M = offset + L + outliers * (M - L) + noise * np.random.default_rng(seed).random((m, n))
    quick, tight = fr.robust_pca(M), fr.robust_pca(M, tol=1e-6, max_iter=10**6)
    ours, best = (pursuit_objective(M, result.low_rank) for result in (quick, tight))
    assert ours - best <= min(quick.gap + 1e-9, 1e-3) * ours
    residual = np.linalg.norm(M - quick.low_rank - quick.sparse)
    assert residual <= 3e-6 * np.linalg.norm(quick.low_rank)


@pytest.mark.parametrize("route", ROUTES.routes)
@pytest.mark.parametrize("shape", [(3, 40, 50), (2, 90, 30)])
def test_every_route(route, shape):
    M, L = corrupted(shape, 2, 0.03)
    with ROUTES.forcing(route):
        assert error(fr.robust_pca(M).low_rank, L) < 1e-5


def test_one_odd_cell_in_a_constant_matrix():
    M = np.full((20, 30), 3)
    M[4, 7] = 8
    result = fr.robust_pca(M)
    np.testing.assert_allclose(result.low_rank, 3, atol=1e-4)
    assert result.rank == 1
    assert np.argwhere(result.sparse).tolist() == [[4, 7]]
    assert result.sparse[4, 7] == pytest.approx(5, abs=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_zero_matrix(shape):
    result = fr.robust_pca(np.zeros(shape))
    assert result.converged and result.rank == 0 and result.gap == 0
    assert not result.low_rank.any() and not result.sparse.any()


@pytest.mark.parametrize("shape", [(40, 40), (330, 310)])
def test_nan_and_masks_mean_missing(rng, shape):
    M, L = corrupted(shape, 2, 0.02)
    missing = rng.random(shape) < 0.1
    result = fr.robust_pca(np.where(missing, np.nan, M))
    assert result.rank == 2
    assert error(result.low_rank, L) < 1e-5
    assert not result.sparse[missing].any()
    np.testing.assert_array_equal(fr.robust_pca(np.ma.array(M, mask=missing)).sparse, result.sparse)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "scale"), [(float, 1e-200), (float, 1e200), (np.float32, 1e25)])
def test_units_and_precision(shape, dtype, scale):
    M = corrupted(shape, 1, 0.02)[0]
    result = fr.robust_pca((scale * M).astype(dtype))
    assert result.low_rank.dtype == result.sparse.dtype == dtype
    assert error(result.low_rank / scale, fr.robust_pca(M).low_rank) < 2e-3


@pytest.mark.parametrize("shape", [(60, 60), (330, 310)])
def test_gross_errors_of_any_size(shape):
    M, L = corrupted(shape, 3, 0.05)
    assert error(fr.robust_pca(L + 1e6 * (M - L)).low_rank, L) < 1e-5


def spoilt(shape, seed, offset, outlier):
    """(M, L, the outliers' places) at rank 3. An `outlier` replaces a cell; None adds about 10."""
    rng = np.random.default_rng(seed)
    L = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1])) + offset
    places = rng.random(shape) < 0.05
    wrong = L + 10 * rng.choice([-1, 1], shape) if outlier is None else outlier
    return np.where(places, wrong, L), L, places


@pytest.mark.parametrize(("shape", "seeds"), [((80, 60), 20), ((330, 310), 1)])
@pytest.mark.parametrize(
    ("offset", "outlier", "dtype", "tol"),
    [
        (0, 1e20, float, None),
        (0, 1e20, float, 1e-6),
        (0, -np.finfo(float).max, float, None),
        (0, np.finfo(np.float32).max, np.float32, None),
        (0, "of every size", float, None),
        (1e5, None, float, None),
        (1e5, None, np.float32, None),
        (1e7, None, float, None),
        (1e7, None, float, 1e-5),
        ("for each column", None, float, None),
        (1e7, 1e20, float, None),
    ],
)
def test_huge_outliers_and_offsets(shape, seeds, offset, outlier, dtype, tol):
    if isinstance(offset, str):
        offset = np.linspace(-1e6, 2e6, shape[1])
    if isinstance(outlier, str):
        outlier = np.logspace(2, 200, shape[1]) * (-1) ** np.arange(shape[0])[:, None]
    for seed in range(seeds):
        M, L, places = spoilt(shape, seed, offset, outlier)
        result = fr.robust_pca(M.astype(dtype), tol=tol)
        assert np.sqrt(np.mean((result.low_rank - L) ** 2)) < 0.01
        np.testing.assert_array_equal(np.abs(result.sparse) > 0.5, places)
        np.testing.assert_allclose(result.low_rank + result.sparse, M, rtol=1e-6, atol=0.01)


def test_huge_cells_of_the_low_rank_part_are_not_clipped():
    bell = np.exp(-(np.linspace(-9, 9, 60) ** 2) / 2)
    M = np.outer(bell, bell)
    np.testing.assert_allclose(fr.robust_pca(M, sparse_weight=1).low_rank, M, atol=1e-5)


def test_a_huge_outlier_leaves_other_instances_alone():
    M = corrupted((3, 20, 20), 1, 0.05)[0]
    clean = fr.robust_pca(M).low_rank
    M[1, 2, 3] = 1e30
    np.testing.assert_array_equal(fr.robust_pca(M).low_rank[::2], clean[::2])


@pytest.mark.parametrize("shape", SHAPES)
def test_too_few_iterations_give_a_true_gap(shape):
    M = corrupted(shape, 3, 0.1)[0]
    with pytest.warns(fr.SolverWarning, match="MAX_ITER"):
        early = fr.robust_pca(M, max_iter=6)
    ours, best = (pursuit_objective(M, result.low_rank) for result in (early, fr.robust_pca(M)))
    assert early.n_iter == 6
    assert 0 < 1 - best / ours <= early.gap


def test_an_impossible_tol_stops_promptly():
    M = corrupted((330, 310), 3, 0.05)[0].astype(np.float32)
    with pytest.warns(fr.SolverWarning, match="PRECISION_LIMIT"):
        assert fr.robust_pca(M, tol=1e-12).n_iter < 100


@pytest.mark.parametrize("shape", SHAPES)
def test_bad_instances_leave_the_others_alone(shape):
    M = corrupted((4, *shape), 2, 0.03)[0]
    clean = fr.robust_pca(M, threads=1)
    M[1, 0, 0], M[2, 3] = np.inf, np.nan
    with pytest.warns(fr.SolverWarning, match="2 of 4.*wholly missing"):
        result = fr.robust_pca(M, threads=2)
    np.testing.assert_array_equal(result.low_rank[::3], clean.low_rank[::3])
    assert np.isnan(result.low_rank[1]).all()
    assert np.isnan(result.low_rank[2]).sum() == np.isnan(result.low_rank[2, 3]).sum() == shape[1]


def test_each_instance_has_its_own_weight():
    M = corrupted((20, 20), 2, 0.05)[0]
    result = fr.robust_pca(M, sparse_weight=[1e-3, 10])
    np.testing.assert_allclose(result.sparse, [M, 0 * M], atol=1e-5)


@pytest.mark.parametrize("shape", [(100_000, 20), (500, 500)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_memory_is_in_proportion_to_the_input(shape, dtype):
    M = corrupted(shape, 2, 0.02)[0].astype(dtype)
    fr.robust_pca(M[:6000])
    tracemalloc.start()
    result = fr.robust_pca(M)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.low_rank.nbytes - result.sparse.nbytes <= 8 * M.nbytes
