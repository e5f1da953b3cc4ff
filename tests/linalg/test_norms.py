import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import SolverWarning, cond, norm


@pytest.mark.parametrize("shape", [(1, 1), (50, 2, 2), (3, 4, 32, 8), (9, 5, 17), (200, 190)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_matrix_measures_match_numpy(rng, shape, dtype):
    A, rtol = rng.standard_normal(shape, dtype), 1e3 * np.finfo(dtype).eps
    assert cond(A).dtype == dtype
    assert_allclose(cond(A), np.linalg.cond(A), rtol=rtol)
    assert_allclose(norm(A, "nuc"), np.linalg.matrix_norm(A, ord="nuc"), rtol=rtol)


def test_condition_numbers_of_hard_matrices():
    hilbert = 1 / (1 + np.add.outer(np.arange(8), np.arange(8)))
    assert cond(hilbert) == pytest.approx(1.52575757e10, rel=1e-6)
    assert cond(np.diag([1, 1e-200])) > 1e16
    assert_array_equal(cond([np.zeros((2, 2)), np.diag([1, 0])]), np.inf)


@pytest.mark.parametrize("p", [0, 1, 4, 5, 31, 32, 77])
@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vector_norms_match_numpy(rng, p, order, dtype):
    x = rng.standard_normal((20, p), dtype) * (rng.random((20, p)) < 0.7)
    assert_allclose(
        norm(x, order), np.linalg.norm(x, order, axis=-1), rtol=10 * np.finfo(dtype).eps
    )


def test_lengths_neither_overflow_nor_underflow():
    assert_allclose(norm([[3e200, 4e200], [3e-200, 4e-200]], 2), [5e200, 5e-200])


@pytest.mark.parametrize("order", [0, 1, 2, "nuc"])
def test_nan_is_flagged(order):
    x = np.ones((2, 1, 9))
    x[1, 0, 3] = np.inf
    with pytest.warns(SolverWarning, match="1 of 2"):
        assert np.isnan(norm(x, order)).ravel().tolist() == [False, True]


def test_unknown_order():
    with pytest.raises(ValueError, match="ord must be one of"):
        norm([1, 2], 3)
