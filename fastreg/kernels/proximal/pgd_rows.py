"""Proximal gradient descent with an instance in each row of a block, and for single problems."""

from typing import Any

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, allocating, inline, kernel
from ..linalg.arrays import copy, dot, fill
from ..linalg.products import correlate
from ..simd.views import operand, shaped
from ..simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from ..status import Status, as_status
from .gradients import WIDEST_GRAM, load_curvature, take_curvature
from .pgd_blocks import Inputs, Outputs, Plan, Scratch, admit, clear, run_block, take_scratch


@inline
def _take_rest(memory: Arena, plan: Plan, like: Array) -> tuple[Scratch, Array]:
    # Small blocks keep their rows of the Gram matrix in cache; large ones amortise reading X.
    rows = min(plan.per_design, 8 if min(plan.n, plan.p) * plan.p <= 1 << 16 else 64)
    return take_scratch(memory, plan, rows, 1, like), take(memory, (rows, plan.n), like)


@kernel
def rows_words(plan: Plan, like: Array) -> tuple[int, int]:
    """The lengths of the buffers for X's curvature, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    take_curvature(for_x, plan.n, plan.p, plan.products, like)
    _take_rest(for_rest, plan, like)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def rows_chunk(
    X: Array,
    inputs: Inputs,
    plan: Plan,
    out: Outputs,
    for_x: Array,
    loaded: bool,
    work: Array,
    control: Array,
) -> None:
    """`for_x` holds the curvature of X[0] if `loaded`. With no instances, only load that."""
    count, run = len(out.status), len(out.status) // len(X)
    curvature = take_curvature(arena(for_x), plan.n, plan.p, plan.products, out.iterates)
    scratch, targets = _take_rest(arena(work), plan, out.iterates)
    offset, scratch.tight[0] = scratch.block.offset, np.nan
    for d in range(len(X)):
        own = operand(X[d])
        if not loaded:
            load_curvature(own, curvature, scratch.squares)
        for first in range(d * run, (d + 1) * run, len(targets)):
            members = range(first, min(first + len(targets), (d + 1) * run))
            for k, i in enumerate(members):
                y = inputs.y[row(inputs.y, i, count)]
                for j in range(plan.n):
                    targets[k, j] = -y[j]
            correlate(own, operand(targets[: len(members)]), offset)
            clear(scratch)
            for k, i in enumerate(members):
                poison = 0 * dot(offset[k], scratch.block.w[k])
                admit(own, curvature.bound[0] + poison, inputs, plan, out, i, scratch, k, 1)
            run_block(scratch, curvature, None, plan, inputs, out, members, control, control[:0])


@inline
def _single_plan(n: int, p: int, steps: float, accelerate: bool) -> Plan:
    return Plan(n, p, 1, float(steps), accelerate)


@allocating
def pgd_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `pgd` on any problem of up to n rows and p columns."""
    like = np.empty(0, dtype)
    largest = rows_words(_single_plan(n, p, 0, True), like)[1]
    # A smaller problem may use forms of X that the largest does without.
    factors = rows_words(_single_plan(min(n, p - 1), p, 0, True), like)[0]
    side = min(p, max(n, WIDEST_GRAM))
    gram = rows_words(_single_plan(side, side, 0, True), like)[0]
    return np.empty(largest + factors + gram + p + 8)


@kernel
def pgd(
    X: Array,
    y: Array,
    l1: float,
    steps: int,
    coef: Array,
    work: Array,
    l2: float = 0.0,
    step_size: float = 0.0,
    accelerate: bool = False,
) -> Status:
    """Take `steps` ISTA or FISTA steps from `coef`, in place. A step size of 0 means 1 / L."""
    n, p = X.shape
    plan = _single_plan(n, p, steps, accelerate)
    for_x, for_rest = rows_words(plan, X)
    if len(y) != n or len(coef) != p or n * p == 0 or for_x + for_rest + p + 8 > len(work):
        return Status.BAD_SHAPE
    if not (l1 >= 0 and l2 >= 0 and step_size >= 0 and 0 <= steps < 2**62):
        fill(coef, np.nan)
        return Status.NOT_FINITE
    numbers, integers = stack(5, np.float64), stack(2, np.intp)
    numbers[0], numbers[1], numbers[2], numbers[3] = l1, l2, step_size, int(steps)
    integers[0] = 0
    inputs = Inputs(
        y[None],
        numbers[:1],
        numbers[1:2],
        numbers[2 : 2 + (step_size > 0)],
        coef[None],
        shaped(numbers[3:], (1, 1)),
        shaped(integers, (1, 1)),
    )
    iterate = take(arena(work[for_x + for_rest :]), (1, 1, p), X)
    out = Outputs(iterate, integers[1:], numbers[4:])
    rows_chunk(X[None], inputs, plan, out, work, False, work[for_x:], numbers[:0])
    copy(iterate[0, 0], coef)
    return as_status(integers[1])
