"""Running a block, and copying out its iterates at the steps that each instance wants."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..linalg.arrays import fill
from ..losses import Loss, Squared
from ..penalties import Penalty
from ..simd import lanes
from ..simd.workspace import Arena, take
from ..status import Status
from .block import Block, Plan, per_row, take_block
from .instances import Inputs, Outputs
from .lane_steps import LaneDesigns, steps_in_lanes
from .leaps import LONGEST_LEAP
from .loss_steps import Observations, SparseDesign, steps_on_loss, take_observations
from .row_steps import steps_in_rows
from .rows_design import RowsDesign

# Multiply-adds between looks at the stop flag.
_BURST = 1 << 26

_on_gram = by_class({RowsDesign: steps_in_rows, LaneDesigns: steps_in_lanes})
_take_steps = by_class(
    {Squared: lambda _, design, observed, *rest: _on_gram(design, *rest), Loss: steps_on_loss}
)


class Scratch(NamedTuple):
    block: Block
    observed: Observations  # empty for squared loss
    recorded: Array  # how many of its steps each instance of the block has reached


@inline
def take_scratch(
    memory: Arena, plan: Plan, rows: int, shape: tuple[int, ...], like: Array
) -> Scratch:
    block = take_block(memory, rows, shape, plan, like)
    size = 0 if plan.quadratic else plan.n * per_row(block)
    observed = take_observations(memory, rows, size, like)
    return Scratch(block, observed, take(memory, rows * lanes(like), np.intp))


@inline
def run_block(
    loss: Loss,
    penalty: Penalty,
    design: RowsDesign | LaneDesigns | SparseDesign,
    scratch: Scratch,
    plan: Plan,
    inputs: Inputs,
    out: Outputs,
    members: range,
    control: Array,
) -> None:
    block, size, p = scratch.block, len(members), plan.p
    rows, depth = -(-size // per_row(block)), min(plan.n, p) if plan.quadratic else 4 * plan.n
    burst, done, t = min(max(1, _BURST // (size * p * (depth + 16))), LONGEST_LEAP), 0, 1.0
    fill(scratch.recorded, 0)
    while not interrupted(control):
        w = block.w if plan.accelerate else block.points[done & 1]
        goal, last = _record(w, per_row(block), done, inputs, out, members, scratch.recorded)
        if goal == np.inf:
            return
        report_progress(control, (members.start + size * done / last) / len(out.status))
        steps = range(done, min(int(goal), done + burst))
        t, resting = _take_steps(
            loss, design, scratch.observed, penalty, block, plan, rows, steps, t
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
        steps = inputs.steps[row(inputs.steps, i, count)]
        order = inputs.order[row(inputs.order, i, count)]
        while recorded[k] < K and steps[order[recorded[k]]] == done:
            iterate, finite = out.iterates[i, order[recorded[k]]], True
            for j in range(p):
                iterate[j] = value = w[place, np.uintp(lane + j * stride)]
                finite &= abs(value) < np.inf
            if out.status[i] == Status.NOT_FINITE or out.status[i] == Status.NO_SOLUTION:
                fill(iterate, np.nan)
            elif not finite:
                out.status[i] = Status.DIVERGED
            recorded[k] += 1
        if recorded[k] < K:
            goal, last = min(goal, steps[order[recorded[k]]]), max(last, steps[order[-1]])
        place, lane = (place + 1, 0) if lane + 1 == stride else (place, lane + 1)
    return goal, last
