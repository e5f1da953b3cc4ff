"""The ways that a sparse X may arrive, and the calls that refuse one."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg as fr

from .problems import FORMATS, problem

X, Y = problem(targets=(5,))
OPTIONS = {"intercept": True, "standardize": True}
CALLS = {
    "lasso": lambda X, y, **k: fr.lasso(X, y, 3, **OPTIONS, **k).coef,
    "plain lasso": lambda X, y, **k: fr.lasso(X, y, 3, **k).predict(X),
    "ridge": lambda X, y, **k: fr.ridge(X, y, 3, **OPTIONS, **k).coef,
    "pgd": lambda X, y, **k: fr.pgd(X, y, 3, 10, **k),
    "conjugate_gradient": lambda X, y, **k: fr.conjugate_gradient(X, y, 3, **k),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("call", CALLS)
def test_any_format_is_read_and_left_unchanged(form, call):
    before = copy.deepcopy(matrix := FORMATS[form](X))
    assert_allclose(CALLS[call](matrix, Y), CALLS[call](X, Y), atol=1e-9)
    for name in "data", "indices", "indptr", "coords":
        assert_array_equal(getattr(matrix, name, 0), getattr(before, name, 0))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
def test_the_data_sets_the_dtype(dtype):
    A, y = X.astype(dtype), Y.astype(np.float32) if dtype == np.float32 else Y
    A[:, 2] = 0
    w, dense = CALLS["ridge"](FORMATS["csc"](A), y), CALLS["ridge"](A, y)
    assert w.dtype == dense.dtype
    assert_allclose(w, dense, atol=1e-5)


@pytest.mark.parametrize("call", CALLS)
def test_a_matrix_without_entries(call):
    assert not CALLS[call](sparse.csr_array(X.shape), Y).any()


@pytest.mark.parametrize("call", ["lasso", "ridge", "pgd"])
def test_nan_counts_only_in_a_row_with_weight(call):
    A, kept = X.copy(), np.arange(60) != 7
    A[7, 0] = np.nan
    with pytest.warns(fr.SolverWarning, match="X holds NaN or infinity in row 7"):
        assert np.isnan(CALLS[call](sparse.csr_array(A), Y)).all()
    w = CALLS[call](sparse.csr_array(A), Y, weights=kept)
    assert_allclose(w, CALLS[call](X[kept], Y[:, kept]), atol=1e-9)


@pytest.mark.parametrize("call", CALLS)
def test_targets_in_a_dask_array(call):
    da = pytest.importorskip("dask.array")
    lazy = CALLS[call](sparse.csr_array(X), da.from_array(np.tile(Y, (2, 1)), (5, 30)))
    assert_allclose(lazy.compute()[5:], CALLS[call](X, Y), atol=1e-9)


@pytest.mark.parametrize("call", ["lasso", "ridge"])
def test_threads_change_no_bit(call):
    A, y = problem(400, 700, 0.02, targets=(40,))
    one, three = (CALLS[call](sparse.csc_array(A), y, threads=k, progress=True) for k in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize(
    "call",
    [fr.ols, fr.ridge_cv, fr.early_stop, fr.basis_pursuit, lambda X, y: fr.omp(X, y, 2)],
)
def test_other_functions_say_which_take_one(call):
    with pytest.raises(TypeError, match=r"toarray.*taken by lasso"):
        call(sparse.csr_array(X), Y)


def test_what_is_refused():
    matrix, broken = sparse.csc_array(X), sparse.csr_array(X)
    broken.indices[-1] = 60
    for error, message, call in (
        (ValueError, "need a dense X", lambda: fr.glm(matrix, Y, "squared", errors="robust")),
        (ValueError, "one matrix", lambda: fr.ridge(sparse.coo_array(X[None]), Y, 1)),
        (ValueError, "n = 60 as in X", lambda: fr.lasso(matrix, Y[:, 1:], 1)),
        (ValueError, "at least 1", lambda: fr.lasso(matrix[:, :0], Y, 1)),
        (ValueError, "indices must be", lambda: fr.lasso(broken, Y, 1)),
        (TypeError, "real numbers", lambda: fr.lasso(matrix * 1j, Y, 1)),
        (TypeError, "a call for each", lambda: fr.lasso([matrix, matrix], Y, 1)),
        (TypeError, "y is sparse", lambda: fr.lasso(matrix, sparse.csr_array(Y), 1)),
    ):
        with pytest.raises(error, match=message):
            call()
