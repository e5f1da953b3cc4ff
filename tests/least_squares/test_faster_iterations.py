"""Momentum and conjugate gradients on regressions."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.datasets import stackloss

import fastreg as fr
from bench.soak_choices import blur_matrix
from fastreg import kernels
from fastreg._selection.splits import hold_out
from fastreg._solvers.least_squares import descent, krylov

from ..exact import rational, solve_exactly
from .test_descent import problem
from .test_least_squares import conditioned


def iterate(X, y, last, a, momentum, l2=0.0, w0=0.0):
    """Every iterate. y may have a target in each column."""
    path, t = [w0 + np.zeros((X.shape[1], *y.shape[1:]))] * 2, 0.0
    for _ in range(last):
        w, move = path[-1], path[-1] - path[-2]
        if momentum == "nesterov":
            t, before = (1 + np.sqrt(1 + 4 * t * t)) / 2, t
            w, move = w + (before - 1) / t * move, 0
        else:
            move = momentum * move
        path.append(w - a * (X.T @ (X @ w - y) + l2 * w) + move)
    return np.array(path[1:])


@pytest.mark.parametrize("route", descent.ROUTES.routes)
@pytest.mark.parametrize("momentum", [0, 0.6, "nesterov"])
@pytest.mark.parametrize("batches", [((9,), 20, 4), ((), 5, 12), ((3, 1), 30, 1)])
@pytest.mark.parametrize("given_step", [False, True])
def test_descent_from_a_start(rng, route, momentum, batches, given_step):
    X, y = rng.standard_normal((*batches[0], *batches[1:])), rng.standard_normal((9, batches[1]))
    w0, l2 = rng.standard_normal((9, batches[2])), np.linspace(0, 1, 9)
    A, options = X.reshape(-1, *batches[1:]), {"l2": l2, "momentum": momentum, "w0": w0}
    options["progress"] = True  # as a long call, which shares its work
    for steps in [3, 0], [60, 0, 1, 7]:
        with descent.ROUTES.forcing(route):
            found = fr.gradient_descent(
                X, y, steps, step_size=0.01 if given_step else None, **options
            )
        for i in 0, -1:
            a = 0.01 if given_step else 1 / (np.linalg.norm(A[i], 2) ** 2 + l2[i])
            expected = iterate(A[i], y[i], 60, a, momentum, l2[i], w0[i])[steps]
            assert_allclose(found.reshape(-1, *expected.shape)[i], expected, atol=1e-10)


@pytest.mark.parametrize("route", descent.ROUTES.routes)
def test_every_route_names_the_stable_step_of_each_design(rng, route):
    X, y = rng.standard_normal((2, 60, 40)) * [[[1]], [[3]]], rng.standard_normal(60)
    stable = 2 / np.linalg.norm(X[1], 2) ** 2
    with (
        descent.ROUTES.forcing(route),
        pytest.warns(fr.SolverWarning, match=f"1 of 2.*{stable:.6g}"),
    ):
        found = fr.gradient_descent(X, y, 9, step_size=2 * stable, progress=True)
    assert_allclose(found, [iterate(A, y, 9, 2 * stable, 0)[-1] for A in X])


def test_nesterov_is_accelerated_pgd(rng):
    X, y = problem(rng, 30, 8)
    found = fr.gradient_descent(X, y, [1, 2, 3, 200], step_size=0.01, momentum="nesterov")
    assert_allclose(found, fr.pgd(X, y, 0, [1, 2, 3, 200], step_size=0.01, accelerate=True))


@pytest.mark.parametrize(("momentum", "limit"), [(0, 2), (0.5, 3), ("nesterov", 4 / 3)])
def test_few_steps_on_a_large_design_report_failures(rng, momentum, limit):
    X, y = rng.standard_normal((400, 400)), rng.standard_normal((2, 400))
    stable = limit / np.linalg.norm(X, 2) ** 2
    with pytest.warns(fr.SolverWarning, match=f"1 of 2.*{stable:.6g}"):
        found = fr.gradient_descent(
            X, y, 9, step_size=stable * np.r_[0.99, 1.01], momentum=momentum
        )
    assert_allclose(found[1], iterate(X, y[1], 9, 1.01 * stable, momentum)[-1], atol=1e-12)
    y[0, 3] = np.inf
    with pytest.warns(fr.SolverWarning, match="1 of 2.*NOT_FINITE"):
        found = fr.gradient_descent(X, y, [0, 9], momentum=momentum)
    assert np.isnan(found[0]).all() and np.isfinite(found[1]).all()


def exact_krylov(X, y, steps, l2):
    """The minimiser over the Krylov space."""
    X, y = rational(X), rational(y)
    G, basis = X.T @ X + np.diag([Fraction(l2)] * X.shape[1]), [X.T @ y]
    for _ in range(steps - 1):
        basis.append(G @ basis[-1])
    basis = np.array(basis)
    return (solve_exactly(basis @ G @ basis.T, basis @ basis[0])[0] @ basis).astype(float)


@pytest.mark.parametrize("route", krylov.ROUTES.routes)
@settings(max_examples=40)
@given(
    st.integers(1, 10), st.integers(1, 7), st.integers(0, 2**32), st.tuples(*[st.booleans()] * 3)
)
def test_conjugate_gradients_equal_exact_arithmetic(route, n, p, seed, flags):
    repeats, uneven, penalised = flags
    rng, l2 = np.random.default_rng(seed), 0.25 * penalised
    X, y = (
        rng.integers(-3, 4, (n, p)) * 2.0 ** (uneven * rng.integers(-9, 9, p)),
        rng.integers(-9, 9, n) / 8,
    )
    X = X[:, rng.integers(p, size=p)] if repeats else X
    with krylov.ROUTES.forcing(route):
        found = fr.conjugate_gradient(X, y, [1e9, *range(p + 1)], l2=l2)
    expected = [exact_krylov(X, y, k, l2) if k else np.zeros(p) for k in (p, *range(p + 1))]
    assert_allclose(found, expected, rtol=0, atol=1e-7 * abs(np.array(expected)).max() + 1e-300)
    coef, work = np.empty(p), kernels.conjugate_gradient_workspace(10, 7)
    assert kernels.conjugate_gradient(X, y, 2, coef, work, l2) == fr.Status.CONVERGED
    assert_allclose(coef, exact_krylov(X, y, 2, l2), atol=1e-7 * abs(coef).max())


@pytest.mark.parametrize("shape", [(100, 30), (30, 100), (200, 150)])
@pytest.mark.parametrize("kappa", [3, 1e3, 1e9])
@pytest.mark.parametrize("scale", [1, 1e-100])
def test_conjugate_gradients_end_with_the_rank(rng, shape, kappa, scale):
    X = conditioned(rng, shape[0], 25, kappa) @ conditioned(rng, 25, shape[1], 1)
    y = X @ rng.standard_normal(shape[1]) + rng.standard_normal(shape[0]) / kappa
    found = scale * fr.conjugate_gradient(scale * X.T.copy().T, y, [25, 26, np.inf])
    assert_allclose(
        found, [np.linalg.lstsq(X, y, 1e-13)[0]] * 3, atol=3e-13 * kappa * min(kappa, 100)
    )


@pytest.mark.parametrize("route", krylov.ROUTES.routes)
def test_a_batch_of_conjugate_gradients_is_as_its_instances(rng, route):
    X, y, l2 = rng.standard_normal((11, 1, 25, 9)), rng.standard_normal((3, 25)), [0, 0, 2]
    X[1, ..., 0], X[2, 0], X[3], X[4] = X[1, ..., 1], conditioned(rng, 25, 9, 1e6), X[3] * 1e60, 0
    X[5, 0], y[1] = conditioned(rng, 25, 9, 1), 0
    with krylov.ROUTES.forcing(route):
        found = fr.conjugate_gradient(X, y, [4, 1, 50], l2=l2)
    for i, j in np.ndindex(11, 3):
        expected = fr.conjugate_gradient(X[i, 0], y[j], [4, 1, 50], l2=l2[j])
        assert_allclose(found[i, j], expected, rtol=0, atol=1e-9 * abs(expected).max())
        assert_allclose(expected[2], fr.ridge(X[i, 0], y[j], l2[j]).coef, 1e-7, 1e-80)


def test_conjugate_gradients_ignore_rounding_and_broadcast(rng):
    X, y = rng.standard_normal((3, 1, 50, 4), "f"), rng.standard_normal((40, 50), "f")
    X[..., 3] = X[..., 0] + X[..., 1]
    found = fr.conjugate_gradient(X, y, 10)
    assert found.dtype == np.float32
    assert_allclose(found, fr.ols(X, y).coef, atol=1e-5)


@pytest.mark.parametrize("momentum", [0.3, 0.9, "nesterov"])
@pytest.mark.parametrize("seed", range(5))
def test_rules_with_momentum_pick_the_step_that_walking_would(momentum, seed):
    (X, y), options = problem(np.random.default_rng(seed), 50, 8), {"momentum": momentum}
    a = 1 / np.linalg.norm(X, 2) ** 2
    path = iterate(X, y, 1500, a, momentum)
    squares = ((y - path @ X.T) ** 2).sum(axis=1)
    freedom = 50 - np.einsum("ij,kji->k", X, iterate(X, np.eye(50), 1500, a, momentum))
    noise = np.sqrt(1.02 * squares[-1] / 50)
    fit = fr.early_stop(X, y, rule="discrepancy", noise=noise, **options)
    assert fit.steps == np.argmax(squares <= 50 * noise**2)
    fit, s = fr.early_stop(X, y, **options), np.linalg.svd(X, compute_uv=False)
    gcv = squares / freedom**2  # a later minimum may lie beyond the horizon
    assert fit.steps == gcv[: fit.steps + 2].argmin() and gcv[fit.steps] < 1.05 * gcv.min()
    assert_allclose(fit.coef, path[fit.steps], atol=1e-12)
    assert_allclose(fit.condition, fr.gd_condition(s, fit.steps, step_size=a, **options))
    slope = fr.gd_filter([1e-9], fit.steps, step_size=a, **options) / 1e-9
    assert_allclose(fit.l2_equivalent * slope, 1)


@pytest.mark.parametrize("options", [{"momentum": 0.5}, {"momentum": "nesterov"}, {"method": "cg"}])
def test_holdout_follows_the_held_rows(rng, options):
    X = problem(rng, 200, 12)[0]
    held, best = hold_out(np.ones((1, 200)), 0.2, 0)[0], []
    y = rng.standard_normal((21, 12)) @ X.T + rng.standard_normal((21, 200))
    fit = fr.early_stop(X, y, rule="holdout", **options)
    for b, steps, coef in zip(y, fit.steps, fit.coef, strict=True):
        if "method" in options:
            path, whole = (
                fr.conjugate_gradient(X[k], b[k], range(13)) for k in (~held, held | True)
            )
        else:
            a = min(fit.step_size[0] / 0.8, 1 / np.linalg.norm(X[~held], 2) ** 2)
            path = iterate(X[~held], b[~held], 600 + steps, a, options["momentum"])
            whole = iterate(X, b, 600 + steps, fit.step_size[0], options["momentum"])
        assert_allclose(coef, whole[steps], atol=1e-9)
        best.append(((b[held] - path @ X[held].T) ** 2).sum(axis=1).argmin())
        if options.get("momentum") == 0.5:  # the closest fit up to that step
            best[-1] = ((b - whole[: best[-1] + 1] @ X.T) ** 2).sum(axis=1).argmin()
    assert np.mean(fit.steps == best) >= 0.5  # the others lie outside the range that is safe


def test_conjugate_gradients_stop_at_the_discrepancy(rng):
    X = rng.standard_normal((12, 60, 15)) / np.arange(1, 16)
    y = 3 + X.sum(axis=2) + 0.1 * rng.standard_normal((12, 60))
    fit = fr.early_stop(X, y, method="cg", rule="discrepancy", noise=0.13, intercept=True)
    A, b = X - X.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    path = fr.conjugate_gradient(A, b, range(16))
    first = (((b[:, None] - path @ A.mT) ** 2).mean(axis=2) <= 0.13**2).argmax(axis=1)
    assert_allclose(fit.steps, first)
    assert_allclose(fit.coef, path[range(12), first], atol=1e-10)
    u, s, v = np.linalg.svd(A[0], full_matrices=False)
    z = v @ fit.coef[0] / (b[0] @ u)
    assert_allclose(fit.condition[0], abs(z).max() / abs(z).min())
    residual = np.polynomial.Polynomial.fit(s * s, 1 - s * z, first[0])
    assert_allclose(-1 / residual.deriv()(0), fit.l2_equivalent[0], rtol=1e-4)


def test_far_stops_with_a_heavy_ball(rng):
    X = rng.standard_normal((30, 2)) * [1, 1e-5]
    y, options = X @ [1, 1e5], {"momentum": 0.9}
    fit = fr.early_stop(X, y, rule="discrepancy", noise=0.01, **options)
    around = fr.gradient_descent(X, y, fit.steps - np.r_[1, 0], **options)
    squares = ((around @ X.T - y) ** 2).mean(axis=1)
    assert fit.steps > 1e9 and squares[0] > 1e-4 >= squares[1]


METHODS = [{"momentum": 0.9}, {"momentum": "nesterov"}, {"method": "cg"}]


@pytest.mark.parametrize("options", METHODS)
def test_noise_is_not_deconvolved(rng, options):
    X, box = blur_matrix(128, 3), 1.0 * (abs(np.arange(128) - 64) < 12)
    y = X @ box + 0.01 * rng.standard_normal((1000, 128))
    errors = np.linalg.norm(fr.early_stop(X, y, **options).coef - box, axis=1) / np.linalg.norm(box)
    assert np.count_nonzero(errors > 1) <= 3 and np.median(errors) < 0.23


@pytest.mark.parametrize("options", METHODS)
def test_failures(rng, options):
    X, y = rng.standard_normal((4, 20, 3)), rng.standard_normal((4, 20))
    X[1, 0, 0], y[2] = np.nan, 0
    with warnings.catch_warnings(action="ignore", category=fr.SolverWarning):
        fit = fr.early_stop(X, y, rule="discrepancy", noise=[9, 9, 9, 0.01], **options)
        assert fr.early_stop(X, y, rule="holdout", **options).status.tolist() == [0, 3, 0, 0]
    assert fit.status.tolist() == [0, fr.Status.NOT_FINITE, 0, fr.Status.RULE_NOT_MET]
    assert_allclose(fit.coef[3], fr.ols(X[3], y[3]).coef)


def test_an_unstable_heavy_ball(rng):
    X, y = problem(rng, 20, 3)
    stable = 3 / np.linalg.norm(X, 2) ** 2
    assert fr.early_stop(X, y, momentum=0.5, step_size=0.9 * stable).converged
    with pytest.warns(fr.SolverWarning, match=f"DIVERGED.*{stable:.6g}"):
        fr.early_stop(X, y, momentum=0.5, step_size=1.01 * stable, rule="holdout")


@pytest.mark.parametrize("options", [{"rule": "gcv"}, {"step_size": 1}, {"momentum": 0.5}])
def test_what_conjugate_gradients_do_not_take(options):
    with pytest.raises(ValueError, match="method='cg'"):
        fr.early_stop(np.eye(3), np.ones(3), method="cg", **options)


@pytest.mark.parametrize("momentum", [0.9, 0.99])
def test_a_heavy_ball_is_not_stopped_in_a_swing(momentum):
    data, options = stackloss.load(), {"intercept": True, "standardize": True}
    X, y = np.asarray(data.exog), np.asarray(data.endog)
    fits = [fr.early_stop(X, y, momentum=momentum, **options)]
    fits += [
        fr.early_stop(X, y, momentum=momentum, rule="holdout", seed=seed, **options)
        for seed in range(20)
    ]
    unexplained = [np.var(y - fit.predict(X)) / np.var(y) for fit in fits]
    assert unexplained[0] < 0.1 and max(unexplained) < 0.15  # 0.086 by least squares


def test_steps_diverge_for_one_target_though_another_hides_it():
    X, y = np.diag(np.r_[10, np.ones(299)]), np.ones((2, 300))
    y[0, 0] = 0
    with pytest.warns(fr.SolverWarning, match="DIVERGED"):
        fr.gradient_descent(X, y, 9, step_size=0.5)


def test_conjugate_gradients_that_overflow_float32(rng):
    X, y = rng.standard_normal((8, 30, 3), np.float32), rng.standard_normal((8, 30), np.float32)
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert np.isnan(fr.conjugate_gradient(1e-20 * X, 1e20 * y, 3)).all()
