"""`paths` for a sparse X, which the whole chunk shares."""

from typing import Any

from ..compiler.jit import Array, inline, kernel
from ..design.sparse import sparse_design_of, take_sparse_design
from ..linalg.sparse_matrix import Lines, Sparse, line_count
from ..losses import Loss
from ..penalties import LassoPenalty
from ..simd import LANES
from ..simd.views import operand
from ..simd.workspace import Arena, arena, measuring_arena, take, words_needed
from .basis import Basis, take_basis
from .paths import Inputs, Outputs, Task, solve_on_design, take_rest
from .problem import Settings
from .sparse_columns import load_sparse_basis


@inline
def _take_design(for_x: Arena, for_rest: Arena, X: Lines, plain: bool) -> tuple[Sparse, Basis]:
    design = take_sparse_design(for_x, X, not plain)
    empty, inverse_norm = take_basis(for_x, 0, 0, False, False), take(for_x, len(design.norm))
    basis = Basis(design, inverse_norm, empty.gram, design.matrix.T[:0], empty.flags)
    entries, spare = (X.starts, X.places, X.values), take(for_rest, (X.length, LANES))
    return sparse_design_of(Lines(*entries, X.shifts, X.constant, spare, X.length, 0)), basis


@kernel
def sparse_lasso_words(
    loss: Loss, structure: Any, X: Lines, per_design: int, plain: bool
) -> tuple[int, int]:
    """As `lasso_words`. A `plain` design has no weights and no intercept."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    _, basis = _take_design(for_x, for_rest, X, plain)
    take_rest(loss, structure, for_rest, basis, line_count(X), per_design, 0.0)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def sparse_path_chunk(
    loss: Loss,
    penalty: LassoPenalty,
    X: Lines,
    inputs: Inputs,
    settings: Settings,
    task: Task,
    out: Outputs,
    for_x: Array,
    work: Array,
    control: Array,
) -> None:
    memory, plain = arena(work), not (inputs.weights.size or settings.intercept)
    matrix, basis = _take_design(arena(for_x), memory, X, plain)
    targets, solver = take_rest(
        loss, inputs.structure, memory, basis, line_count(X), task.per_design, settings.low
    )
    run, call = len(out.status) // len(inputs.weights), (penalty, inputs, settings, task, out)
    for d in range(len(inputs.weights)):
        if not task.loaded:
            load_sparse_basis(matrix, operand(inputs.weights[d]), settings.intercept, basis)
        members, upcoming = range(d * run, (d + 1) * run), operand(work[:0])
        solve_on_design(*call, matrix, basis, targets, solver, members, control, upcoming)
