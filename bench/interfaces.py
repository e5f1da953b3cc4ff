"""A row's problem through a kernel in the user's own loop, and through Dask."""

from dataclasses import replace
from functools import partial

import numpy as np
from numba import njit

from fastreg import kernels

from .core import PGD_STEPS
from .least_squares import L2
from .rows import OURS


@njit
def lasso_loop(X, y, l1, weights):
    count, n, p = X.shape
    coef, work = np.zeros((count, p), X.dtype), kernels.lasso_workspace(n, p)
    for i in range(count):
        kernels.lasso(X[i], y[i], l1[i], coef[i], work)
    return coef


@njit
def pgd_loop(X, y, l1):
    count, n, p = X.shape
    coef, work = np.zeros((count, p), X.dtype), kernels.pgd_workspace(n, p)
    for i in range(count):
        kernels.pgd(X[i], y[i], l1[i], PGD_STEPS, coef[i], work)
    return coef


@njit
def ridge_loop(X, y):
    count, n, p = X.shape
    coef, work = np.empty((count, p), X.dtype), kernels.ridge_workspace(n, p)
    for i in range(count):
        kernels.ridge(X[i], y[i], L2, coef[i], work)
    return coef


@njit
def ols_loop(X, y):
    count, n, p = X.shape
    coef, work = np.empty((count, p), X.dtype), kernels.ols_workspace(n, p)
    for i in range(count):
        kernels.ols(X[i], y[i], coef[i], work)
    return coef


def in_loop(build, loop):
    def build_loop(shape, seed):
        row = build(shape, seed)
        return replace(row, contenders=row.contenders | {OURS: lambda data: partial(loop, *data)})

    return build_loop


def under_dask(build, peers):
    """The batch in four blocks. Each peer is mapped over them, as its user would do."""

    def blocks(data):
        import dask.array as da

        size = -(-len(data[0]) // 4)
        return [a if a is None else da.from_array(a, (size, *a.shape[1:])) for a in data]

    def build_lazy(shape, seed):
        row = build(shape, seed)

        def ours(data):
            call = row.contenders[OURS](blocks(data))
            return lambda: call().compute(scheduler="synchronous")

        def mapped(name, data):
            import dask.array as da

            def solve(*block):
                return row.contenders[name](block)()

            axes = zip(blocks(data), ("inp", "in", "i", None), strict=False)
            arguments = [item for pair in axes for item in pair]
            options = {"concatenate": True, "meta": np.empty((0, 0), shape.dtype), "name": "peer"}
            return lambda: da.blockwise(solve, "ip", *arguments, **options).compute(
                scheduler="synchronous"
            )

        contenders = {OURS: ours} | {f"{name} in Dask": partial(mapped, name) for name in peers}
        return replace(row, contenders=contenders, fewer=None)

    return build_lazy
