"""Every route gives the optimum, also on problems that it would not be chosen for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._solvers.lasso.routes import PATHS, TOP

from ..optimality import violation


@pytest.mark.parametrize("route", PATHS.routes)
@pytest.mark.parametrize(("n", "p"), [(1, 1), (30, 5), (12, 25), (90, 140)])
@pytest.mark.parametrize("positive", [False, True])
def test_each_route_of_the_lasso(rng, route, n, p, positive):
    X, y = rng.standard_normal((9, n, p)), rng.standard_normal((9, n))
    l1, l2 = np.geomspace(1, 1e-3, 9) * fr.l1_max(X, y), np.arange(9) % 2
    with PATHS.forcing(route):
        fit = fr.lasso(X, y, l1, l2=l2, positive=positive, tol=1e-12)
        path = fr.lasso_path(X, y[0], n_l1s=3, positive=positive, tol=1e-12)
    for i in range(9):
        assert violation(X[i], y[i], l1[i], fit.coef[i], l2[i], positive=positive) < 1e-7
        assert violation(X[i], y[0], path.l1s[i, 2], path.coef[i, 2], positive=positive) < 1e-7


@pytest.mark.parametrize("route", TOP.routes)
@pytest.mark.parametrize("shape", [(5, 3), (60, 2), (20, 50), (70, 20, 50)])
def test_each_route_of_l1_max(rng, route, shape):
    X, y = rng.standard_normal(shape), rng.standard_normal((70, shape[-2]))
    products = (y[:, None] @ X)[:, 0]
    with TOP.forcing(route):
        assert_allclose(fr.l1_max(X, y), abs(products).max(1))
        assert_allclose(fr.l1_max(X, y, positive=True), products.max(1).clip(0))
