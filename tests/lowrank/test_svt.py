import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr
from bench.lowrank_numpy import svt_by_svd
from fastreg import kernels
from fastreg._solvers.lowrank import factors, thresholding
from fastreg.kernels.lowrank import decompose
from fastreg.kernels.lowrank.splitting import new_state

SPECTRA = {
    "equal": lambda rng, r: np.ones(r),
    "graded": lambda rng, r: 10 ** rng.uniform(-12, 0, r),
    "repeated": lambda rng, r: rng.integers(0, 3, r) * 1.0,
    "clustered": lambda rng, r: 1 + 10 ** rng.uniform(-16, -6) * rng.standard_normal(r),
    "few": lambda rng, r: np.where(np.arange(r) < 4, 3.0, 1e-3 * rng.random(r)),
}


def with_spectrum(rng, m, n, values):
    U, V = (np.linalg.qr(rng.standard_normal((size, len(values)))).Q for size in (m, n))
    return (U * values) @ V.T


def assert_thresholded(found, A, threshold, tol=2e-11):
    error = np.linalg.norm(found - svt_by_svd(A.astype(float), threshold))
    assert error <= tol * np.linalg.norm(A)


@given(
    m=st.integers(1, 70),
    n=st.integers(1, 70),
    spectrum=st.sampled_from(list(SPECTRA)),
    threshold=st.sampled_from([0, 1e-9, 1e-5, 2e-3, 0.5, 1, 10]),
    seed=st.integers(0, 1000),
)
def test_small_matrices_match_an_svd(m, n, spectrum, threshold, seed):
    rng = np.random.default_rng(seed)
    A = with_spectrum(rng, m, n, SPECTRA[spectrum](rng, min(m, n)))
    assert_thresholded(fr.svt(A, threshold), A, threshold)


@pytest.mark.parametrize("shape", [(330, 310), (30, 3500), (12_000, 9), (110_000, 1)])
@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_large_matrices_match_an_svd(rng, shape, spectrum, dtype):
    A = with_spectrum(rng, *shape, SPECTRA[spectrum](rng, min(shape))).astype(dtype)
    thresholds = [0, 1e-9, 0.01, 1, 10]
    found = fr.svt(A, thresholds)
    assert found.dtype == dtype
    for Z, threshold in zip(found, thresholds, strict=True):
        assert_thresholded(Z, A, threshold, 2e-11 if dtype == np.float64 else 5e-6)


@pytest.mark.parametrize("A", [np.eye(40), np.ones((33, 20)), np.zeros((5, 7)), np.tri(30)])
@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_structured_matrices(A, threshold):
    assert_thresholded(fr.svt(A, threshold), A, threshold)


@pytest.mark.parametrize("route", thresholding.ROUTES.routes)
@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (16, 16), (50, 21)])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_every_route(rng, route, shape, spectrum):
    A, thresholds = with_spectrum(rng, *shape, SPECTRA[spectrum](rng, min(shape))), [0, 1e-9, 0.5]
    with thresholding.ROUTES.forcing(route):
        for Z, threshold in zip(fr.svt(A, thresholds), thresholds, strict=True):
            assert_thresholded(Z, A, threshold)


def test_a_low_rank_takes_the_partial_route(rng, monkeypatch):
    A = with_spectrum(rng, 400, 400, SPECTRA["few"](rng, 400))
    monkeypatch.delattr(factors.Thresholder, "full")
    assert_thresholded(fr.svt(A, 0.5), A, 0.5)


def test_a_value_that_the_partial_route_misses_is_noticed(rng):
    """One value just above the threshold hides among hundreds just below it."""
    A = with_spectrum(rng, 400, 400, np.r_[1e3, 1e3, 1.001, np.full(397, 0.999)])
    assert np.linalg.matrix_rank(fr.svt(A, 1.0), tol=1e-6) == 3


@pytest.mark.parametrize("shape", [(9, 6), (400, 260)])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(rng, shape, scale):
    A = rng.standard_normal(shape)
    assert_thresholded(fr.svt(scale * A, scale * 2) / scale, A, 2)
    assert not fr.svt(A, 1e300).any()


