"""The shared linear algebra against NumPy, over layouts and sizes around the vector width."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from fastreg.kernels.design import dense as design
from fastreg.kernels.linalg import products
from fastreg.kernels.linalg.arrays import copy_matrix
from fastreg.kernels.simd.views import operand
from fastreg.kernels.simd.workspace import arena, take

sizes = st.integers(1, 70)
layouts = st.sampled_from("CFS")


def matrix(rng, m, n, layout, dtype=float):
    A = rng.standard_normal((m, n)).astype(dtype)
    return np.repeat(A, 2, axis=1)[:, ::2] if layout == "S" else np.asarray(A, order=layout)


@njit
def matmul(A, B, out):
    products.matmul(A, B, out)


@njit
def gram(A, out):
    products.gram(A, out)


@njit
def matvec(A, x, out):
    products.matvec(A, x, out)


@njit
def copied(A, out):
    copy_matrix(A, out)


@njit
def loaded(X, y, weights, intercept):
    n, p = X.shape
    work = np.empty(40 * (n + 16) * (p + 16))
    scratch = arena(work)
    prepared, target = design.take_design(scratch, n, p), take(scratch, n)
    finite = design.load_design(operand(X), weights, intercept, prepared)
    mean, count = design.load_target(y, prepared, target), design.row_count(prepared)
    columns, norms = prepared.matrix[:count, :p].copy(), prepared.norm[:p].copy()
    return finite, columns, norms, target[:count].copy(), mean, work


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-11), (np.float32, 1e-3)])
@given(sizes, st.integers(1, 300), sizes, layouts)
@example(270, 260, 250, "C")
@example(270, 260, 250, "F")
def test_matmul_and_gram(dtype, atol, m, k, n, layout):
    rng = np.random.default_rng(m)
    A, B = matrix(rng, m, k, layout, dtype), matrix(rng, k, n, layout, dtype)
    out, square = np.full((m, n), np.nan, dtype), np.full((n, n), np.nan, dtype)
    matmul(A, B, out)
    gram(B, square)
    assert_allclose(out, A @ B, atol=atol)
    assert_allclose(square, B.T @ B, atol=atol)


@pytest.mark.parametrize("m", [3, 8, 16])
def test_matmul_leaves_spare_rows_alone(rng, m):
    A, B, out = matrix(rng, m, 300, "C"), matrix(rng, 300, 21, "C"), np.full((32, 21), 7.0)
    matmul(A, B, out)
    assert_allclose(out[:m], A @ B, atol=1e-11)
    assert_array_equal(out[m:], 7)


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from("CF"))
@example(1000, 1100, "C")
@example(1000, 1100, "F")
def test_matvec(m, n, layout):
    rng = np.random.default_rng(m)
    A, x, out = matrix(rng, m, n, layout), rng.standard_normal(n), np.full(m, np.nan)
    matvec(A, x, out)
    assert_allclose(out, A @ x, atol=1e-11)


@given(sizes, sizes, st.integers(0, 20), layouts)
def test_copy_matrix_pads_with_zeros(m, n, padding, layout):
    A, out = matrix(np.random.default_rng(m), m, n, layout), np.full((m, n + padding), np.nan)
    copied(A, out)
    assert_array_equal(out, np.pad(A, ((0, 0), (0, padding))))


@given(st.integers(2, 40), sizes, st.booleans(), st.sampled_from([1e-200, 1, 1e200]))
def test_design_is_weighted_and_centred(n, p, intercept, scale):
    rng = np.random.default_rng(n)
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    weights = np.r_[1, 2, rng.integers(0, 3, n - 2)].astype(float)
    present = weights > 0
    X_mean, y_mean = (intercept * np.average(a, 0, weights) for a in (X, y))
    root = np.sqrt(weights[present])
    expected = root[:, None] * (X - X_mean)[present]
    X[~present] = np.nan
    finite, columns, norms, target, mean, _ = loaded(scale * X, y, weights, intercept)
    assert finite
    assert_allclose(columns / scale, expected, atol=1e-12)
    assert_allclose(norms / scale, np.linalg.norm(expected, axis=0), atol=1e-12)
    assert_allclose(target, root * (y - y_mean)[present], atol=1e-12)
    assert mean == pytest.approx(y_mean)
