"""Proximal gradient descent on least squares: filling blocks, and recording their iterates."""

from typing import Any, NamedTuple

import numpy as np

from ._jit import Array, allocating, helper, inline, kernel
from .arrays import copy, fill
from .chunks import interrupted, report_progress, row
from .gradients import (
    WIDEST_GRAM,
    Curvature,
    Supports,
    correlate,
    load_curvature,
    sparse_limit,
    take_curvature,
    take_supports,
)
from .iterates import KEEP, STEP, THRESHOLD, Block, steps_in_lanes, steps_in_rows, take_block
from .lipschitz import LOOSE, TIGHT, squared_norm_bound, squares_shape
from .simd import lanes
from .status import Status, as_status
from .workspace import (
    Arena,
    arena,
    measuring_arena,
    operand,
    padded,
    shaped,
    stack,
    take,
    words_needed,
)

# Up to this many columns, the Gram matrices of two rows of lanes fit the first-level cache.
_LANE_COLUMNS = 16
# Multiply-adds between looks at the stop flag.
_BURST = 1 << 26


class Plan(NamedTuple):
    n: int
    p: int
    per_design: int  # instances that share an X
    products: float  # products that an X will serve
    in_lanes: bool
    accelerate: bool


def plan(n: int, p: int, count: int, per_design: int, steps: float, accelerate: bool) -> Plan:
    in_lanes = count > 1 and p <= _LANE_COLUMNS
    return Plan(n, p, per_design, np.inf if in_lanes else steps * per_design, in_lanes, accelerate)


class Scratch(NamedTuple):
    block: Block
    supports: Supports
    grams: Array  # in lanes: (rows, p, p·lanes)
    squares: Array
    targets: Array
    correlations: Array
    recorded: Array  # how many of its steps each instance of the block has reached


@inline
def _take_scratch(memory: Arena, plan: Plan, like: Array) -> Scratch:
    n, p, width = plan.n, plan.p, padded(plan.p, like)
    # Small blocks keep their rows of the Gram matrix in cache; large ones amortise reading X.
    rows = min(plan.per_design, 8 if min(n, p) * p <= 1 << 16 else 64)
    size = rows
    if plan.in_lanes:
        rows, width = 2, p * lanes(like)
        size = rows * lanes(like)
    return Scratch(
        take_block(memory, rows, width, plan.accelerate, like),
        take_supports(memory, rows, n, p, like),
        take(memory, (rows * plan.in_lanes, p, width), like),
        take(memory, squares_shape(n, p, like), like),
        take(memory, (size, n), like),
        take(memory, (size, padded(p, like)), like),
        take(memory, size, np.intp),
    )