@pytest.mark.parametrize("shape", [(6, 9), (400, 260)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_instance_leaves_the_others_alone(rng, shape, bad):
    A = rng.standard_normal((3, *shape))
    clean = fr.svt(A, 1.0)
    A[1, 2, 3] = bad
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        found = fr.svt(A, 1.0)
    assert np.isnan(found[1]).all()
    np.testing.assert_array_equal(found[::2], clean[::2])


def test_a_negative_threshold_is_refused():
    with pytest.raises(ValueError, match="threshold must be"):
        fr.svt(np.eye(3), -1)


def test_the_kernel_runs_in_place_in_a_users_loop(rng):
    @numba.njit
    def shrink_all(stack, threshold):
        work, ranks = kernels.svt_workspace(40, 30), np.empty(len(stack), np.int64)
        for i in range(len(stack)):
            work[:] = np.nan
            status, rank = kernels.svt(stack[i], threshold, stack[i], work)
            ranks[i] = rank if status == fr.Status.CONVERGED else -1
        return ranks

    A = rng.standard_normal((5, 13, 42))[:, :, ::2]
    expected, before = svt_by_svd(A, 4.0), np.linalg.svd(A, compute_uv=False)
    np.testing.assert_array_equal(shrink_all(A, 4.0), (before > 4).sum(axis=1))
    np.testing.assert_allclose(A, expected, atol=1e-12)


def test_a_failure_of_lapack_is_reported():
    """Its SVD refuses NaN, to which infinity leads. The public functions let neither through."""
    M = np.eye(5)
    M[1, 2] = np.inf
    state, work = new_state(M.shape, 1e-6, 100), decompose.decomposition_workspace(*M.shape)
    decompose.fit_small(state, M, False, work, np.zeros(2))
    assert state.status == fr.Status.NOT_FINITE and state.n_iter == 1


@pytest.mark.parametrize("shape", [(9, 3), (30, 20), (400, 260)])
def test_a_stride_that_is_no_multiple_of_the_item_size(rng, shape):
    records = np.zeros(shape[0], [("id", "i4"), ("x", "f8", shape[1])])
    records["x"] = np.outer(rng.random(shape[0]), rng.random(shape[1]))
    for A in records["x"], records["x"].T:
        assert_thresholded(fr.svt(A, 0.1), A, 0.1)
        assert_allclose(fr.complete(A, 0.1).matrix, fr.complete(A.copy(), 0.1).matrix)
        assert_allclose(fr.robust_pca(A).low_rank, fr.robust_pca(A.copy()).low_rank)
        out = np.empty(A.shape)
        kernels.svt(A, 0.1, out, kernels.svt_workspace(*shape))
        assert_thresholded(out, A, 0.1)


def test_the_kernel_refuses_wrong_sizes(rng):
    A, out = rng.standard_normal((8, 5)), np.zeros((8, 5))
    enough = kernels.svt_workspace(8, 5)
    narrow = np.empty(len(enough), np.float32)
    for target, work in (out, enough[:99]), (out, narrow), (out[1:], enough):
        assert kernels.svt(A, 1.0, target, work)[0] == fr.Status.BAD_SHAPE
    assert not out.any()


@given(m=st.integers(1, 300), n=st.integers(1, 16), wide=st.booleans(), decades=st.integers(0, 14))
def test_batches_with_a_short_side(m, n, wide, decades):
    rng = np.random.default_rng([m, n])
    A = rng.standard_normal((19, m, n)) * np.logspace(0, -decades, n)
    A[3], A[4], A[5] = 0, np.eye(m, n), 1
    A, thresholds = A.mT if wide else A, np.logspace(1, -12, 19)
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    expected = U * (s - thresholds[:, None]).clip(0)[:, None] @ Vt
    assert_allclose(fr.svt(A, thresholds), expected, rtol=0, atol=2e-12 * s.max())
