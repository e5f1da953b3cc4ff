import pickle

import mpmath
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from fastreg import losses, penalties
from fastreg.kernels.compiler.jit import kernel
from fastreg.kernels.losses import as_loss
from fastreg.kernels.simd import lanes, load_first, store_first, zeros

from ..terms import SOFT_HUBER

mpmath.mp.dps = 400


@kernel
def slopes(loss, eta, y, out):
    loss_term, zero = as_loss(loss), zeros(eta)
    for i in range(0, len(y), lanes(zero)):
        at = load_first(zero, eta, i, len(y) - i), load_first(zero, y, i, len(y) - i)
        store_first(loss_term.slope(at[0], at[1]), out, i, len(y) - i)


@kernel
def others(loss, eta, y, dual, out):
    loss_term, zero = as_loss(loss), zeros(eta)
    for i in range(0, len(y), lanes(zero)):
        left = len(y) - i
        e, t = load_first(zero, eta, i, left), load_first(zero, y, i, left)
        store_first(loss_term.value(e, t), out, (0, i), left)
        store_first(loss_term.curvature(e, t), out, (1, i), left)
        gap = loss_term.conjugate_gap(e, t, load_first(zero, dual, i, left))
        store_first(gap, out, (2, i), left)


def xlogx(x):
    return x * mpmath.log(x) if x else 0


#: For each loss: its formula, its conjugate, and targets.
EXACT = {
    "squared": (lambda e, y: (e - y) ** 2 / 2, lambda u, y: u * y + u * u / 2, [-3, 0, 2.5]),
    "logistic": (
        lambda e, y: mpmath.log1p(mpmath.exp(e)) - y * e,
        lambda u, y: xlogx(y + u) + xlogx(1 - y - u),
        [0, 1, 0.25],
    ),
    "poisson": (
        lambda e, y: mpmath.exp(e) - y * e,
        lambda u, y: xlogx(y + u) - (y + u),
        [0, 3, 1e9],
    ),
    losses.Huber(1.5): (
        lambda e, y: (e - y) ** 2 / 2 if abs(e - y) <= 1.5 else 1.5 * (abs(e - y) - 0.75),
        lambda u, y: u * y + u * u / 2,
        [-3, 0, 2.5],
    ),
}


@pytest.mark.parametrize("loss", EXACT, ids=str)
def test_against_exact_arithmetic(rng, loss):
    formula, conjugate, targets = EXACT[loss]
    eta = np.r_[rng.normal(0, 3, 12), -80, -40.5, 0, 1e-9, 20.72, 37, 80]
    eta, y = (a.ravel() for a in np.meshgrid(eta.astype(np.float32), np.array(targets, float)))
    slope, single, found = np.empty(len(y)), np.empty(len(y), np.float32), np.empty((3, len(y)))
    slopes(loss, eta, y.astype(np.float32), single)
    slopes(loss, eta := eta.astype(float), y, slope)
    others(loss, eta, y, dual := 0.5 * slope, found)
    for i, (e, t, u) in enumerate(zip(*(map(mpmath.mpf, a) for a in (eta, y, dual)), strict=True)):
        first, second = (float(mpmath.diff(lambda e: formula(e, t), e, n)) for n in (1, 2))  # noqa: B023
        size = abs(y[i]) * (t != 1)  # a slope is a difference, but for a class that is fitted
        assert slope[i] == pytest.approx(first, rel=2e-15, abs=1e-15 * size)
        assert single[i] == pytest.approx(first, rel=1e-6, abs=3e-7 * size)
        value, gap = formula(e, t) + conjugate(0, t), formula(e, t) + conjugate(u, t) - u * e
        assert found[0, i] == pytest.approx(float(value), rel=1e-11, abs=1e-15 * (t == 0.25))
        assert found[1, i] == pytest.approx(second, rel=1e-14, abs=1e-100)
        assert found[2, i] == pytest.approx(float(gap), rel=1e-11, abs=1e-15)


def test_nothing_overflows_far_out():
    eta, y, out = np.array([-800.0, 800, -800, 800]), np.array([0.0, 0, 1, 1]), np.empty((3, 4))
    slopes("logistic", eta, y, out[0])
    assert_allclose(out[0], [0, 1, -1, 0], atol=1e-300)
    others("logistic", eta, y, 0 * y, out)
    assert_allclose(out[:2], [[0, 800, 800, 0], [0] * 4], atol=1e-300)
    slopes("poisson", eta, y, out[0])
    assert_allclose(out[0], [0, np.inf, -1, np.inf], atol=1e-300)


def test_a_custom_loss_runs_the_users_functions(rng):
    (eta, y), out = rng.standard_normal((2, 21)), np.empty((3, 21))
    others(SOFT_HUBER, eta, y, y, out)
    slopes(SOFT_HUBER, eta, y, out[2])
    root = np.hypot(1, eta - y)
    assert_allclose(out, [root, root**-3, (eta - y) / root])


@njit
def by_name(eta, y, out):
    slopes("poisson", eta, y, out)


def test_compiled_code_may_name_a_loss():
    by_name(np.ones(3), np.arange(3.0), out := np.empty(3))
    assert_allclose(out, np.e - np.arange(3))


@pytest.mark.parametrize(
    "term",
    [losses.Logistic(), losses.Huber(2), penalties.SCAD(), penalties.Group(["b", 1, "b"], 0.5)],
    ids=repr,
)
def test_terms_pickle_under_public_names(term):
    stored = pickle.dumps(term)
    assert pickle.loads(stored) == term != losses.Poisson()
    assert b"kernels" not in stored


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (losses.Huber, [0], "delta must be"),
        (losses.Huber, [[1, 2]], "delta must be one"),
        (losses.Custom, [1, 2, 3], "value must be an @njit function"),
        (losses.Custom, [lambda eta: eta] * 3, r"scalars \(eta, y\)"),
        (losses.Custom, [abs, abs, abs, 0], "max_curvature must be"),
        (penalties.MCP, [1], "above 1"),
        (penalties.SCAD, [2], "above 2"),
        (penalties.Group, [3], "one label for each column"),
        (penalties.Group, [[]], "is empty"),
        (penalties.Group, [[1, np.nan]], "holds nan"),
        (penalties.Group, [[[0, 1], [2]]], r"holds \[0, 1\]"),
        (penalties.Group, [[0, 1], 2], "l1_share must be"),
        (penalties.Custom, [lambda w: w], r"\(w, threshold\)"),
    ],
)
def test_bad_parameters_are_named(make, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(*arguments)
