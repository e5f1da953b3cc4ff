"""`pgd`, `lipschitz` and the descents on a sparse X, against the same X held dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array, csr_array, diags_array, random_array

import fastreg as fr
from fastreg import penalties

from .problems import problem, some_weights, targets_for


def test_a_bad_target_spoils_no_other():
    X, y = problem(targets=(5,))
    y[2, 7] = np.nan
    with pytest.warns(fr.SolverWarning, match="y holds NaN"):
        w = fr.pgd(csr_array(X), y, 1, 5)
    assert_array_equal(np.isnan(w).all(1), np.arange(5) == 2)


@pytest.mark.parametrize(
    ("loss", "penalty", "targets"),
    [
        ("squared", None, ()),
        ("squared", None, (11,)),
        ("poisson", None, (11,)),
        ("logistic", penalties.MCP(), ()),
    ],
)
def test_pgd(loss, penalty, targets):
    X, y = problem(targets=targets)
    y, steps, rng = targets_for(loss, y), [30, 0, 3], np.random.default_rng(0)
    for options in (
        {},
        {"accelerate": True, "l2": 0.3, "w0": rng.random(12) / 10, "step_size": 1e-5},
        {"weights": some_weights(60), "offset": rng.random(60), "bounds": (-0.1, 0.2)},
        {"weights": some_weights(60), "penalty_factor": np.r_[np.inf, 0, np.ones(10)]},
    ):
        options |= {"loss": loss, "penalty": penalty}
        w, dense = (fr.pgd(A, y, 2, steps, **options) for A in (csc_array(X), X))
        assert_allclose(w, dense, atol=1e-9)


def test_pgd_with_weights_for_each_target():
    X, y = problem(targets=(4,))
    weights = some_weights(y.shape)
    w, dense = (fr.pgd(A, y, 2, 20, weights=weights) for A in (csc_array(X), X))
    assert_allclose(w, dense, atol=1e-9)


@pytest.mark.parametrize("shape", [(60, 12), (500, 450)])
@pytest.mark.parametrize(
    "descent", [fr.gradient_descent, lambda *a, **k: fr.pgd(*a[:2], 0, a[2], **k)]
)
def test_the_stable_step_is_sharp(shape, descent):
    X, y = problem(*shape, density=0.02)
    stable = 2 / np.linalg.norm(X, 2) ** 2
    descent(csr_array(X), y, 10, step_size=0.999 * stable)
    with pytest.warns(fr.SolverWarning, match="DIVERGED"):
        descent(csr_array(X), y, 10, step_size=1.001 * stable)


@pytest.mark.parametrize("seed", range(5))
def test_lipschitz_is_a_close_bound(seed):
    rng = np.random.default_rng(seed)
    spike = diags_array(np.r_[1.02, rng.random(20_000)])
    assert 1 <= fr.lipschitz(spike) / 1.02**2 <= 1.1
    for shape in (500, 420), (30, 200), (50, 1):
        X = random_array(shape, density=0.05, rng=rng, data_sampler=rng.standard_normal)
        ratios = (fr.lipschitz(X, [0, 3]) - [0, 3]) / np.linalg.norm(X.toarray(), 2) ** 2
        assert ((ratios >= 1) & (ratios <= 1.1)).all()
    assert fr.lipschitz(csr_array((5, 3))) == 0


@pytest.mark.parametrize("momentum", [0, 0.5, "nesterov"])
def test_gradient_descent(momentum):
    X, y = problem(targets=(3,))
    options = {"l2": 0.5, "momentum": momentum, "w0": np.ones(12)}
    w, dense = (fr.gradient_descent(A, y, [0, 40, 3], **options) for A in (csr_array(X), X))
    assert_allclose(w, dense, atol=1e-9)
    with pytest.raises(ValueError, match="for a sparse X"):
        fr.gradient_descent(csr_array(X), y, 1e10)


@pytest.mark.parametrize("shape", [(60, 12), (20, 50)])
def test_conjugate_gradient(shape):
    X, y = problem(*shape, targets=(3,))
    steps, l2 = [np.inf, 0, 5, 2], [0, 1, 0]
    w, dense = (fr.conjugate_gradient(A, y, steps, l2=l2) for A in (csr_array(X), X))
    assert_allclose(w, dense, atol=1e-8)
