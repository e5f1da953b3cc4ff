"""Shapes and memory orders that take a path of their own must give the common path's answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

DTYPES = pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-11), (np.float32, 1e-4)])


@DTYPES
@pytest.mark.parametrize(("n", "p"), [(9, 5), (5, 9), (100, 3), (1500, 2), (300, 13), (300, 21)])
@pytest.mark.parametrize("designs", [1, 19])
def test_pgd_in_either_order(rng, dtype, tol, n, p, designs):
    X, y = rng.standard_normal((designs, n, p)), rng.standard_normal((19, n))
    step, expected = 0.5 / np.linalg.norm(X, 2, axis=(1, 2)).max() ** 2, np.zeros((19, p))
    for _ in range(20):
        z = expected + step * ((y - (X @ expected[..., None])[..., 0])[:, None] @ X)[:, 0]
        expected = z - z.clip(-step, step)
    for stored in X.astype(dtype), X.mT.astype(dtype, order="C").mT:
        assert_allclose(fr.pgd(stored, y.astype(dtype), 1, 20, step_size=step), expected, atol=tol)
        excess = fr.lipschitz(stored) / np.linalg.norm(X, 2, axis=(1, 2)) ** 2
        assert ((excess >= 1) & (excess <= 1.1)).all()


@DTYPES
@pytest.mark.parametrize("r", [1, 3, 33, 300])
def test_a_filter_at_many_uneven_steps(rng, dtype, tol, r):
    s, steps = rng.uniform(0.01, 1, (3, 1, r)).astype(dtype), rng.integers(0, 10**4, 1100)
    expected = -np.expm1(steps[:, None] * np.log1p(-0.1 * s.astype(float) ** 2)) / s
    assert_allclose(fr.gd_filter(s[:, 0], steps, step_size=0.1), expected, tol)


@DTYPES
@pytest.mark.parametrize("l2", [0, 0.3, 1e60, np.linspace(0, 1, 11)])
def test_a_bad_spectrum_spoils_only_its_own_ridge_filter(rng, dtype, tol, l2):
    s = (10 ** rng.uniform(-25, 25, (11, 5))).astype(dtype)
    s[3, 4], s[9, 0] = np.inf, np.nan
    with pytest.warns(fr.SolverWarning, match="2 of 11"):
        z = fr.ridge_filter(s, l2)
    good = np.isfinite(s).all(axis=1)
    values, penalties = s[good].astype(float), np.broadcast_to(l2, 11)[good, None]
    assert_allclose(z[good], values / (values**2 + penalties), tol, np.finfo(dtype).tiny)
    assert np.isnan(z[~good]).all()


def test_soft_threshold_flags_each_nan():
    x = np.arange(37.0)
    x[[5, 36]] = np.nan
    with pytest.warns(fr.SolverWarning, match="2 of 37"):
        assert_array_equal(fr.soft_threshold(x, 2), np.maximum(x - 2, 0))


@DTYPES
@pytest.mark.parametrize("l2", [1e-9, 1.0])
def test_many_targets_on_a_wide_centred_design(rng, dtype, tol, l2):
    X, y = (5 + rng.standard_normal(shape).astype(dtype) for shape in [(20, 300), (400, 20)])
    fit = fr.ridge(X, y, l2, intercept=True)
    X, y = X.astype(float), y.astype(float)
    u, s, v = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = (y @ u * (s / (s * s + l2)))[:, :-1] @ v[:-1]
    assert_allclose(fit.coef, expected, atol=tol)
    assert_allclose(fit.intercept, y.mean(axis=1) - expected @ X.mean(axis=0), atol=100 * tol)
