"""A chunk on one sparse design, with one instance in a block or one in each lane."""

from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import fill
from ..linalg.magnitudes import peak
from ..linalg.sparse_matrix import Lines
from ..losses import Loss, Squared
from ..penalties import Penalty
from ..simd.views import shaped
from ..simd.workspace import Arena, arena, measuring_arena, take, words_needed
from .block import SQUARES, Plan, per_row
from .instances import Inputs, Outputs, Seat, admit, clear, clear_padding, observe, weigh_residual
from .loss_steps import SparseDesign
from .recording import Scratch, run_block, take_scratch


class SquaredByRows(Loss):
    """Squared loss, taken as any other is: without a Gram matrix."""

    slope, curvature, max_curvature = Squared.slope, Squared.curvature, Squared.max_curvature


@inline
def _take_all(
    memory: Arena, plan: Plan, lanes: tuple[int, ...], like: Array
) -> tuple[Scratch, Array]:
    return take_scratch(memory, plan, 1, (plan.p, *lanes), like), take(memory, plan.n)


@kernel
def sparse_pgd_words(plan: Plan, lanes: tuple[int, ...], like: Array) -> int:
    memory = measuring_arena()
    _take_all(memory, plan, lanes, like)
    return words_needed(memory)


@kernel
def pgd_on_sparse(
    loss: Loss,
    penalty: Penalty,
    weighted: tuple[Lines, Array, float],
    lanes: tuple[int, ...],
    inputs: Inputs,
    plan: Plan,
    out: Outputs,
    work: Array,
    control: Array,
) -> None:
    """`weighted` is X times the roots of its weights, its columns' squares, and the bound on ‖X‖₂².

    `lanes` is () or the length of a register.
    """
    scratch, residual = _take_all(arena(work), plan, lanes, out.iterates)
    (X, squares, bound), block, count = weighted, scratch.block, len(out.status)
    design = SparseDesign(X, shaped(scratch.observed.fits, (plan.n, *lanes)), block.shape)
    side = per_row(block)
    clear_padding(block, scratch.observed)
    fill(block.origin[0], 0)
    for first in range(0, count, side):
        members = range(first, min(first + side, count))
        clear(block)
        for lane, i in enumerate(members):
            seat = Seat(i, count, 0, lane)
            curvature = observe(loss, inputs, plan, seat, side, scratch.observed)
            weigh_residual(inputs, i, count, residual)
            for j in range(plan.p):
                block.columns[0, SQUARES, j * side + lane] = squares[j]
            admit(bound + 0 * peak(residual), curvature, inputs, plan, seat, block, out)
        run_block(loss, penalty, design, scratch, plan, inputs, out, members, control)
