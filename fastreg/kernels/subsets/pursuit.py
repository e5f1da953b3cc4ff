"""What the methods share that pick one column at a time by its correlation with the residual.

A fit starts on the Gram matrix, where a step costs nothing in n. Once that would lose
digits, as columns near dependence or the residual nears 0, it turns to orthogonal vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, Compiled, helper, inline, kernel
from ..lasso_solver.basis import Basis, load_basis, repays_copy, take_basis
from ..lasso_solver.factor import apply_inverse, skewed
from ..linalg.arrays import copy, dot, fill
from ..simd import LANES, load, load_at, store, total, zeros
from ..simd.views import operand
from ..simd.workspace import Arena, arena, measuring_arena, padded, take, words_needed
from .gram_rows import (
    GramRows,
    correlate_all,
    correlate_vector,
    ensure_row,
    forget_rows,
    load_column,
    subtract_rows,
    take_gram_rows,
)
from .instances import (
    Data,
    Outputs,
    Solution,
    Task,
    Units,
    give_up,
    load_unit_target,
    record,
    set_rounding,
    set_target,
)
from .span import (
    Span,
    admit,
    error_scale,
    extend,
    is_new,
    project,
    rewind,
    size_of,
    take_span,
)

#: The Gram matrix serves while a pivot and the rss keep this share of the terms that they are the
#: difference of, and with it ten digits.
RESOLVED = 1e-5
# Targets of one design whose correlations come from one matrix product.
_TARGETS = 16
_SPARE_ROWS = 4


class Pursuit(NamedTuple):
    """Arrays are by column, and zeros pad them to whole registers."""

    basis: Basis
    gram: GramRows
    span: Span
    swept: Array  # a row for each chosen column: see `sweep_operator`
    correlation: Array  # with the residual
    start: Array  # with the target
    priority: Array  # 0 for a column that may not enter
    scores: Array  # the highest is that of the column to enter next
    blank: Array  # zeros
    spare: Array  # rows for each method's own use
    spare_vector: Array  # as long as the target
    orthogonal: Array  # one flag: whether the span's vectors are in use


@inline
def _take_all(
    for_x: Arena, for_rest: Arena, n: int, p: int, task: Task
) -> tuple[Pursuit, Array, Array, Array]:
    basis = take_basis(for_x, n, p, task.whole, repays_copy(task.per_design))
    gram = take_gram_rows(for_rest, basis, n, p, task.capacity)
    span = take_span(for_rest, n, p, task.capacity)
    swept = take(for_rest, (task.capacity, skewed(p)))
    rows = take(for_rest, (5 + _SPARE_ROWS, padded(p, span.coef)))
    by_column, at_once = (
        (rows[0], rows[1], rows[2], rows[3], rows[4]),
        min(task.per_design, _TARGETS),
    )
    vector, flag = take(for_rest, len(span.target)), take(for_rest, 1, np.uint8)
    return (
        Pursuit(basis, gram, span, swept, *by_column, rows[5:], vector, flag),
        take(for_rest, (at_once, len(span.target))),
        take(for_rest, (at_once, rows.shape[1])),
        take(for_rest, (at_once, len(Units(0.0, 0.0, 0.0)))),
    )


@kernel
def pursuit_words(n: int, p: int, task: Task) -> tuple[int, int]:
    """The lengths of the buffers for the design, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    _take_all(for_x, for_rest, n, p, task)
    return words_needed(for_x), words_needed(for_rest)


def for_each_instance(solve: Compiled) -> Compiled:
    """Make the loop over a chunk. With no instances, that only loads the design.

    It calls `solve(X, pursuit, units, inputs, out, i, control)` with an empty span.
    """

    @inline
    def run(
        data: Data, inputs: Any, task: Task, out: Outputs, for_x: Array, work: Array, control: Array
    ) -> None:
        count, (_, n, p) = len(out.status), data.X.shape
        pursuit, targets, products, units = _take_all(arena(for_x), arena(work), n, p, task)
        basis, designs = pursuit.basis, max(len(data.X), len(data.weights))
        each = count // designs
        forget_rows(pursuit.gram)
        fill(pursuit.blank, 0.0)
        fill(pursuit.span.factor.given, 0.0)
        for d in range(designs):
            X = operand(data.X[row(data.X, d, designs)])
            if not task.loaded:
                weights = operand(data.weights[row(data.weights, d, designs)])
                load_basis(X, weights, data.intercept, repays_copy(task.per_design), basis)
            if not basis.flags[0].finite:
                for i in range(d * each, (d + 1) * each):
                    give_up(out, i)
                continue
            set_rounding(pursuit.span, basis.design, basis.inverse_norm, data.column_eps)
            for first in range(d * each, (d + 1) * each, len(targets)):
                members = min(len(targets), (d + 1) * each - first)
                for k in range(members):
                    y = data.y[row(data.y, first + k, count)]
                    units[k, 0], units[k, 1], units[k, 2] = load_unit_target(
                        y, basis.design, targets[k]
                    )
                correlate_all(X, basis, targets[:members], products)
                for k in range(members):
                    own = Units(units[k, 0], units[k, 1], units[k, 2])
                    if own.scale > 0:
                        set_target(pursuit.span, basis.design, own, data.target_eps)
                        _begin(pursuit, targets[k], products[k])
                        solve(X, pursuit, own, inputs, out, first + k, control)
                    else:
                        give_up(out, first + k)
                    if interrupted(control):
                        return
                report_progress(control, (first + members) / count)

    return run


