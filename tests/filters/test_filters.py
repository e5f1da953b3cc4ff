import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit, prange
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg import kernels

S = np.array([1, 1e-3])


def recursion(s, steps, step_size, l2=0.0, z0=0.0):
    z = [np.broadcast_to(z0, s.shape).astype(float)]
    for _ in range(int(np.max(steps))):
        z.append((1 - step_size * (l2 + s**2)) * z[-1] + step_size * s)
    return np.array(z)[steps]


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize(
    ("l2", "step", "kind", "expected"),
    [
        (0, 1, "weak_strong", 1e-3),
        (0, 1, "max_min", 1000),
        (0, 2000, "weak_strong", 0.01999980013861),
        (0, 2000, "max_min", 50.0004996585),
        (0, 1e8, "weak_strong", 632.120560668),
        (0, 1e8, "max_min", 632.120560668),
        (0, 1e10, "weak_strong", 1000),
        (0, 1e10, "max_min", 1000),
        (0.5, 2000, "weak_strong", 0.00299986117705),
        (0.5, np.inf, "weak_strong", 0.002999994000012),
    ],
)
def test_known_condition_numbers(l2, step, kind, expected, repeats):
    found = fr.gd_condition(S, [step] * repeats, step_size=0.01, l2=l2, kind=kind)
    assert_allclose(found, expected, rtol=1e-11)


def test_known_filters():
    z = fr.gd_filter(S, [2000, 0, 1], step_size=0.01)
    assert_allclose(z, [[1, 0.0199998], [0, 0], [0.01, 1e-5]], rtol=1e-7)
    assert fr.gd_filter(S, 5, step_size=0.01).shape == (2,)


@given(
    st.integers(1, 70),
    st.sampled_from([1, 2, 7, 8, 33, 200, 2500]),
    st.sampled_from(["every", "third", "shuffled"]),
    st.floats(0.01, 1.99),
    st.booleans(),
)
def test_equals_the_plain_recursion(r, count, spacing, fraction, from_zero):
    rng = np.random.default_rng(r)
    s, l2 = rng.uniform(0.01, 2, (5, r)), rng.uniform(0, 0.3, 5)
    z0 = None if from_zero else rng.uniform(0.5, 1, (5, r))
    step_size = fraction / (s.max(1) ** 2 + l2)
    steps = 1 + np.arange(count) * (3 if spacing == "third" else 1)
    steps = rng.permutation(steps) if spacing == "shuffled" else steps
    z = recursion(s, steps, step_size[:, None], l2[:, None], 0.0 if from_zero else z0)
    z = z.swapaxes(0, 1)
    options = {"step_size": step_size, "l2": l2, "z0": z0}
    assert_allclose(fr.gd_filter(s, steps, **options), z, rtol=1e-10)
    assert_allclose(fr.gd_condition(s, steps, **options), abs(z).max(2) / abs(z).min(2), rtol=1e-9)
    weak, strong = (z[range(5), :, pick(s, 1)] for pick in (np.argmin, np.argmax))
    assert_allclose(fr.gd_condition(s, steps, kind="weak_strong", **options), weak / strong, 1e-9)


def test_each_instance_may_have_its_own_steps():
    steps = np.array([np.arange(1, 101), 3 * np.arange(1, 101), np.arange(1, 101) ** 2])
    z = np.array([recursion(S, own, 0.01) for own in steps])
    assert_allclose(fr.gd_filter(S, steps, step_size=0.01), z, rtol=1e-11)
    assert_allclose(fr.gd_condition(S, steps, step_size=0.01), z[..., 0] / z[..., 1], rtol=1e-11)


