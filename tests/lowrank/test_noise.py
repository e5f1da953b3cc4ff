"""Robust PCA with dense noise."""

import numpy as np
import pytest
from sklearn import datasets

import fastreg as fr
from bench.lowrank_problems import noisy_and_corrupted, nuclear_norm
from fastreg._solvers.lowrank.robust import ROUTES


def rms(A):
    return np.sqrt(np.nanmean(np.square(A), axis=(-2, -1)))


def penalty_of(M, noise):
    seen = np.isfinite(M)
    return 1.5 * noise * (seen.sum(axis=0).max() ** 0.5 + seen.sum(axis=1).max() ** 0.5)


@pytest.mark.parametrize("route", ROUTES.routes)
@pytest.mark.parametrize(("shape", "missing"), [((12, 9), 0), ((8, 14), 0.2)])
@pytest.mark.parametrize("noise", [0.01, 0.2, 50])
def test_against_a_convex_solver(route, shape, missing, noise):
    import cvxpy as cp

    M = noisy_and_corrupted(shape, 2, 0.2, 0.1, missing)[0]
    weight, penalty = max(shape) ** -0.5, penalty_of(M, noise)
    L, S = cp.Variable(shape), cp.Variable(shape)
    squares = cp.sum_squares(cp.multiply(np.isfinite(M), np.nan_to_num(M) - L - S))
    total = cp.normNuc(L) + weight * cp.sum(cp.abs(S)) + squares / (2 * penalty)
    optimum = cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL)
    for tol, most in (None, 2e-4), (1e-2, 1e-2), (1e-8, 1e-7):
        with ROUTES.forcing(route):
            fit = fr.robust_pca(M, noise=noise, tol=tol)
        ours = nuclear_norm(fit.low_rank) + weight * np.abs(fit.sparse).sum()
        ours += np.nansum((M - fit.low_rank - fit.sparse) ** 2) / (2 * penalty)
        assert -1e-7 <= 1 - optimum / ours <= min(most, fit.gap + 1e-7)
    assert fit.gap <= 1e-8 and fit.noise == noise


@pytest.mark.parametrize(
    ("shape", "rank", "noise", "outliers", "missing"),
    [
        ((20, 80, 60), 3, 0.1, 0.05, 0),
        ((20, 80, 60), 3, 1e-3, 0.05, 0),
        ((20, 80, 60), 3, 1, 0.05, 0),
        ((20, 80, 60), 3, 0.1, 0, 0),
        ((20, 80, 60), 3, 0.1, 0.1, 0),
        ((20, 80, 60), 8, 0.1, 0.05, 0),
        ((20, 80, 60), 0, 0.1, 0.05, 0),
        ((20, 80, 60), 3, 0.1, 0.05, 0.3),
        ((20, 30, 30), 2, 0.1, 0.05, 0),
        ((20, 200, 20), 2, 0.1, 0.05, 0),
        ((20, 25, 300), 3, 0.1, 0.05, 0.1),
        ((1, 330, 310), 10, 0.1, 0.05, 0.1),
    ],
)
def test_the_rank_and_the_noise_are_found(shape, rank, noise, outliers, missing):
    M, L = noisy_and_corrupted(shape, rank, noise, outliers, missing)
    fit = fr.robust_pca(M, noise="auto")
    assert (fit.rank == rank).all() and (fr.robust_pca(M, noise=noise).rank == rank).all()
    np.testing.assert_allclose(fit.noise, noise, rtol=0.15)
    assert np.median(rms(fit.low_rank - L)) < 2 * noise
    assert np.nanmax(np.abs(M - fit.low_rank - fit.sparse)) < 3.5 * noise
    np.testing.assert_array_equal(fr.robust_pca(M, noise=fit.noise).low_rank, fit.low_rank)


def test_without_noise_the_estimate_costs_no_accuracy():
    M, L = noisy_and_corrupted((20, 80, 60), 3, 0, 0.05)
    fit = fr.robust_pca(M, noise="auto")
    assert (fit.rank == 3).all() and (fit.noise < 1e-6).all()
    assert (rms(fit.low_rank - L) < 1e-5).all()
    np.testing.assert_array_equal(fr.robust_pca(M, noise=0).sparse, fr.robust_pca(M).sparse)


@pytest.mark.parametrize(
    ("scale", "offset", "outlier", "dtype"),
    [
        (1e-200, 0, 1, float),
        (1e200, 0, 1, float),
        (1, 0, 1, np.float32),
        (1, 1e7, 1, float),
        (1, 0, np.finfo(float).max, float),
    ],
)
def test_units_offsets_and_huge_outliers(scale, offset, outlier, dtype):
    M, L = noisy_and_corrupted((20, 80, 60), 3, 0.1, 0.05)
    M[:, 3, 4] = outlier
    fit = fr.robust_pca((scale * (M + offset)).astype(dtype), noise="auto")
    rank = 3 + (offset > 0)
    assert (fit.rank <= rank).all()
    np.testing.assert_allclose(fit.noise / scale, 0.1, rtol=0.1)
    assert (rms(fit.low_rank / scale - offset - L) < 0.06 * rank**0.5).all()


@pytest.mark.parametrize("name", ["wine", "diabetes", "breast_cancer"])
def test_errors_planted_in_a_real_table_stand_out(name):
    table = getattr(datasets, f"load_{name}")().data
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    places = np.random.default_rng(0).random((20, *table.shape)) < 0.02
    fit, plain = (fr.robust_pca(table + 15 * places, noise=noise) for noise in ("auto", None))
    assert (fit.rank < plain.rank).all() and (fit.sparse[places] > 7).all()
    assert np.mean(fit.sparse[~places] != 0) < 0.5 * np.mean(plain.sparse[~places] != 0)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (6, 4)])
def test_trivial_and_bad_instances_leave_the_others_alone(shape):
    M = np.stack([np.full(shape, value) for value in (0, np.nan, np.inf, 7)])
    M[3, 0, 0] = 8
    with pytest.warns(fr.SolverWarning, match="2 of 4"):
        fit = fr.robust_pca(M, noise="auto")
    assert fit.noise[0] == fit.rank[0] == 0 and np.isnan(fit.low_rank[1:3]).all()
    np.testing.assert_array_equal(fit.low_rank[3], fr.robust_pca(M[3], noise="auto").low_rank)


@pytest.mark.parametrize(
    ("noise", "error"), [("cv", ValueError), (-1, ValueError), (True, TypeError)]
)
def test_mistakes_are_named(noise, error):
    with pytest.raises(error, match="noise must be"):
        fr.robust_pca(np.eye(3), noise=noise)
