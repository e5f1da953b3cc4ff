"""Proximal gradient descent on least squares: what a block needs, and how it is run."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import fill
from ..linalg.lipschitz import TIGHT, squared_norm_bound, squares_shape
from ..simd import lanes
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from ..status import Status
from .gradients import Curvature, Supports, sparse_limit, take_supports
from .iterates import KEEP, STEP, THRESHOLD, Block, take_block
from .lane_steps import steps_in_lanes
from .leaps import LONGEST_LEAP
from .row_steps import steps_in_rows

# Multiply-adds between looks at the stop flag.
_BURST = 1 << 26


class Plan(NamedTuple):
    n: int
    p: int
    per_design: int  # instances that share an X
    products: float  # products that an X will serve
    accelerate: bool


class Inputs(NamedTuple):
    """Blocks of a chunk. `order` sorts `steps`; an empty `step_size` asks for the default."""

    y: Array
    l1: Array
    l2: Array
    step_size: Array
    w0: Array
    steps: Array
    order: Array


class Outputs(NamedTuple):
    iterates: Array
    status: Array
    stable_step: Array


class Scratch(NamedTuple):
    block: Block
    supports: Supports
    squares: Array
    tight: Array  # the last bound that was tightened, and the result
    recorded: Array  # how many of its steps each instance of the block has reached


@inline
def take_scratch(memory: Arena, plan: Plan, rows: int, stride: int, like: Array) -> Scratch:
    """For a block with `stride` instances in each row: 1, or a register's worth."""
    n, p = plan.n, plan.p
    return Scratch(
        take_block(memory, rows, padded(p * stride, like), like),
        take_supports(memory, rows, n, p, like),
        take(memory, squares_shape(n, p, like), like),
        take(memory, 2),
        take(memory, rows * stride, np.intp),
    )


@inline
def admit(
    X: Array,
    bound: float,
    inputs: Inputs,
    plan: Plan,
    out: Outputs,
    i: int,
    scratch: Scratch,
    k: int,
    stride: int,
) -> None:
    """Give instance i its rates and start, as the k-th of the block, and settle its status.

    `bound` is on ‖X‖₂², or NaN for bad data.
    """
    block, count, place, lane = scratch.block, len(out.status), k // stride, k % stride
    l1, l2 = inputs.l1[row(inputs.l1, i, count)], inputs.l2[row(inputs.l2, i, count)]
    limit = 4 / 3 if plan.accelerate else 2.0  # of step·L, beyond which iterates grow
    step = 1 / (bound + l2) if bound + l2 != 0 else 1.0
    if len(inputs.step_size):
        step = inputs.step_size[row(inputs.step_size, i, count)]
        if limit < step * (bound + l2) < 1.1 * limit:
            if scratch.tight[0] != bound:  # too close to call, and not for the X just seen
                scratch.tight[0], scratch.tight[1] = (
                    bound,
                    squared_norm_bound(X, scratch.squares, TIGHT),
                )
            bound = scratch.tight[1]
    for at in range(lane, lanes(block.w) if stride == 1 else lane + 1):
        block.rates[place, KEEP, at], block.rates[place, STEP, at] = 1 - step * l2, step
        block.rates[place, THRESHOLD, at] = step * l1
    w0, poison = inputs.w0[row(inputs.w0, i, count)], 0.0 * bound
    # XᵀX must fit the dtype; it can be 0 only if Xᵀy is too.
    for j in range(plan.p if bound == 0 else 0):
        poison += block.offset[place, lane + j * stride] != 0
    limits = np.finfo(block.w.dtype)
    poison += 0 < bound < limits.tiny / limits.eps or bound > limits.max
    for j in range(len(w0)):
        block.w[place, lane + j * stride] = block.points[0, place, lane + j * stride] = w0[j]
        poison += 0.0 * w0[j]
    out.stable_step[i] = limit / (bound + l2)
    stable = Status.CONVERGED if step <= out.stable_step[i] * (1 + 2e-4) else Status.DIVERGED
    out.status[i] = stable if poison == 0 else Status.NOT_FINITE


@inline
def clear(scratch: Scratch) -> None:
    block = scratch.block
    fill(shaped(block.w, (block.w.size,)), 0)
    fill(shaped(block.points, (block.w.size,)), 0)


@inline
def run_block(
    scratch: Scratch,
    curvature: Curvature | None,
    grams: Array | None,
    plan: Plan,
    inputs: Inputs,
    out: Outputs,
    members: range,
    control: Array,
    upcoming: Array,
) -> None:
    """Iterate in rows (given `curvature`) or in lanes (given `grams`), recording on the way."""
    block, size, p = scratch.block, len(members), plan.p
    stride = 1 if grams is None else lanes(block.w)
    rows, every = -(-size // stride), scratch.supports.places[0, :p]
    for j in range(p):
        every[j] = j
    fill(scratch.recorded, 0)
    burst, done, t = max(1, _BURST // (size * p * (min(plan.n, p) + 16))), 0, 1.0
    resting = False
    while not interrupted(control):
        w = block.w if plan.accelerate else block.points[done & 1]
        goal, last = _record(w, stride, done, inputs, out, members, scratch.recorded)
        if goal == np.inf:
            return
        report_progress(control, (members.start + size * done / last) / len(out.status))
        steps = range(done, min(int(goal), done + min(burst, LONGEST_LEAP)))
        if grams is not None:
            t, resting = steps_in_lanes(
                block, rows, grams, every, steps, plan.accelerate, t, upcoming
            )
        if curvature is not None:
            limit = sparse_limit(curvature, plan.n, p, rows)
            t, resting = steps_in_rows(
                block, rows, curvature, scratch.supports, limit, steps, plan.accelerate, t
            )
        done = int(goal) if resting else steps.stop


@helper
def _record(
    w: Array, stride: int, done: int, inputs: Inputs, out: Outputs, members: range, recorded: Array
) -> tuple[float, float]:
    """Copy out the iterates wanted at this step. Returns the next step wanted, and the last."""
    (count, K, p), goal, last = out.iterates.shape, np.inf, 1.0
    place = lane = 0
    for k, i in enumerate(members):
        steps, order = (
            inputs.steps[row(inputs.steps, i, count)],
            inputs.order[row(inputs.order, i, count)],
        )
        while recorded[k] < K and steps[order[recorded[k]]] == done:
            iterate = out.iterates[i, order[recorded[k]]]
            for j in range(p):
                iterate[j] = w[place, np.uintp(lane + j * stride)]
            if out.status[i] == Status.NOT_FINITE:
                fill(iterate, np.nan)
            recorded[k] += 1
        if recorded[k] < K:
            goal, last = min(goal, steps[order[recorded[k]]]), max(last, steps[order[-1]])
        place, lane = (place + 1, 0) if lane + 1 == stride else (place, lane + 1)
    return goal, last
