import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg import kernels

NAMES = pytest.mark.parametrize("name", ["omp", "forward_stepwise", "best_subset"])


def workspace(name, *sizes):
    make = kernels.best_subset_workspace if name == "best_subset" else kernels.pursuit_workspace
    return make(*sizes)


@NAMES
def test_one_workspace_serves_every_smaller_problem(name, rng):
    work, sizes = workspace(name, 70, 80, 3), np.array([3, 0, 2])
    for n, p in (70, 80), (70, 69), (70, 64), (5, 9), (9, 1):
        X, y, weights = rng.standard_normal((n, p)), rng.standard_normal(n), rng.uniform(0, 2, n)
        coef, options = np.empty((3, p + 1)), {"intercept": True, "weights": weights}
        status, *figures = getattr(kernels, name)(X, y, sizes, coef, work, **options)
        path = getattr(fr, name)(X, y, sizes, **options)
        assert status == fr.Status.CONVERGED
        assert_allclose(coef, np.c_[path.coef, path.intercept], atol=1e-9)
        expected = (
            [path.rss[-1], 0] if name == "best_subset" else [path.n_nonzero[-1], path.rss[-1]]
        )
        assert_allclose(figures, expected)


@NAMES
@pytest.mark.parametrize("size", [-1, 1.5, np.nan])
def test_a_bad_size_gives_nan(name, size):
    coef = np.zeros(3)
    status = getattr(kernels, name)(np.eye(3), np.ones(3), float(size), coef, workspace(name, 3, 3))
    assert status[0] == fr.Status.NOT_FINITE and np.isnan(coef).all()


def test_they_run_in_compiled_code(rng):
    @numba.njit
    def both(X, y, factors):
        coef, work = np.empty((2, X.shape[1])), kernels.pursuit_workspace(*X.shape)
        kernels.omp(X, y, np.inf, coef[0], work, noise=0.3)
        return coef, kernels.basis_pursuit(X, y, coef[1], work, True, factors)[0]

    X, y, factors = rng.standard_normal((10, 40)), rng.standard_normal(10), rng.uniform(1, 2, 40)
    coef, status = both(X, y, factors)
    assert status == fr.Status.CONVERGED
    assert_allclose(coef[0], fr.omp(X, y, noise=0.3).coef, atol=1e-12)
    expected = fr.basis_pursuit(X, y, positive=True, penalty_factor=factors)
    assert_allclose(coef[1], expected.coef, atol=1e-12)
    assert both(X, y, -factors)[1] == fr.Status.NOT_FINITE
