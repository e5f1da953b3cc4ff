"""A user's script with cached functions. It runs those named, and says how each was compiled."""

import sys

import numpy as np
from numba import guvectorize, njit, prange
from numba.core import event

from fastreg import kernels


@njit(cache=True)
def inner(X, y):
    coef = np.zeros(2)
    kernels.ridge(X, y, 1.0, coef, kernels.ridge_workspace(2, 2))
    return coef[0]


@njit(cache=True)
def outer(X, y):
    return inner(X, y)


@njit(cache=True, parallel=True)
def parallel(X, y):
    coef = np.zeros((4, 2))
    for i in prange(4):
        kernels.ridge(X, y, 1.0, coef[i], kernels.ridge_workspace(2, 2))
    return coef[3, 0]


@njit(cache=True)
def tiny(X, y):
    return kernels.soft_threshold(y[0], 3.0)


def broadcast(X, y):
    @guvectorize(["(f8[:, ::1], f8[::1], f8[:])"], "(n,p),(n)->()", cache=True)
    def each(X, y, out):
        out[0] = inner(X, y)

    return each(X, y)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with event.install_recorder("numba:run_pass") as passes:
            value = globals()[name](np.eye(2), np.full(2, 6.0))
        print(f"{name}={value:.6g}", "compiled" if passes.buffer else "cached")