@inline
def _begin(pursuit: Pursuit, target: Array, products: Array) -> None:
    for i in range(0, len(target), LANES):
        store(load(zeros(target), target, i), pursuit.span.target, i)
    for j in range(0, len(products), LANES):
        product = load(zeros(products), products, j)
        store(product, pursuit.start, j)
        store(product, pursuit.correlation, j)
    pursuit.orthogonal[0] = False
    if pursuit.gram.in_use[0]:
        forget_rows(pursuit.gram)


@inline
def correlate_residual(X: Array, pursuit: Pursuit) -> None:
    """`update_correlations`, once the vectors are in use."""
    span = pursuit.span
    if nears_zero(span):  # so rounding from the time that it was long would show
        span.tally[0].rss = project(span, span.residual)
    correlate_vector(X, pursuit.basis, span.residual, pursuit.correlation)


@inline
def update_correlations(X: Array, pursuit: Pursuit) -> None:
    if pursuit.orthogonal[0]:
        return correlate_residual(X, pursuit)
    support = pursuit.span.factor.support[: size_of(pursuit.span)]
    subtract_rows(pursuit.gram, pursuit.start, support, pursuit.span.coef, pursuit.correlation)


@inline
def nears_zero(span: Span) -> bool:
    return span.tally[0].rss < RESOLVED * error_scale(span)


@helper
def orthogonalise(X: Array, basis: Basis, span: Span) -> None:
    """Fit the chosen columns anew, from X itself."""
    size = size_of(span)
    rewind(span, 0)
    for slot in range(size):
        column = np.intp(span.factor.support[slot])
        load_column(X, basis, column, span.candidate)
        extend(span, column, project(span, span.candidate))


@inline
def use_vectors(X: Array, pursuit: Pursuit) -> None:
    if not pursuit.orthogonal[0]:
        orthogonalise(X, pursuit.basis, pursuit.span)
        pursuit.orthogonal[0] = True


@inline
def restart(pursuit: Pursuit, on_vectors: bool) -> None:
    rewind(pursuit.span, 0)
    copy(pursuit.start, pursuit.correlation)
    pursuit.orthogonal[0] = on_vectors


@inline
def gram_pivot(X: Array, pursuit: Pursuit, column: int) -> float:
    """As `examine`, from the Gram matrix; NaN if rounding leaves that in doubt."""
    span, factor, gram, k = pursuit.span, pursuit.span.factor, pursuit.gram, size_of(pursuit.span)
    if not ensure_row(X, pursuit.basis, gram, column, pursuit.scores):
        return np.nan
    entries = gram.rows[gram.row_of[column]]
    for slot in range(0, k, LANES):
        store(load_at(zeros(entries), entries, factor.support[slot:k]), factor.given, slot)
    pivot, spread = 1 - apply_inverse(factor, k), zeros(entries)
    for slot in range(0, k, LANES):
        spread += load(spread, factor.solved, slot) * load(spread, factor.solved, slot)
    least = max(RESOLVED, span.tally[0].rounding ** 2) * (1 + total(spread))
    return pivot if pivot > least else np.nan


@inline
def examine(X: Array, pursuit: Pursuit, column: int) -> float:
    """The squared length of a column's part outside the span, or 0 if that is only rounding.

    The column's correlation is then accurate, and it is ready to be `enter`ed.
    """
    pivot = np.nan if pursuit.orthogonal[0] else gram_pivot(X, pursuit, column)
    if pivot >= 0:
        return pivot
    use_vectors(X, pursuit)
    return examine_vector(X, pursuit, column)


@inline
def examine_vector(X: Array, pursuit: Pursuit, column: int) -> float:
    """`examine`, once the vectors are in use."""
    span = pursuit.span
    load_column(X, pursuit.basis, column, span.candidate)
    pivot = project(span, span.candidate)
    pursuit.correlation[column] = dot(span.candidate, span.residual)
    return pivot if is_new(span, column, pivot) else 0.0


@inline
def enter(pursuit: Pursuit, column: int, pivot: float) -> None:
    if pursuit.orthogonal[0]:
        extend(pursuit.span, column, pivot)
    else:
        admit(pursuit.span, column, pivot, pursuit.correlation[column])


@inline
def record_fit(pursuit: Pursuit, units: Units, out: Outputs, at: tuple[int, int]) -> None:
    span, basis = pursuit.span, pursuit.basis
    solution = Solution(span.factor.support[: size_of(span)], span.coef, span.tally[0].rss)
    record(solution, basis.design, basis.inverse_norm, units, pursuit.blank, out, at)
