"""Sparse tables in `complete`, and the factors of any completion."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg as fr
from bench.lowrank_numpy import svt_by_svd
from bench.lowrank_problems import nuclear_norm, ratings, sampled
from fastreg._solvers.lowrank import listed
from fastreg._solvers.lowrank.dual_norm import count_beside, lanczos_bound

# (shape, observed share) for the kernel, for full storage, and for listed cells, tall and wide.
ROUTES = [((40, 30), 0.7), ((1100, 100), 0.3), ((350, 300), 0.15), ((300, 350), 0.15)]


def table(shape, share, noise=0.3):
    M = sampled(shape, 2, share * np.prod(shape))[0]
    return M + noise * np.random.default_rng(1).standard_normal(shape) + np.arange(shape[1]) % 3


def stored(M):
    places = np.nonzero(M == M)
    return sparse.coo_array((M[places], places), M.shape)


def assert_consistent(fit, atol=1e-11):
    everywhere = np.indices(fit.matrix.shape[-2:], sparse=True)
    assert_allclose(fit.predict(*everywhere), fit.matrix, atol=atol, strict=True)
    assert_allclose(fit.left @ fit.right.mT, fit.matrix, atol=atol, strict=True)


@pytest.mark.parametrize(("shape", "share"), ROUTES)
@pytest.mark.parametrize("penalty", ["cv", [3.0, 30.0, 1e6]])
def test_the_same_as_a_dense_table_of_nan(shape, share, penalty):
    M = table(shape, share)
    ours, dense = fr.complete(stored(M), penalty), fr.complete(M, penalty)
    assert_allclose(ours.matrix, dense.matrix, atol=1e-11)
    for name in "penalty", "rank", "gap", "n_iter", "status":
        assert_array_equal(getattr(ours, name), getattr(dense, name), strict=True)
    for fit in ours, dense:
        assert_consistent(fit)
        assert fit.left.shape[-1] <= fit.rank.max() + 2


@pytest.mark.parametrize(("shape", "share"), ROUTES[::2])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_exact_recovery(shape, share, dtype):
    M, L = sampled(shape, 2, share * np.prod(shape))
    fit = fr.complete(stored(M.astype(dtype)), 0)
    assert fit.rank == 2 and fit.left.dtype == fit.matrix.dtype == dtype
    assert np.linalg.norm(fit.matrix - L) < (
        1e-5 if dtype == np.float64 else 2e-3
    ) * np.linalg.norm(L)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
@pytest.mark.parametrize("form", ["coo", "csr", "csc", "lil", "dok", "bsr"])
def test_every_format_keeps_stored_zeros(kind, form):
    M = table((12, 9), 0.7).round()
    passed = kind(stored(M).astype(np.int8))
    passed = passed.tobsr((1, 1)) if form == "bsr" else passed.asformat(form)
    assert (M == 0).any() and passed.nnz == np.isfinite(M).sum()
    assert_allclose(fr.complete(passed, 1).matrix, fr.complete(M, 1).matrix, atol=1e-12)


def test_the_padding_of_diagonals_and_blocks_is_not_observed():
    M = table((12, 9), 0.7)
    for passed in stored(M).todia(), stored(M).tobsr((2, 3)):
        assert_allclose(fr.complete(passed, 1).matrix, fr.complete(M, 1).matrix, atol=1e-12)


def test_unused_ids_change_nothing():
    cells = stored(table((80, 60), 0.4))
    rows, columns = np.indices(cells.shape)
    with pytest.warns(fr.SolverWarning, match="wholly missing"):
        fit = fr.complete(sparse.coo_array((cells.data, (1000 * cells.row, 1000 * cells.col))))
    compact = fr.complete(cells, fit.penalty)
    assert fit.penalty == pytest.approx(fr.complete(cells).penalty, rel=0.1)
    assert_allclose(fit.predict(1000 * rows, 1000 * columns), compact.matrix, atol=1e-3)
    assert np.isnan(fit.predict(1, 0))


@pytest.mark.parametrize(("shape", "share"), ROUTES[::2])
def test_duplicates_add_up_and_stored_nan_is_missing(rng, shape, share):
    M = table(shape, share)
    cells, gap = stored(M), np.argwhere(np.isnan(M))[0]
    order = rng.permutation(2 * cells.nnz + 1)
    values = np.r_[cells.data / 2, cells.data / 2, np.nan][order]
    places = [
        np.r_[line, line, extra][order] for line, extra in zip(cells.coords, gap, strict=True)
    ]
    passed = sparse.coo_array((values.copy(), [line.astype(np.int64) for line in places]), shape)
    assert_array_equal(fr.complete(passed, 5).matrix, fr.complete(cells, 5).matrix)
    assert_array_equal(passed.data, values)


@pytest.mark.parametrize(("shape", "share"), ROUTES)
def test_a_line_without_ratings_is_nan(shape, share):
    M = table(shape, share)
    M[3], M[:, 5] = np.nan, np.nan
    for passed in M, stored(M):
        with pytest.warns(fr.SolverWarning, match="wholly missing") as caught:
            fit = fr.complete(passed, 5)
        assert len(caught) == 1 and fit.status == fr.Status.NOT_FINITE
        assert np.isnan(fit.matrix).sum() == sum(shape) - 1
        assert_array_equal(np.isnan(fit.predict([3, 4, 4], [0, 5, 6])), [True, True, False])
        assert_consistent(fit)


@pytest.mark.parametrize(("shape", "share"), ROUTES[::2])
def test_blocks_that_share_no_line_are_not_joined(shape, share):
    linked = np.equal.outer(np.arange(shape[0]) % 2, np.arange(shape[1]) % 2)
    with pytest.warns(fr.SolverWarning, match="share no row or column"):
        fit = fr.complete(stored(np.where(linked, table(shape, share), np.nan)), 5)
    assert_array_equal(np.isnan(fit.predict(*np.indices(shape))), ~linked)
    assert_array_equal(np.isnan(fit.matrix), ~linked)


@pytest.mark.parametrize("shape", [(1, 1), (6, 4), (4000, 260)])
@pytest.mark.parametrize("entries", [[], [np.inf], [np.nan]])
def test_tables_with_nothing_to_fit(shape, entries):
    passed = sparse.coo_array((entries, np.zeros((2, len(entries)), int)), shape)
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert np.isnan(fr.complete(passed).matrix).all()


def test_nothing_but_reading_it_forms_the_matrix(request):
    M, left, right = ratings((6000, 2500), 2, 300_000, 0.1)
    first = fr.complete(ratings((400, 300), 2, 20_000, 0.1)[0], 5.0)  # compiles
    first.to_pandas(), first.to_xarray()  # imports
    tracemalloc.start()
    request.addfinalizer(tracemalloc.stop)
    fit = fr.complete(M, [8.0, 1e4], threads=1)
    one = pickle.loads(pickle.dumps(fit[0]))
    text, frame, data = repr(fit), fit.to_pandas(), fit.to_xarray()
    rows, columns = np.arange(2000), np.arange(2000) + 500
    errors = one.predict(rows, columns) - np.vecdot(left[rows], right[columns])
    peak = tracemalloc.get_traced_memory()[1]
    assert peak < 120 * M.nnz < 4 * np.prod(M.shape)
    assert errors.std() < 0.4 and type(one) is fr.Completion and one.rank == 2
    assert "left" in text and len(frame) == 2 and data.right.dims == ("batch_0", "column", "factor")


def test_what_was_formed_is_neither_pickled_nor_stale():
    M = table((40, 30), 0.7)
    for passed in M, stored(M):
        fit = fr.complete(passed, [1.0, 5.0])
        size = len(pickle.dumps(fit))
        assert_consistent(fit)
        assert len(pickle.dumps(fit)) == size
        assert_consistent(fit[1])
        assert_allclose(fit[1].matrix, fit.matrix[1])


@given(m=st.integers(1, 9), n=st.integers(1, 9), seed=st.integers(0, 1000))
def test_factors_keep_the_digits_of_each_column(m, n, seed):
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-50, 50, n)
    fit = fr.complete(rng.standard_normal((m, n)) * units, 0)
    assert_allclose(fit.left @ fit.right.T / units, fit.matrix / units, atol=1e-12)


def test_predict_indexes_as_numpy_does_and_stays_lazy():
    import dask.array as da

    M = table((12, 9), 0.7)
    for fit in fr.complete(M, 1), fr.complete(stored(M), 1):
        assert fit.predict(-1, 2) == pytest.approx(fit.matrix[-1, 2])
        assert fit.predict([], []).shape == (0,) and fit.predict(3, range(9)).shape == (9,)
        with pytest.raises(IndexError, match="columns holds 9, but the table has 9"):
            fit.predict(0, 9)
        with pytest.raises(TypeError, match="rows must hold integer positions"):
            fit.predict([0.5], [1])
    lazy = fr.complete(da.from_array(M), 1).predict([0, 5], [8, 2])
    assert_allclose(lazy.compute(), fit.predict([0, 5], [8, 2]))
    with pytest.raises(ValueError, match="penalty cannot be a Dask array"):
        fr.complete(stored(M), da.ones(2))
    with pytest.raises(ValueError, match="one matrix"):
        fr.complete(sparse.coo_array(np.ones(3)))


@pytest.mark.parametrize("seed", range(20))
def test_the_lanczos_bound_is_true_and_meets_a_true_guess(seed):
    rng = np.random.default_rng(seed)
    Y = sparse.random_array((150, 100), density=0.1, rng=rng, data_sampler=rng.standard_normal)
    _, values, Vt = np.linalg.svd(Y.toarray())
    for first, error in (0, 1e-7), (0, 0.1), (1, 0):  # the last misses the largest value
        basis = np.linalg.qr(Vt[first:8].T + error * rng.standard_normal((100, 8 - first))).Q
        bound = lanczos_bound(Y / values[0], basis, 1 + 1e-7, rng, lambda: None)
        assert 1 - 1e-14 <= bound <= (1 + 1e-7 if error == 1e-7 else 1.25)


@pytest.mark.parametrize("above", [0, 100, 400])
def test_missed_singular_values_are_counted_roughly(above):
    for seed in range(20):
        values, rng = np.linspace(0.01, 1, 2000), np.random.default_rng(seed)
        Y = sparse.diags_array(values / values[-1 - above] / (1 + 1e-9))
        assert 0.5 * above <= count_beside(Y, np.empty((2000, 0)), rng) <= 1.5 * above


@pytest.mark.parametrize("max_iter", [12, 10_000])
@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
def test_the_gap_is_true_without_a_gram_matrix(monkeypatch, max_iter):
    M = table((350, 300), 0.1)
    best = fr.complete(M, 4, center=False, tol=1e-10).matrix
    assert_allclose(svt_by_svd(np.where(M == M, M, best), 4), best, atol=1e-6)
    monkeypatch.setattr(listed, "_FREE_GRAM", 0)
    fit = fr.complete(M, 4, center=False, max_iter=max_iter)
    ours, least = (np.nansum((M - Z) ** 2) / 2 + 4 * nuclear_norm(Z) for Z in (fit.matrix, best))
    assert 1 - least / ours <= fit.gap + 1e-10 < (0.5 if max_iter == 12 else 1e-6)


def test_a_rank_that_outgrows_the_table_is_avoided_or_reported(monkeypatch):
    M, left, right = ratings((1000, 400), 3, 40_000, 1.0)
    free = fr.complete(M)
    monkeypatch.setattr(listed, "_FREE_RANK", 8)
    monkeypatch.setattr(listed, "_FREE_NUMBERS", 0)
    fit = fr.complete(M)
    ours, best = (np.std(one.matrix - left @ right.T) for one in (fit, free))
    assert fit.rank < free.rank and ours < 1.2 * best
    with pytest.warns(fr.SolverWarning, match="raise the penalty"):
        assert fr.complete(M, 0.1).n_iter < 200


def test_movielens(data_dir, rng):
    data = np.load(data_dir / "movielens" / "movielens.npz")
    user, film, rating = data["user"], data["film"], data["rating"]
    held = (rng.random(len(user)) < 0.1) & (np.bincount(film)[film] > 4)
    fit = fr.complete(sparse.coo_array((rating[~held], (user[~held], film[~held]))))
    assert np.sqrt(np.mean((fit.predict(user[held], film[held]) - rating[held]) ** 2)) <= 0.92