@kernel
def pgd_words(plan: Plan, like: Array) -> tuple[int, int]:
    """The lengths of the buffers for X's curvature, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    take_curvature(for_x, plan.n, plan.p, plan.products, like)
    _take_scratch(for_rest, plan, like)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def load_shared(X: Array, plan: Plan, like: Array, for_x: Array, work: Array) -> None:
    curvature = take_curvature(arena(for_x), plan.n, plan.p, plan.products, like)
    load_curvature(operand(X), curvature, _take_scratch(arena(work), plan, like).squares)


class Inputs(NamedTuple):
    """Blocks of a chunk. `order` sorts `steps`; an empty `step_size` asks for the default."""

    y: Array
    l1: Array
    l2: Array
    step_size: Array
    w0: Array
    steps: Array
    order: Array


@kernel
def pgd_chunk(
    X: Array,
    inputs: Inputs,
    plan: Plan,
    status: Array,
    stable_step: Array,
    out: Array,
    for_x: Array,
    loaded: bool,
    work: Array,
    control: Array,
) -> None:
    """`for_x` holds the curvature of X[0] if `loaded`."""
    count, run = len(out), len(out) // len(X)
    curvature = take_curvature(arena(for_x), plan.n, plan.p, plan.products, out)
    scratch = _take_scratch(arena(work), plan, out)
    limit = 4 / 3 if plan.accelerate else 2.0  # of step·L, beyond which iterates grow
    first = filled = 0
    for d in range(len(X)):
        if not loaded:
            load_curvature(operand(X[d]), curvature, scratch.squares)
        bound, slack, end = curvature.bound[0], LOOSE, (d + 1) * run
        while first + filled < end:
            i = first + filled
            members = min(end - i, len(scratch.recorded) - filled)
            for k in range(members):
                copy(inputs.y[row(inputs.y, i + k, count)], scratch.targets[k])
            correlate(operand(X[d]), scratch.targets[:members], scratch.correlations[filled:])
            for k in range(i, i + members):
                l2 = inputs.l2[row(inputs.l2, k, count)]
                if len(inputs.step_size):
                    step = float(inputs.step_size[row(inputs.step_size, k, count)])
                else:
                    step = 1 / (bound + l2) if bound + l2 != 0 else 1.0
                if step * (bound + l2) > limit and slack != TIGHT:
                    slack = TIGHT
                    bound = squared_norm_bound(X[d], scratch.squares, slack)
                stable_step[k] = limit / (bound + l2)
                l1, w0 = inputs.l1[row(inputs.l1, k, count)], inputs.w0[row(inputs.w0, k, count)]
                if not _admit(scratch, curvature, plan, k - first, l1, l2, step, w0):
                    status[k] = Status.NOT_FINITE
                else:
                    stable = step <= stable_step[k] * (1 + 2e-4)
                    status[k] = Status.CONVERGED if stable else Status.DIVERGED
            filled += members
            if filled == len(scratch.recorded) or i + members == (count if plan.in_lanes else end):
                _run(scratch, curvature, plan, inputs, first, filled, out, control)
                first, filled = first + filled, 0
    for i in range(count):
        if status[i] == Status.NOT_FINITE:
            fill(shaped(out[i], (out[i].size,)), np.nan)


@inline
def _place(plan: Plan, k: int, like: Array) -> tuple[int, int, int]:
    """Where instance k of a block lives: its row, its first element, and its stride."""
    return (k // lanes(like), k % lanes(like), lanes(like)) if plan.in_lanes else (k, 0, 1)


@inline
def _admit(
    scratch: Scratch,
    curvature: Curvature,
    plan: Plan,
    k: int,
    l1: float,
    l2: float,
    step: float,
    w0: Array,
) -> bool:
    """Make an instance the k-th of the block, and say whether its data is finite."""
    block, p = scratch.block, plan.p
    i, lane, stride = _place(plan, k, block.w)
    if lane == 0:  # the other lanes and the padding must be harmless
        fill(block.w[i], 0)
        fill(block.point[i], 0)
        fill(block.correlation[i], 0)
    for at in range(lane, lane + 1 if plan.in_lanes else lanes(block.w)):
        block.rates[i, KEEP, at], block.rates[i, STEP, at] = 1 - step * l2, step
        block.rates[i, THRESHOLD, at] = step * l1
    poison = 0.0 * curvature.bound[0]
    for j in range(p):
        block.correlation[i, lane + j * stride] = scratch.correlations[k, j]
        poison += 0.0 * scratch.correlations[k, j]
    for j in range(len(w0)):
        block.w[i, lane + j * stride] = block.point[i, lane + j * stride] = w0[j]
        poison += 0.0 * w0[j]
    for j in range(p if plan.in_lanes else 0):
        for column in range(p):
            scratch.grams[i, j, np.uintp(lane + column * stride)] = curvature.gram[j, column]
    scratch.recorded[k] = 0
    return poison == 0


@helper
def _run(
    scratch: Scratch,
    curvature: Curvature,
    plan: Plan,
    inputs: Inputs,
    first: int,
    size: int,
    out: Array,
    control: Array,
) -> None:
    """Iterate a block of `size` instances, stopping wherever one of them wants its iterate."""
    block, count, K = scratch.block, len(out), out.shape[1]
    rows = _place(plan, size - 1, out)[0] + 1
    every = scratch.supports.places[0, : plan.p]
    for j in range(plan.p):
        every[j] = j
    limit = sparse_limit(curvature, plan.n, plan.p, rows)
    burst = max(1, _BURST // (size * plan.p * (min(plan.n, plan.p) + 16)))
    done, t = 0, 1.0
    while not interrupted(control):
        goal, last = np.inf, 1.0
        for k in range(size):
            steps = inputs.steps[row(inputs.steps, first + k, count)]
            order = inputs.order[row(inputs.order, first + k, count)]
            i, lane, stride = _place(plan, k, out)
            while scratch.recorded[k] < K and steps[order[scratch.recorded[k]]] == done:
                iterate = out[first + k, order[scratch.recorded[k]]]
                for j in range(plan.p):
                    iterate[j] = block.w[i, np.uintp(lane + j * stride)]
                scratch.recorded[k] += 1
            if scratch.recorded[k] < K:
                goal, last = (
                    min(goal, steps[order[scratch.recorded[k]]]),
                    max(last, steps[order[-1]]),
                )
        if goal == np.inf:
            return
        report_progress(control, (first + size * done / last) / count)
        ahead, accelerate = min(int(goal) - done, burst), plan.accelerate
        if plan.in_lanes:
            t = steps_in_lanes(block, rows, scratch.grams, every, ahead, accelerate, t)
        else:
            t = steps_in_rows(block, rows, curvature, scratch.supports, limit, ahead, accelerate, t)
        done += ahead


@inline
def _single_plan(n: int, p: int, steps: float, accelerate: bool) -> Plan:
    return Plan(n, p, 1, float(steps), False, accelerate)


@allocating
def pgd_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `pgd` on any problem of up to n rows and p columns."""
    like = np.empty(0, dtype)
    largest = pgd_words(_single_plan(n, p, 0, True), like)[1]
    # A smaller problem may use forms of X that the largest does without.
    factors = pgd_words(_single_plan(min(n, p - 1), p, 0, True), like)[0]
    side = min(p, max(n, WIDEST_GRAM))
    gram = pgd_words(_single_plan(side, side, 0, True), like)[0]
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
    for_x, for_rest = pgd_words(plan, X)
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
    out, rest = take(arena(work[for_x + for_rest :]), (1, 1, p), X), work[for_x:]
    pgd_chunk(X[None], inputs, plan, integers[1:], numbers[4:], out, work, False, rest, numbers[:0])
    copy(out[0, 0], coef)
    return as_status(integers[1])
