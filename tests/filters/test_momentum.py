from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg import kernels
from fastreg._solvers.filters import MOMENTUM_CONDITIONS


def walk(s, last, a, l2=0.0, momentum=0.0, z0=0.0):
    """Every filter from step 0 to the last."""
    path, t = [z0 + 0 * s] * 2, 0.0
    for _ in range(last):
        z, move = path[-1], path[-1] - path[-2]
        if momentum == "nesterov":
            t, before = (1 + np.sqrt(1 + 4 * t * t)) / 2, t
            z, move = z + (before - 1) / t * move, 0
        else:
            move = momentum * move
        path.append(z + a * (s - (s * s + l2) * z) + move)
    return np.array(path[1:])


# With a = 1 and β = 1/4, the roots are real, equal, complex, equal and negative.
ROOTS = [2.0**-40, 0.125, 0.5, 1.0, 1.5, 1.5625]


def test_heavy_ball_equals_exact_arithmetic():
    steps = [0, 1, 2, 3, 30, 100, 101]
    exact = walk(np.array([*map(Fraction, ROOTS)]), 101, 1, 0, Fraction(1, 4), 0)[steps]
    assert_allclose(
        fr.gd_filter(ROOTS, steps, step_size=1, momentum=0.25), exact.astype(float), 1e-14
    )


@pytest.mark.parametrize("beta", [1e-9, 0.25, 0.9, 0.999999])
@pytest.mark.parametrize("steps", [1000, 10**7 + 1, 10**10, 2**70])
def test_far_steps_and_tiny_values(beta, steps):
    s, expected = [1e-30, 1e-10, 1e-6, 1e-5, 5e-4, 0.5, 1.4], []
    with localcontext(prec=200):
        for value in map(Decimal, s):
            d, b = value * value, Decimal(beta)
            power = np.linalg.matrix_power(np.array([[1 + b - d, -b], [1, 0]]), steps)
            expected.append(float((1 - power[0].sum()) / value))
    assert_allclose(fr.gd_filter(s, steps, step_size=1, momentum=beta), expected, rtol=1e-9)


@pytest.mark.parametrize("momentum", [0.5, "nesterov"])
def test_the_limit_is_ridge(momentum):
    z = fr.gd_filter([0, 0.1, 1], [1e12, np.inf], step_size=0.5, l2=[0, 0.3], momentum=momentum)
    assert_allclose(z, np.stack([fr.ridge_filter([0, 0.1, 1], [0, 0.3])] * 2, axis=1), atol=1e-13)


@settings(max_examples=60)
@given(
    count=st.integers(1, 40),
    r=st.integers(1, 40),
    steps=st.lists(st.integers(0, 12) | st.integers(0, 150), min_size=1, max_size=40),
    flags=st.tuples(*[st.booleans()] * 3),
    route=st.sampled_from([*MOMENTUM_CONDITIONS.routes]),
)
def test_filters_conditions_and_risks_follow_the_recursion(count, r, steps, flags, route):
    nesterov, own_steps, started = flags
    rng = np.random.default_rng([count, r])
    s, z0, l2 = rng.uniform(0.01, 1, (count, r)), rng.random((count, r)), rng.random(count) / 9
    momentum, signal = "nesterov" if nesterov else rng.random(count), rng.standard_normal(r)
    steps = rng.permuted(np.tile(steps, (count if own_steps else 1, 1)), axis=1)
    options = {"step_size": 0.7, "l2": l2, "momentum": momentum}

    def expected(z0):
        each = [momentum] * count if nesterov else momentum
        paths = (walk(s[i], steps.max(), 0.7, l2[i], each[i], z0[i]) for i in (0, count - 1))
        return np.array([path[steps[i]] for i, path in zip((0, -1), paths, strict=True)])

    ends, z = [0, -1], expected(0 * z0)
    risk = fr.gd_risk(s, signal, 0.3, steps, target="prediction", **options)
    own = s[ends, None]
    assert_allclose(risk.bias2[ends], (((1 - own * z) * own * signal) ** 2).sum(2), 1e-9, 1e-20)
    assert_allclose(risk.variance[ends], ((0.3 * own * z) ** 2).sum(2), 1e-9)
    z, options["z0"] = (expected(z0), z0) if started else (z, None)
    assert_allclose(fr.gd_filter(s, steps, **options)[ends], z, atol=1e-11)
    with MOMENTUM_CONDITIONS.forcing(route), np.errstate(invalid="ignore"):
        found = fr.gd_condition(s, steps, **options)[ends]
        assert_allclose(found, np.where(z.all(2), abs(z).max(2) / abs(z).min(2), np.inf), 1e-7)
        found = fr.gd_condition(s, steps, kind="weak_strong", **options)[ends]
        weak, strong = (z[[0, 1], :, place(s[ends], axis=1)] for place in (np.argmin, np.argmax))
        assert_allclose(found, weak / strong, 1e-7)


