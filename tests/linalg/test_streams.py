import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg._solvers.least_squares.products import times


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("width", [1, 7, 16, 23, 32, 40, 47, 56, 81, 100])
def test_many_rows_times_their_matrices(rng, dtype, count, width):
    rows, matrices = rng.random((count, 801, 67), dtype), rng.random((count, width, 67), dtype).mT
    squares = np.empty(count * 801)
    found = times(rows.reshape(-1, 67), matrices, squares=squares)
    assert found.dtype == dtype
    assert_allclose(found, (rows @ matrices).reshape(-1, width), 100 * np.finfo(dtype).eps)
    assert_allclose(squares, np.vecdot(rows, rows).ravel(), 100 * np.finfo(dtype).eps)
