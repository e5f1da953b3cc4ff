"""No stride, size or dtype makes a kernel or a function touch memory that is not its own."""

import inspect

import numpy as np
import pytest
from numba import TypingError, njit
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg import kernels
from fastreg.kernels.linalg.lapack import routine
from fastreg.kernels.linalg.products import _blas_stride, gram, matmul, matvec

from ..public_calls import CALLS, assert_same

#: Each kernel that takes arrays: its arguments, where a string is an array with those axes.
KERNELS = {
    "condition": {"z": "p"},
    "gd_step": {"z": "p", "s": "p", "step_size": 0.1},
    "gd_leap": {"z": "p", "s": "p", "steps": 5, "step_size": 0.1},
    "conjugate_gradient": {"X": "np", "y": "n", "steps": 12, "coef": "p"},
    "pgd": {"X": "np", "y": "n", "l1": 2.0, "steps": 5, "coef": "p"},
    "lasso": {"X": "np", "y": "n", "l1": 200.0, "coef": "p"},
    "l1_max": {"X": "np", "y": "n"},
    "omp": {"X": "np", "y": "n", "sizes": 2, "coef": "p"},
    "forward_stepwise": {"X": "np", "y": "n", "sizes": 2, "coef": "p"},
    "best_subset": {"X": "np", "y": "n", "sizes": 2, "coef": "p"},
    "basis_pursuit": {"X": "np", "y": "n", "coef": "p"},
    "ridge": {"X": "np", "y": "n", "l2": 0.5, "coef": "p"},
    "glm": {"X": "np", "y": "n", "loss": fr.losses.Squared(), "coef": "p"},
    "ols": {"X": "np", "y": "n", "coef": "p"},
    "svt": {"A": "np", "threshold": 2.0, "out": "np"},
}
#: The second is large enough to reach BLAS.
SHAPES = {"n": 14, "p": 5}, {"n": 8200, "p": 130}
GUARD = 0x5A


def in_records(array, axis):
    """Contiguous along one axis, and a whole number of elements plus four bytes along the next."""
    lines = np.moveaxis(array, axis, -1) if array.ndim > 1 else array
    core = lines.shape[-1:] if array.ndim > 1 else ()
    records = np.zeros(lines.shape[: lines.ndim - len(core)], [("x", "f8", core), ("id", "i4")])
    records["x"] = lines
    return np.moveaxis(records["x"], -1, axis) if core else records["x"]


def off_the_grid(array):
    """Dense, at an odd address."""
    shifted = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


LAYOUTS = [
    lambda a: in_records(a, -1),
    lambda a: in_records(a, -2),
    lambda a: np.flip(np.flip(a).copy()),
    off_the_grid,
]


def arguments_of(name, sizes):
    rng = np.random.default_rng(0)
    arguments = {
        key: rng.standard_normal([*map(sizes.get, value)]) if isinstance(value, str) else value
        for key, value in KERNELS[name].items()
    }
    if "work" in inspect.signature(getattr(kernels, name).py_func).parameters:
        shared = kernels.lasso_workspace if name == "l1_max" else kernels.pursuit_workspace
        workspace = getattr(kernels, f"{name}_workspace", shared)
        arguments["work"] = workspace(sizes["n"], sizes["p"])
    return arguments


def arrays_in(arguments):
    return {k: a for k, a in arguments.items() if isinstance(a, np.ndarray) and k != "work"}


def test_the_table_has_every_kernel():
    apart = {"Status", "soft_threshold", "prox_gradient"}
    assert {name for name in kernels.__all__ if "workspace" not in name} - apart == set(KERNELS)


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_take_any_stride_and_address(name):
    for sizes in SHAPES:
        plain = arguments_of(name, sizes)
        expected = getattr(kernels, name)(**plain)
        for layout in LAYOUTS:
            given = arguments_of(name, sizes)
            given |= {key: layout(array) for key, array in arrays_in(given).items()}
            assert_allclose(np.ravel(getattr(kernels, name)(**given))[0], np.ravel(expected)[0])
            for key, array in arrays_in(plain).items():
                assert_allclose(given[key], array, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("name", [name for name, axes in KERNELS.items() if "np" in axes.values()])
@pytest.mark.parametrize(("dtype", "share"), [(np.float32, 1), (np.float64, 0)])
def test_a_workspace_that_does_not_fit_is_refused(name, dtype, share):
    arguments = arguments_of(name, SHAPES[0])
    before = {key: array.copy() for key, array in arrays_in(arguments).items()}
    memory = np.full(2 * arguments["work"].nbytes, GUARD, np.uint8)
    work = memory.view(dtype)[: max(share * len(arguments["work"]), 2)]
    try:
        answer = np.ravel(getattr(kernels, name)(**arguments | {"work": work}))[0]
        assert answer == fr.Status.BAD_SHAPE or np.isnan(answer)
    except TypingError:
        assert dtype != np.float64
    assert (memory == GUARD).all()
    assert_same(arrays_in(arguments), before)


@pytest.mark.parametrize("name", [name for name in KERNELS if name != "condition"])
def test_kernels_refuse_an_array_that_is_too_short(name):
    for short, array in arrays_in(arguments := arguments_of(name, SHAPES[0])).items():
        before = {key: array.copy() for key, array in arrays_in(arguments).items()}
        answer = np.ravel(getattr(kernels, name)(**arguments | {short: array[:-1]}))[0]
        assert answer == fr.Status.BAD_SHAPE or np.isnan(answer)
        assert_same(arrays_in(arguments), before)


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
def test_functions_take_any_stride_and_address(call):
    data = call.data(3)
    for layout in LAYOUTS:
        assert_same(call({key: layout(array) for key, array in data.items()}), call(data), 1e-9)


def test_a_large_field_of_records_is_as_its_copy(rng):
    X, y = in_records(rng.standard_normal((4000, 300)), -2), rng.standard_normal(4000)
    assert X.strides == (8, 32004)
    fit = fr.lasso(X, y, 50.0)
    assert fit.coef.any()
    assert_allclose(fit.coef, fr.lasso(X.copy(), y, 50.0).coef, atol=1e-12)


def test_products_keep_from_blas_what_it_cannot_read(rng):
    @njit
    def products(A, x):
        G, H, z = np.empty((130, 130)), np.empty((130, 130)), np.empty(len(A))
        gram(A, G), matmul(A.T, A, H), matvec(A, x, z)
        return G, H, z

    A, x = rng.standard_normal((8200, 130)), rng.standard_normal(130)
    for axis in -1, -2:
        G, H, z = products(in_records(A, axis), x)
        assert_allclose([G, H], [A.T @ A] * 2, atol=1e-9)
        assert_allclose(z, A @ x, atol=1e-9)

    # These views are never read.
    views = [((2, 3), (8 * 2**31, 8)), ((2**31, 2), (24, 8)), ((2, 3), (8 * (2**31 - 1), 8))]
    leading = njit(lambda A: _blas_stride(A))
    assert_array_equal([leading(as_strided(x, *view)) for view in views], [0, 0, 2**31 - 1])


def test_sizes_beyond_32_bits_are_named():
    scal = routine("scal", "blas")
    double = njit(lambda n, x: scal((n, 2.0, x, 1)))
    double(3, x := np.ones(3))
    with pytest.raises(OverflowError, match="too large for LAPACK"):
        double(2**32 + 3, x)
    assert_array_equal(x, 2)
    with pytest.raises(ValueError, match=r"X must have shape .* with n below 2\*\*31"):
        fr.ols(np.broadcast_to(1.0, (2**31, 2)), np.broadcast_to(1.0, 2**31))
