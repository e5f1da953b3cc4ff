"""Choosing columns for one problem at a time, for users' own loops.

X is (n, p) and y is (n,). `sizes` is a number, with `coef` (p,), or K numbers, with `coef` (K, p).
With `intercept`, `coef` may have one more column, which receives it. Each kernel returns the worst
status, and figures for the last of the sizes.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from ..compiler.jit import Array, allocating, helper, inline, kernel
from ..compiler.terms import by_class
from ..lasso_solver.basis import WHOLE_COLUMNS
from ..lasso_solver.paths import DEFAULT_MAX_ITER
from ..lasso_solver.problem import lower_bound
from ..linalg.arrays import copy, fill
from ..simd.entries import one_or_each
from ..simd.views import operand, optional, target
from ..simd.workspace import Arena, arena, measuring_arena, overflowed, stack, take, words_needed
from ..status import Status, as_status
from .basis_pursuit import Costs, basis_pursuit_chunk
from .best_subset import DEFAULT_MAX_NODES, Limits, best_subset_chunk, best_subset_words
from .greedy import Rule, Steps, greedy_chunk
from .instances import Data, Outputs, Task
from .pursuit import pursuit_words

_count = by_class({types.Array: lambda sizes: len(sizes), object: lambda _: 1})


class Scratch(NamedTuple):
    """For a chunk of one instance."""

    for_x: Array
    for_rest: Array
    out: Outputs
    sizes: Array
    order: Array
    column_eps: Array
    noise: Array


@inline
def _take_scratch(memory: Arena, words: tuple[int, int], K: int, p: int, like: Array) -> Scratch:
    reals, counts = take(memory, (4, 1, K)), take(memory, (4, 1, K), np.intp)
    coef = take(memory, (1, K, p), like)
    out = Outputs(coef, reals[0], reals[1], counts[0], reals[2], counts[1], counts[2])
    for_x, for_rest = take(memory, words[0]), take(memory, words[1])
    return Scratch(for_x, for_rest, out, reals[3], counts[3], take(memory, p), take(memory, 1))


@inline
def _task(n: int, p: int, largest: float) -> Task:
    return Task(int(min(n, p, largest)), 1, p <= WHOLE_COLUMNS, False)


@allocating
def _workspace(words: tuple[int, int], p: int, size: int) -> Array:
    memory = measuring_arena()
    _take_scratch(memory, words, size + 1, p, stack(1, np.float64))
    return np.empty(words_needed(memory))


@allocating
def pursuit_workspace(n: int, p: int, size: int | None = None) -> Array:
    """Scratch for `omp`, `forward_stepwise` and `basis_pursuit` on up to n rows and p columns.

    It is smaller if no fit has more than `size` columns, which `basis_pursuit` cannot promise.
    """
    most = p if size is None else min(max(size, 0), p)
    for_x, for_rest = pursuit_words(n, p, _task(n, p, most))
    narrow = min(p, WHOLE_COLUMNS)  # which has a whole Gram matrix
    for_x = max(for_x, pursuit_words(n, narrow, _task(n, narrow, most))[0])
    longest = min(p, max(n, WHOLE_COLUMNS)) if size is None else max(size, 0)
    return _workspace((for_x, for_rest), p, longest)


@allocating
def best_subset_workspace(n: int, p: int, size: int | None = None) -> Array:
    """Scratch for `best_subset` on up to n rows and p columns, and sizes up to `size`."""
    most, tall = p if size is None else min(max(size, 0), p), min(p, n - 1)  # which is reduced
    words = best_subset_words(n, p, _task(n, p, most))
    others = best_subset_words(n, tall, _task(n, tall, most))
    return _workspace(
        (max(words[0], others[0]), max(words[1], others[1])), p, p if size is None else max(size, 0)
    )


@inline
def _as_rows(coef: Array) -> tuple[Array]:
    """In a tuple, as views must be."""
    return (target(coef),) if coef.ndim == 2 else (target(coef[None]),)


@inline
def _largest(sizes: Array | float) -> float:
    """-1 unless all are whole and at least 0."""
    most = 0.0
    for a in range(_count(sizes)):
        size = float(one_or_each(sizes, a))
        if not (size >= 0 and np.floor(size) == size):
            return -1.0
        most = max(most, size)
    return most


@inline
def _fits(X: Array, y: Array, weights: Array, intercept: bool, K: int, coef: Array) -> bool:
    n, p = X.shape
    rows = len(y) == n and len(weights) in (0, n) and n * p > 0
    return rows and len(coef) == K > 0 and coef.shape[1] in (p, p + intercept)


@inline
def _data(X: Array, y: Array, weights: Array, intercept: bool, scratch: Scratch) -> Data:
    fill(scratch.column_eps, np.finfo(X.dtype).eps)
    blocks = operand(X)[None], operand(y)[None], weights[None]
    return Data(*blocks, intercept, scratch.column_eps, float(np.finfo(y.dtype).eps))


@inline
def _sort_sizes(sizes: Array | float, scratch: Scratch) -> None:
    values, order = scratch.sizes[0], scratch.order[0]
    for a in range(len(values)):
        values[a], place = one_or_each(sizes, a), a
        while place and values[order[place - 1]] > values[a]:
            order[place], place = order[place - 1], place - 1
        order[place] = a


@helper
def _refuse(coef: Array) -> Status:
    for a in range(len(coef)):
        fill(coef[a], np.nan)
    return Status.NOT_FINITE


@helper
def _deliver(out: Outputs, coef: Array) -> Status:
    worst = 0
    for a in range(len(coef)):
        copy(out.coef[0, a], coef[a])
        fill(coef[a, out.coef.shape[2] :], out.intercept[0, a])
        worst = max(worst, out.status[0, a])
    return as_status(worst)


@inline
def _greedy(
    rule: Rule,
    X: Array,
    y: Array,
    sizes: Array | float,
    coef: Array,
    work: Array,
    noise: float | None,
    intercept: bool,
    weights: Array | None,
) -> tuple[Status, int, float]:
    (n, p), K, memory, none = X.shape, _count(sizes), arena(work), stack(1, np.float64)[:0]
    task, present = _task(n, p, max(_largest(sizes), 0)), optional(weights, none)
    (fits,) = _as_rows(coef)
    scratch = _take_scratch(memory, pursuit_words(n, p, task), K, p, coef)
    if overflowed(memory) or not _fits(X, y, present, intercept, K, fits):
        return Status.BAD_SHAPE, 0, np.nan
    scratch.noise[0] = 0.0 if noise is None else noise
    if _largest(sizes) < 0 or not 0 <= scratch.noise[0] < np.inf:
        return _refuse(fits), 0, np.nan
    _sort_sizes(sizes, scratch)
    given = scratch.noise[: 0 if noise is None else 1]
    steps, out = Steps(rule.value, scratch.sizes, scratch.order, given), scratch.out
    data = _data(X, y, present, intercept, scratch)
    greedy_chunk(data, steps, task, out, scratch.for_x, scratch.for_rest, none)
    return _deliver(out, fits), out.n_nonzero[0, -1], out.rss[0, -1]


@kernel
def omp(
    X: Array,
    y: Array,
    sizes: Array | float,
    coef: Array,
    work: Array,
    noise: float | None = None,
    intercept: bool = False,
    weights: Array | None = None,
) -> tuple[Status, int, float]:
    """`fastreg.omp` into `coef`: (status, n_nonzero, rss). For no limit, `sizes` is infinity."""
    return _greedy(Rule.ANGLE, X, y, sizes, coef, work, noise, intercept, weights)


@kernel
def forward_stepwise(
    X: Array,
    y: Array,
    sizes: Array | float,
    coef: Array,
    work: Array,
    intercept: bool = False,
    weights: Array | None = None,
) -> tuple[Status, int, float]:
    """`fastreg.forward_stepwise` into `coef`: (status, n_nonzero, rss)."""
    return _greedy(Rule.GAIN, X, y, sizes, coef, work, None, intercept, weights)


@kernel
def best_subset(
    X: Array,
    y: Array,
    sizes: Array | float,
    coef: Array,
    work: Array,
    intercept: bool = False,
    weights: Array | None = None,
    max_nodes: int = DEFAULT_MAX_NODES,
) -> tuple[Status, float, float]:
    """`fastreg.best_subset` into `coef`: (status, rss, gap)."""
    (n, p), K, memory, none = X.shape, _count(sizes), arena(work), stack(1, np.float64)[:0]
    task, present = _task(n, p, max(_largest(sizes), 0)), optional(weights, none)
    (fits,) = _as_rows(coef)
    scratch = _take_scratch(memory, best_subset_words(n, p, task), K, p, coef)
    if overflowed(memory) or not _fits(X, y, present, intercept, K, fits):
        return Status.BAD_SHAPE, np.nan, np.nan
    if _largest(sizes) < 0:
        return _refuse(fits), np.nan, np.nan
    _sort_sizes(sizes, scratch)
    limits, out = Limits(scratch.sizes, int(max_nodes)), scratch.out
    data = _data(X, y, present, intercept, scratch)
    best_subset_chunk(data, limits, task, out, scratch.for_x, scratch.for_rest, none)
    return _deliver(out, fits), out.rss[0, -1], out.gap[0, -1]


@kernel
def basis_pursuit(
    X: Array,
    y: Array,
    coef: Array,
    work: Array,
    positive: bool = False,
    penalty_factor: Array | None = None,
    intercept: bool = False,
    weights: Array | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
) -> tuple[Status, int, float]:
    """`fastreg.basis_pursuit` into `coef`: (status, n_iter, gap)."""
    (n, p), memory, none = X.shape, arena(work), stack(1, np.float64)[:0]
    task, (fits,) = _task(n, p, np.inf), _as_rows(coef)
    present, factors = optional(weights, none), optional(penalty_factor, none)
    scratch = _take_scratch(memory, pursuit_words(n, p, task), 1, p, coef)
    matched = _fits(X, y, present, intercept, 1, fits) and len(factors) in (0, p)
    if overflowed(memory) or not matched:
        return Status.BAD_SHAPE, 0, np.nan
    for factor in factors:
        if not factor >= 0:
            return _refuse(fits), 0, np.nan
    data, out = _data(X, y, present, intercept, scratch), scratch.out
    data_eps = max(data.column_eps[0], data.target_eps)
    costs = Costs(factors[None], lower_bound(positive), int(max_iter), data_eps)
    basis_pursuit_chunk(data, costs, task, out, scratch.for_x, scratch.for_rest, none)
    return _deliver(out, fits), out.effort[0, 0], out.gap[0, 0]
