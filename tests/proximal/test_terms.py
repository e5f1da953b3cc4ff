"""`pgd` with every loss, penalty and option, on both routes."""

import math

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

import fastreg as fr
from bench.textbook import slope_of, textbook
from fastreg import kernels, losses, penalties
from fastreg._solvers.pgd import ROUTES

from ..terms import SOFT_HUBER


@njit
def shrink_length(w, threshold):
    w *= max(0.0, 1 - threshold / (math.sqrt((w * w).sum()) + 1e-300))


#: The loss, its slope and its largest curvature.
LOSSES = {
    "squared": ("squared", slope_of("squared"), 1),
    "logistic": ("logistic", slope_of("logistic"), 0.25),
    "poisson": ("poisson", slope_of("poisson"), None),
    "Huber": (losses.Huber(0.7), slope_of(losses.Huber(0.7)), 1),
    "custom": (SOFT_HUBER, lambda eta, y: (eta - y) / np.hypot(1, eta - y), 1),
}
PENALTIES = {
    "L1": lambda rng, p: None,
    "Group": lambda rng, p: penalties.Group(rng.integers(0, 1 + p // 2, p), rng.choice([0, 0.4])),
    "MCP": lambda rng, p: penalties.MCP(rng.choice([1.2, 3])),
    "SCAD": lambda rng, p: penalties.SCAD(rng.choice([2.1, 3.7])),
    "custom": lambda rng, p: penalties.Custom(shrink_length),
}


def targets(rng, loss, shape):
    if loss == "logistic":
        return rng.choice([0, 1, 1, 0.3], shape)
    return rng.poisson(2.0, shape) * 1.0 if loss == "poisson" else 2 * rng.standard_normal(shape)


def draw_options(rng, batch, n, p, may_bound):
    """About half of them, each with a value for every instance."""
    low = rng.choice([-np.inf, -0.1, 0, 0.05], (*batch, p))
    options = {
        "l2": rng.choice([0, 0.5], batch),
        "weights": np.c_["-1", np.ones((*batch, 1)), rng.choice([0, 0.5, 3], (*batch, n - 1))],
        "offset": rng.normal(0, 0.5, (*batch, n)),
        "w0": rng.normal(0, 0.1, (*batch, p)),
    }
    if may_bound:
        options["penalty_factor"] = rng.choice([0, 1, 1, 2, np.inf], (*batch, p))
        options["bounds"] = np.array(
            [low, np.maximum(low, rng.choice([0, 0.2, np.inf], low.shape))]
        )
    return {name: value for name, value in options.items() if rng.random() < 0.5}


def compare(loss_name, penalty_name, dtype, atol, seed, n, p, batch):
    rng, (loss, slope, curvature) = np.random.default_rng(seed), LOSSES[loss_name]
    X = rng.standard_normal((batch[0], 1, n, p)).astype(dtype)
    y, l1 = targets(rng, loss, (*batch, n)).astype(dtype), rng.choice([0, 0.3, 2], batch)
    options = draw_options(rng, batch, n, p, penalty_name != "custom")
    shared = {"accelerate": bool(rng.integers(2)), "penalty": PENALTIES[penalty_name](rng, p)}
    steps, plain = np.arange(13), shared.copy()
    if penalty_name == "custom":
        plain["penalty"] = shrink_length.py_func
    call = options | ({"bounds": tuple(options["bounds"])} if "bounds" in options else {})
    found = []
    for route in ROUTES.routes:
        with ROUTES.forcing(route):
            found.append(fr.pgd(X, y, l1, steps, loss=loss, **shared, **call))
    for i in (0, 0), (-1, -1):
        own = {k: v[:, *i] if k == "bounds" else v[i] for k, v in options.items()}
        weights, A = own.get("weights", np.ones(n)), X[i[0], 0]
        steepest = curvature or np.exp(own.get("offset", np.zeros(n))[weights > 0]).max()
        step = 1 / (steepest * fr.lipschitz(np.sqrt(weights)[:, None] * A) + own.get("l2", 0))
        expected = textbook(
            A, y[i], l1[i], steps, step, slope=slope, backtrack=not curvature, **plain, **own
        )
        for iterates in found:
            assert iterates.dtype == dtype
            assert_allclose(iterates[i], expected, atol=atol)


PROBLEMS = {
    "seed": st.integers(0, 2**32),
    "n": st.integers(2, 70),
    "p": st.integers(1, 9) | st.integers(1, 40),
    "batch": st.sampled_from([(1, 1), (19, 1), (2, 9)]),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=25)
@given(**PROBLEMS)
def test_every_pair_equals_the_plain_loop(loss, penalty, seed, n, p, batch):
    compare(loss, penalty, np.float64, 1e-7, seed, n, p, batch)


@pytest.mark.parametrize(("loss", "penalty"), [("logistic", "Group"), ("custom", "custom")])
@settings(max_examples=25)
@given(**PROBLEMS)
def test_float32_equals_the_plain_loop(loss, penalty, seed, n, p, batch):
    compare(loss, penalty, np.float32, 2e-3, seed, n, p, batch)


def test_sparse_groups_within_bounds_end_at_a_convex_solvers_optimum(rng):
    X, y, labels = rng.standard_normal((60, 7)), rng.integers(0, 2, 60), np.array([*"abacbca"])
    low, high = np.array([0.1, -1, 0, -0.05, -1, -1, -1]), 0.3
    w = cp.Variable(7)
    groups = sum(np.sqrt((labels == k).sum()) * cp.norm(w[labels == k]) for k in "abc")
    objective = cp.sum(cp.logistic(X @ w)) - y @ X @ w + 0.5 * (0.7 * groups + 0.3 * cp.norm1(w))
    cp.Problem(cp.Minimize(objective), [low <= w, w <= high]).solve()
    options = {"loss": "logistic", "penalty": penalties.Group(labels, 0.3), "bounds": (low, high)}
    assert_allclose(fr.pgd(X, y, 0.5, 3000, **options), w.value, atol=1e-4)


def test_concave_penalties_give_the_textbook_thresholds_in_any_units():
    z, lengths = np.array([0.5, -1.5, 2.5, -3.5, 5]), np.array([1, 3, 0.5, 2, 0.7])
    for penalty, expected in [
        (penalties.MCP(3), [0, -0.75, 2.25, -3.5, 5]),
        (penalties.SCAD(3.7), [0, -0.5, (2.7 * 2.5 - 3.7) / 1.7, (3.7 - 2.7 * 3.5) / 1.7, 5]),
        (penalties.MCP(np.inf), [0, -0.5, 1.5, -2.5, 4]),
    ]:
        w = fr.pgd(np.diag(lengths), z, 1, 5000, penalty=penalty, penalty_factor=lengths)
        assert_allclose(w * lengths, expected, atol=1e-12)


def test_logistic_keeps_liblinears_sixteen_columns_of_the_breast_cancer_data():
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(0)) / X.std(0)
    assert np.count_nonzero(fr.pgd(X, y, 1, 30_000, loss="logistic", accelerate=True)) == 16


@pytest.mark.parametrize("rate", [0.05, 3, 1e9])
def test_backtracking_never_raises_the_objective_and_reaches_the_optimum(rng, rate):
    X = np.c_[np.ones(200), rng.standard_normal((200, 2))]
    y = rng.poisson(rate * np.exp(0.3 * X[:, 1]))
    w = fr.pgd(X, y, 0, np.arange(6000), loss="poisson")
    objective = (np.exp(w @ X.T) - y * (w @ X.T)).sum(1)
    assert np.diff(objective).max() <= 1e-13 * abs(objective[-1])
    assert_allclose((np.exp(X @ w[-1]) - y) @ X / y.sum(), 0, atol=1e-9)


@pytest.mark.parametrize("route", ROUTES.routes)
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_absent_rows_and_bad_instances_change_nothing_else(rng, route, loss):
    X, y = rng.standard_normal((9, 20, 3)), rng.poisson(2, (9, 20)) * 1.0
    weights = np.r_[0, np.ones(19)] * np.ones((9, 1))
    with ROUTES.forcing(route):
        expected = fr.pgd(X[:, 1:], y[:, 1:], 0.5, 30, loss=loss)
        X[:, 0], y[::2, 0], y[1::2, 0] = np.nan, np.inf, -1
        X[2, 5], y[3, 5], weights[4] = np.inf, np.nan, 0
        with pytest.warns(fr.SolverWarning, match=r"NOT_FINITE \(3, first at index \(2,\)"):
            found = fr.pgd(X, y, 0.5, 30, loss=loss, weights=weights)
    expected[2:5] = np.nan
    assert_allclose(found, expected, atol=1e-12)


def test_positive_is_a_bound(rng):
    X, y = rng.standard_normal((30, 6)), rng.standard_normal(30)
    w = fr.pgd(X, y, 1, 2000, positive=True)
    assert_array_equal(w, fr.pgd(X, y, 1, 2000, bounds=(0, None)))
    assert_allclose(w, fr.lasso(X, y, 1, positive=True).coef, atol=1e-12)
    with pytest.warns(fr.SolverWarning, match="NO_SOLUTION"):
        assert np.isnan(fr.pgd(X, y, 1, 5, positive=True, bounds=(-2, -1))).all()


def test_a_step_that_is_too_long_is_named(rng):
    X, y = np.diag([2.0, 1.0]), np.array([0.5, 1.0])
    with pytest.warns(fr.SolverWarning, match="stable step_size is 2"):
        fr.pgd(X, y, 0, 5, loss="logistic", step_size=2.02)
    with pytest.warns(fr.SolverWarning, match="leave step_size out"):
        fr.pgd(X, 1000 * y, 0, 5, loss="poisson", step_size=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "logit"}, "loss must be 'squared', 'logistic'"),
        ({"loss": "logistic", "y": [-1, 1, 1]}, "holds -1.*y == the positive label"),
        ({"loss": "logistic", "y": [1, 2, 1]}, "holds 2"),
        ({"loss": "poisson", "y": [-9, 1, 1]}, "holds -9.*at least 0"),
        ({"penalty": "mcp"}, "penalty must be None"),
        ({"penalty": penalties.Group(["a", "b"])}, "one entry for each column"),
        ({"penalty": penalties.Custom(shrink_length), "positive": True}, "does not combine"),
        ({"bounds": 3}, "a pair"),
        ({"bounds": ([0, 2, 0], 1)}, "low = 2 and high = 1"),
        ({"bounds": (np.nan, 1)}, "low must be a number"),
        ({"bounds": ([0, 0], 1)}, "low must have shape"),
        ({"penalty_factor": [1, -1, 1]}, "penalty_factor must be at least 0"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fr.pgd(**{"X": np.eye(3), "y": np.ones(3), "l1": 1, "steps": 3} | options)


def test_a_users_function_may_use_exp_return_its_step_or_raise(rng):
    X, y = rng.standard_normal((30, 4)), rng.random(30)
    slope = njit(lambda eta, y: 1 / (1 + np.exp(-eta)) - y)
    own = losses.Custom(slope, slope, slope, max_curvature=0.25)
    returning = penalties.Custom(njit(lambda w, t: np.sign(w) * np.maximum(np.abs(w) - t, 0)))
    found = fr.pgd(X, y, 0.2, 40, loss=own, penalty=returning)
    step = 4 / fr.lipschitz(X)
    assert_allclose(found, textbook(X, y, 0.2, [40], step, slope=lambda e, y: expit(e) - y)[0])

    def refuse(w, threshold):
        raise ValueError

    with pytest.warns(fr.SolverWarning, match="DIVERGED"):
        assert np.isnan(fr.pgd(X, y, 0.2, 40, loss=own, penalty=penalties.Custom(refuse))).all()


@njit
def in_compiled_code(X, y, coef, penalty, weights, offset, factors, high):
    return kernels.pgd(
        X, y, 0.4, 25, coef, kernels.pgd_workspace(50, 9), loss="poisson", penalty=penalty,
        weights=weights, offset=offset, penalty_factor=factors, bounds=(-0.1, high),
    )  # fmt: skip


def test_the_kernel_takes_every_option(rng):
    X, y, coef = rng.standard_normal((40, 5)), rng.poisson(2, 40) * 1.0, np.zeros(5)
    options = {
        "penalty": penalties.Group([0, 0, 1, 1, 1]),
        "weights": rng.random(40),
        "offset": rng.random(40),
        "penalty_factor": np.array([1, 2, np.inf, 0, 1]),
    }
    high = rng.random(5)
    assert in_compiled_code(X, y, coef, *options.values(), high) == fr.Status.CONVERGED
    expected = fr.pgd(X, y, 0.4, 25, loss="poisson", bounds=(-0.1, high), **options)
    assert_allclose(coef, expected, atol=1e-12)
    for name, wrong in options.items():
        wrong = penalties.Group([0]) if name == "penalty" else wrong[1:]
        status = in_compiled_code(X, y, coef, *(options | {name: wrong}).values(), high)
        assert status == fr.Status.BAD_SHAPE
    assert in_compiled_code(X, y, coef, *options.values(), high[1:]) == fr.Status.BAD_SHAPE
    assert_allclose(coef, expected, atol=1e-12)
    assert in_compiled_code(X, y, coef, *options.values(), -high - 1) == fr.Status.NO_SOLUTION
    assert in_compiled_code(X, -y, np.zeros(5), *options.values(), high) == fr.Status.NOT_FINITE


def test_groups_in_another_order_than_the_columns_are_refused():
    X, labels = pd.DataFrame(np.eye(3), columns=list("abc")), pd.Series([1, 0, 0], list("cba"))
    with pytest.raises(ValueError, match=r"labels has the labels of X\.columns in another order"):
        fr.pgd(X, [1.0, 2, 3], 1.0, 5, penalty=fr.penalties.Group(labels))


def test_a_pair_of_bounds_for_each_column_is_refused():
    with pytest.raises(ValueError, match="is a list of pairs"):
        fr.pgd(np.eye(2), [9.0, 9.0], 0, 5, bounds=[(0, 1), (2, 3)])