@pytest.mark.parametrize(("momentum", "stable"), [(0.5, 3 / 5), ("nesterov", 4 / 15)])
def test_unstable_steps_grow_and_name_the_stable_one(momentum, stable):
    s, options = np.array([2, 0.1]), {"l2": 1, "momentum": momentum}
    assert abs(fr.gd_filter(s, 5000, step_size=0.99 * stable, **options)[0]) < 0.41
    for function in fr.gd_condition, fr.gd_filter:
        with pytest.warns(fr.SolverWarning, match=f"DIVERGED.*{stable:.6g}"):
            z = function(s, 300, step_size=1.05 * stable, **options)
    assert_allclose(z, walk(s, 300, 1.05 * stable, **options)[-1])
    assert abs(z[0]) > 1e3


def test_a_bad_spectrum_leaves_the_others_alone(rng):
    s = rng.random((50, 3))
    clean = fr.gd_condition(s, [3, 90], step_size=1, momentum=0.5)
    s[7, 1], clean[7] = np.nan, np.nan
    with pytest.warns(fr.SolverWarning, match="1 of 50"):
        assert_allclose(fr.gd_condition(s, [3, 90], step_size=1, momentum=0.5), clean, 0)
    with pytest.warns(fr.SolverWarning, match="1 of 50"):
        assert np.isnan(fr.gd_risk(s, s[0], 1, 5, step_size=1, momentum=0.5).total).sum() == 1


@pytest.mark.parametrize("momentum", [1, -0.1, np.nan, "polyak", [0.5, 2]])
def test_mistakes(momentum):
    with pytest.raises(ValueError, match="momentum must be"):
        fr.gd_filter([1.0], 3, step_size=1, momentum=momentum)


def test_kernels_step_and_leap(rng):
    s, z0 = rng.random((2, 11))
    expected, z, move = walk(s, 60, 1.2, 0.1, 0.8, z0), z0.copy(), np.zeros(11)
    for _ in range(2):
        for _ in range(3):
            assert kernels.gd_step(z, s, 1.2, 0.1, 0.8, move) == fr.Status.CONVERGED
        assert kernels.gd_leap(z, s, 27, 1.2, 0.1, 0.8, move) == fr.Status.CONVERGED
    assert_allclose([z, move], [expected[60], expected[60] - expected[59]], atol=1e-13)
    kernels.gd_leap(z0, s, 60, 1.2, 0.1, 0.8)
    assert_allclose(z0, expected[60])
    assert kernels.gd_step(z, s, 1.2, 0.1, 0.8) == fr.Status.BAD_SHAPE
    assert kernels.gd_step(z, s, 1.2, 0.1, 0.8, move[1:]) == fr.Status.BAD_SHAPE
    assert kernels.gd_step(z, s, 1.2, 0.1, 1.0, move) == fr.Status.NOT_FINITE


def test_nesterovs_condition_after_one_element_has_settled():
    s, steps = np.array([1e-4, 1]), np.r_[1:32, 20_000, 40_000]
    z = abs(fr.gd_filter(s, steps, step_size=1, momentum="nesterov"))
    found = fr.gd_condition(np.tile(s, (40, 1)), steps, step_size=1, momentum="nesterov")
    assert_allclose(found[0], z.max(axis=1) / z.min(axis=1))


def test_the_kernel_leaps_with_nesterovs_momentum():
    s, z = np.r_[0, np.linspace(0.1, 0.9, 10)], np.linspace(-1, 1, 11)
    expected = fr.pgd(np.diag(s), np.ones(11), 0, 25, step_size=1, l2=0.1, accelerate=True, w0=z)
    leap = njit(lambda z, step: kernels.gd_leap(z, s, 25, step, 0.1, "nesterov"))
    assert leap(z, 1.0) == fr.Status.CONVERGED
    assert_allclose(z, expected)
    assert leap(z, 1.5) == fr.Status.DIVERGED
