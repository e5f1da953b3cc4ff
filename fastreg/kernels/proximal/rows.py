"""A chunk whose blocks have an instance in each row, and one design."""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import copy, dot
from ..linalg.lipschitz import TIGHT, squared_norm_bound, squares_shape
from ..linalg.products import correlate
from ..losses import Loss
from ..penalties import Penalty
from ..simd.views import operand
from ..simd.workspace import Arena, arena, measuring_arena, take, words_needed
from .block import SQUARES, Plan
from .instances import (
    Inputs,
    Outputs,
    Seat,
    admit,
    clear,
    clear_padding,
    is_close_call,
    observe,
    scale_by_roots,
    weigh_residual,
)
from .recording import Scratch, run_block, take_scratch
from .rows_design import RowsDesign, Supports, load_forms, take_forms, take_supports

# Small blocks keep their rows of the Gram matrix in cache; large ones amortise reading X.
_FEW_ROWS, _MANY_ROWS, _CACHED_ELEMENTS = 8, 64, 1 << 16


class Spare(NamedTuple):
    supports: Supports
    residuals: Array
    powers: Array  # of a Gram matrix, for its bound


@inline
def _take_rest(memory: Arena, plan: Plan, like: Array) -> tuple[Scratch, Spare]:
    n, p = plan.n, plan.p
    rows = min(plan.per_design, _FEW_ROWS if min(n, p) * p <= _CACHED_ELEMENTS else _MANY_ROWS)
    return take_scratch(memory, plan, rows, (p,), like), Spare(
        take_supports(memory, rows, n, p, like),
        take(memory, (rows, n), like),
        take(memory, squares_shape(n, p, like), like),
    )


@kernel
def rows_words(plan: Plan, like: Array) -> tuple[int, int]:
    """The lengths of the buffers for the forms of X, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    take_forms(for_x, plan, like)
    _take_rest(for_rest, plan, like)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def pgd_in_rows(
    loss: Loss,
    penalty: Penalty,
    X: Array,
    inputs: Inputs,
    plan: Plan,
    out: Outputs,
    for_x: Array,
    loaded: bool,
    work: Array,
    control: Array,
) -> None:
    """`for_x` holds the forms of the one design if `loaded`. With no instances, only load them."""
    count, designs = len(out.status), max(len(X), len(inputs.weights))
    forms, run = take_forms(arena(for_x), plan, out.iterates), count // designs
    scratch, spare = _take_rest(arena(work), plan, out.iterates)
    block, design, rows = scratch.block, RowsDesign(forms, spare.supports), len(spare.residuals)
    clear_padding(block, scratch.observed)
    for d in range(designs):
        given, tight = operand(X[row(X, d, designs)]), np.nan
        own = operand(forms.X[:, : plan.p]) if plan.weighted else given
        if not loaded:
            if plan.weighted:
                scale_by_roots(given, inputs.weights[row(inputs.weights, d, designs)], forms.X)
            load_forms(own, forms, plan.weighted, spare.powers)
        for first in range(d * run, (d + 1) * run, rows):
            members = range(first, min(first + rows, (d + 1) * run))
            for k, i in enumerate(members):
                weigh_residual(inputs, i, count, spare.residuals[k])
            correlate(own, operand(spare.residuals[: len(members)]), block.origin)
            clear(block)
            for k, i in enumerate(members):
                seat, bound = Seat(i, count, k, 0), forms.bound[0]
                curvature = observe(loss, inputs, plan, seat, 1, scratch.observed)
                if is_close_call(bound * curvature, inputs, plan, i, count):
                    tight = tight if tight >= 0 else squared_norm_bound(own, spare.powers, TIGHT)
                    bound = tight
                bound += 0 * dot(block.origin[k], block.w[k])  # NaN unless y is finite
                copy(forms.squares, block.columns[k, SQUARES])
                admit(bound, curvature, inputs, plan, seat, block, out)
            run_block(loss, penalty, design, scratch, plan, inputs, out, members, control)