def test_a_rate_of_zero_converges_in_one_step():
    assert_array_equal(fr.gd_filter([2.0], [0, 1, 2], step_size=0.25, z0=7), [[7], [0.5], [0.5]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tiny_singular_values_still_move(dtype):
    steps = np.array([1, 10, 1e6])
    z = fr.gd_filter(np.array([1e-12], dtype), steps, step_size=0.01)
    assert z.dtype == dtype
    assert_allclose(z[:, 0], steps * 0.01 * 1e-12, rtol=1e-6)


@pytest.mark.parametrize("l2", [0, 0.5])
def test_a_zero_singular_value(l2):
    steps = np.arange(40)
    z = fr.gd_filter([1, 0], steps, step_size=0.01, l2=l2, z0=[0, 3])
    assert_allclose(z[:, 1], 3 * (1 - 0.01 * l2) ** steps)
    for some in steps, steps[:2]:
        assert np.isposinf(fr.gd_condition([1, 0], some, step_size=0.01, l2=l2)).all()


def test_divergence_gives_true_values_and_names_the_stable_step():
    s, steps = np.array([2.0, 1.0]), np.arange(100)
    with pytest.warns(fr.SolverWarning, match="largest stable step_size is 0.5") as caught:
        z = fr.gd_filter(s, [*steps, 1e9, 1e9 + 1], step_size=0.6)
    assert len(caught) == 1
    assert_allclose(z[:100], recursion(s, steps, 0.6), rtol=1e-12)
    assert_array_equal(z[100:], [[-np.inf, 1], [np.inf, 1]])


def test_ridge_filter():
    assert_allclose(fr.ridge_filter([2, 0, 1e-200, 1e200]), [0.5, 0, 1e200, 1e-200])
    assert_allclose(fr.ridge_filter(S, [0.5, 2]), S / (S**2 + [[0.5], [2]]))
    assert_allclose(fr.gd_filter(S, 1e12, step_size=0.01, l2=0.5), fr.ridge_filter(S, 0.5))


def test_kernels_in_a_parallel_loop(rng):
    @njit(parallel=True)
    def track(spectra):
        out = np.empty((len(spectra), 2))
        for i in prange(len(spectra)):
            stepped, leapt = np.zeros(11), np.zeros(11)
            for _ in range(50):
                kernels.gd_step(stepped, spectra[i], 0.1, 0.2)
            kernels.gd_leap(leapt, spectra[i], 50, 0.1, 0.2)
            out[i] = kernels.condition(stepped), kernels.condition(leapt)
        return out

    spectra = rng.uniform(0.1, 2, (20, 11))
    assert_allclose(track(spectra), fr.gd_condition(spectra, [50, 50], step_size=0.1, l2=0.2))


def test_kernels_refuse_wrong_sizes():
    z = np.ones(3)
    assert kernels.gd_step(z, S, 0.1, 0.0) == fr.Status.BAD_SHAPE
    assert kernels.gd_leap(z, S, 5, 0.1, 0.0) == fr.Status.BAD_SHAPE
    assert kernels.gd_step(np.ones(3, int), z, 0.1, 0.0) == fr.Status.BAD_SHAPE
    assert_array_equal(z, 1)


@pytest.mark.parametrize("bad", [np.nan, -1.0, -np.inf])
@pytest.mark.parametrize("place", range(3))
def test_kernels_refuse_bad_scalars(bad, place):
    scalars, (leapt, stepped) = [5.0, 0.1, 0.0], np.zeros((2, len(S)))
    scalars[place] = bad
    assert kernels.gd_leap(leapt, S, *scalars) == fr.Status.NOT_FINITE
    assert np.isnan(leapt).all()
    if place:
        assert kernels.gd_step(stepped, S, *scalars[1:]) == fr.Status.NOT_FINITE
        assert np.isnan(stepped).all()


def test_one_step_reports_as_a_leap_does():
    assert kernels.gd_step(np.zeros(2), np.array([1, np.nan]), 0.1, 0.0) == fr.Status.NOT_FINITE
    assert kernels.gd_step(np.zeros(2), np.array([1, 9.0]), 0.1, 0.0) == fr.Status.DIVERGED


@given(
    count=st.integers(1, 40),
    r=st.integers(1, 12),
    steps=st.lists(st.integers(0, 12) | st.integers(0, 300), min_size=1, max_size=70),
    rising=st.booleans(),
    kind=st.sampled_from(["max_min", "weak_strong"]),
)
def test_every_layout_of_the_lanes_follows_the_recursion(count, r, steps, rising, kind):
    rng, steps = np.random.default_rng([count, r]), sorted(steps) if rising else steps
    s, z0 = rng.uniform(0.1, 1, (2, count, r))
    options = {"step_size": rng.uniform(0.1, 0.9, count), "l2": 0.1, "z0": z0}
    z = recursion(s, steps, options["step_size"][:, None], 0.1, z0).swapaxes(0, 1)
    assert_allclose(fr.gd_filter(s, steps, **options), z, rtol=1e-12)
    ends = np.take_along_axis(z, s.argsort()[:, None, [0, -1]], axis=2)
    expected = z.max(2) / z.min(2) if kind == "max_min" else ends[..., 0] / ends[..., 1]
    assert_allclose(fr.gd_condition(s, steps, kind=kind, **options), expected, rtol=1e-12)


@pytest.mark.parametrize("K", [70, 97, 2100])
@pytest.mark.parametrize("s", [(1, 1e-3), (-1.3, 0.4), (0.7, 0.7), (1, 0), (1e-170, 1e-160)])
def test_the_condition_of_a_pair_at_every_step(s, K):
    sizes = abs(recursion(np.array(s), np.arange(K), 0.9))
    low, found = sizes.min(axis=1), fr.gd_condition(s, np.arange(K), step_size=0.9)
    expected = np.divide(sizes.max(axis=1), low, out=np.full(K, np.inf), where=low > 0)
    assert_allclose(found, expected, rtol=1e-12)
    assert found.min() >= 1 and (s[0] != s[1] or found[1:].max() == 1)
