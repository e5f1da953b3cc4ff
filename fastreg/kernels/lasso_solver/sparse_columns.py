"""What the solver does differently on a sparse X: a variant of each function that reads columns.

The working set holds sparse copies of its columns. Iterations on those come first, and their Gram
matrix is formed only when an exact solve is about to cost less.
"""

import math

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..design.dense import column_norms, is_plain, load_design, reciprocals, select_rows
from ..design.sparse import columns_of
from ..linalg.arrays import copy, fill
from ..linalg.sparse_matrix import (
    Lines,
    Sparse,
    entry_count,
    is_centred,
    line_count,
    sparse,
    sparse_variant,
    take_lines,
)
from ..linalg.sparse_products import dot_line, dot_lines, dot_lines_with_each, sum_lines
from ..simd import LANES, load_first, store, zeros
from ..simd.workspace import Arena, padded
from .accelerated import Momentum, accelerate, multiply
from .active_set import STALE, Effort, census
from .basis import Basis, correlations
from .coordinates import descend_by_coordinates
from .model import Model, weigh_columns
from .problem import Problem
from .rounds import rebuilding_cost, refactoring_cost, renew_gram
from .solver import LARGE_SUPPORT, MOVES_A_COLUMN, Progress, Solver, minimise
from .structures.base import Structure
from .structures.box import Box
from .structures.groups import Groups
from .working_set import (
    WorkingSet,
    extend_gram,
    fetch_columns,
    gram_order,
    least_entrants,
    take_columns,
)

# The Gram matrix has room for the first order whatever X is, and never for more than the second.
_LEAST_ORDER, _MOST_ORDER = 512, 2048
# Iterations go first if an exact solve would take as long as an easy problem needs of them. If
# it takes so few nanoseconds, it is worth as many as a usual problem needs.
_EASY_STEPS, _USUAL_STEPS, _QUICK_NS = 8, 40, 1e5
# A member is read about this often in a round, in which any other column is read once.
_PASSES_A_ROUND = 16
# Measured on 1000 to 50,000 columns. A pass takes a nanosecond an entry, and the last two besides.
_MOVE_NS, _MULTIPLY_NS, _PAIR_NS, _COLUMN_NS, _ROW_NS = 100, 0.06, 0.6, 6, 0.2
_MOVES_A_VIOLATOR, _MOVES_TO_REFACTOR = 1.5, 0.3


@sparse_variant(gram_order)
@inline
def _gram_order(matrix: Sparse, p: int) -> int:
    """Its memory stays in proportion to X's."""
    return min(p, int(math.sqrt(_LEAST_ORDER**2 + matrix.size / 2)), _MOST_ORDER)


@sparse_variant(take_columns)
@inline
def _take_columns(memory: Arena, matrix: Sparse, count: int) -> tuple[Sparse]:
    lines = take_lines(memory, count, (len(matrix) + LANES - 1) & -LANES, matrix.size)
    return (sparse(lines, False),)


@sparse_variant(least_entrants)
@inline
def _least_entrants(columns: Sparse, p: int) -> int:
    return int(math.sqrt(p)) + p // _PASSES_A_ROUND


@inline
def load_sparse_basis(X: Sparse, weights: Array, intercept: bool, basis: Basis) -> None:
    design, flags = basis.design, basis.flags[0]
    finite = select_rows(len(X), weights, intercept, design)
    if is_plain(design):
        finite = finite and column_norms(X, design.norm)
    else:
        finite = load_design(X, weights, intercept, design)
    flags.finite, flags.reads_x = finite, False
    reciprocals(design.norm, basis.inverse_norm)


@sparse_variant(correlations)
@helper
def _correlations(X: Sparse, basis: Basis, targets: Array, out: Array) -> None:
    """X brings the scratch, since threads share the basis."""
    dot_lines_with_each(columns_of(basis.design), targets, out, X.lines.spare)
    for i in range(len(targets)):
        fill(out[i, X.shape[1] :], 0.0)


@sparse_variant(fetch_columns)
@helper
def _fetch_columns(X: Sparse, basis: Basis, members: Array, out: Sparse) -> None:
    source, lines = columns_of(basis.design), out.lines
    if not lines.skipped:
        lines.starts[0] = 0
        fill(lines.constant, 0.0)
        copy(source.constant, lines.constant)
    end = lines.starts[0]
    for k in range(len(members)):
        j = members[k]
        share = basis.inverse_norm[j]
        for at in range(source.starts[j], source.starts[j + 1]):
            lines.places[end], lines.values[end] = source.places[at], share * source.values[at]
            end += np.uintp(1)
        lines.starts[k + 1] = end
        lines.shifts[k] = share * source.shifts[j] if is_centred(source) else 0.0


@sparse_variant(weigh_columns)
@helper
def _weigh_columns(model: Model, out: Sparse, spare: Array, old: int, size: int) -> None:
    unweighted: Sparse = model.unweighted
    source, lines, constant = unweighted.lines, out.lines, out.lines.constant
    fill(constant, 0.0)
    copy(model.constant[: len(spare)], constant)
    # The old constant, times the roots, is this multiple of the new one.
    ratio, lines.starts[0] = 0.0, 0
    for i in range(len(spare)):
        ratio += model.root[i] * source.constant[i] * constant[i]
    for k in range(old, size):
        entries = range(source.starts[k], source.starts[k + 1])
        shift = squares = covered = 0.0
        for at in entries:
            lines.places[at] = i = source.places[at]
            lines.values[at] = value = model.root[i] * source.values[at]
            shift += value * constant[i]
        for at in entries:
            share = constant[lines.places[at]]
            squares, covered = squares + (lines.values[at] - shift * share) ** 2, covered + share**2
        model.lengths[k] = length = math.sqrt(squares + shift**2 * max(1 - covered, 0)) or 1.0
        for at in entries:
            lines.values[at] *= 1 / length
        lines.starts[k + 1], lines.shifts[k] = source.starts[k + 1], shift / length
        model.shifts[k] = shift - ratio * source.shifts[k]


@sparse_variant(renew_gram)
@sparse_variant(extend_gram)
@inline
def _outdate_gram(working: WorkingSet, n: int, old: int, size: int) -> None:
    if old < size:
        working.gram[0, 0] = 0.0


@inline
def _is_outdated(gram: Array) -> bool:
    """One that is formed has 1 there."""
    return gram[0, 0] == 0


@sparse_variant(multiply)
@inline
def _multiply(gram: Array, columns: Sparse, state: Momentum, width: int) -> None:
    fill(state.change[len(columns) : width], 0.0)
    sum_lines(columns.lines, state.moved, state.fit)
    dot_lines(columns.lines, state.fit, state.change)


@sparse_variant(rebuilding_cost)
@inline
def _rebuilding_cost(columns: Sparse) -> float:
    """Iterations have no factor to lose."""
    return 1.0 if len(columns) >= 2 * LARGE_SUPPORT else refactoring_cost(len(columns))


@helper
def _form_gram(lines: Lines, G: Array) -> None:
    """A register of columns at a time, whose entries are spread over the lanes of a panel."""
    size, panel, zero = line_count(lines), lines.spare, zeros(G)
    for at in range(lines.starts[0], lines.starts[size]):
        store(zero, panel, (lines.places[at], 0))
    for first in range(0, size, LANES):
        end = min(first + LANES, size)
        for k in range(first, end):
            for at in range(lines.starts[k], lines.starts[k + 1]):
                panel[lines.places[at], k - first] = lines.values[at]
        shifts = load_first(zero, lines.shifts, first, end - first)
        for k in range(first, size):
            store(dot_line(lines, k, panel) - lines.shifts[k] * shifts, G, (k, first))
        for k in range(end, size):
            for j in range(first, end):
                G[j, k] = G[k, j]
        for j in range(first, end):
            fill(G[j, size : padded(size, G)], 0.0)
        for at in range(lines.starts[first], lines.starts[end]):
            store(zero, panel, (lines.places[at], 0))


@inline
def _steps_for_exact(part: Problem, lines: Lines, gram: Array, k: int) -> int:
    """What an exact solve would cost in passes over the columns, or 0 if it should go first."""
    size, entries = line_count(lines), entry_count(lines)
    support, violators = census(part, size)
    order = support + violators / 2  # on average
    moves = 1 + _MOVES_A_VIOLATOR * violators + _MOVES_TO_REFACTOR * support * (k == STALE)
    cost = moves * (_MOVE_NS + _MULTIPLY_NS * order * (size + order))
    if _is_outdated(gram):
        cost += _PAIR_NS * size * (entries / LANES + size)
    steps = int(cost / (entries + _COLUMN_NS * size + _ROW_NS * lines.length))
    return steps * (steps >= (_USUAL_STEPS if cost < _QUICK_NS else _EASY_STEPS))


_iterate = by_class(
    {
        (Box, Groups): lambda _, *rest: accelerate(*rest),
        Structure: lambda _, *rest: descend_by_coordinates(*rest),
    }
)


@sparse_variant(minimise)
@helper
def _minimise(
    part: Problem,
    gram: Array,
    columns: Sparse,
    solver: Solver,
    progress: Progress,
    n: int,
    polish: int,
    tol: float,
    budget: int,
    control: Array,
    upcoming: Array,
) -> tuple[int, int]:
    """Iterate for as long as an exact solve would take, and then make that."""
    (size, k), steps = progress, 0
    members, factorable = columns[:size], size <= len(gram)
    allowed = min(_steps_for_exact(part, members.lines, gram, k), budget) if factorable else budget
    if allowed > 0 or not factorable:
        problem = part, gram[:0], members, solver.momentum
        (steps, done), k = _iterate(part.structure, *problem, tol, allowed, control), STALE
        if done or not factorable:
            return k, steps
    if _is_outdated(gram):
        _form_gram(members.lines, gram)
    effort = Effort(
        tol, polish, size + 1, min(budget - steps, MOVES_A_COLUMN * (size + 1)), control
    )
    k, moves, _ = part.structure.descend(part, gram[:size], solver, k, effort, upcoming)
    return k, steps + moves
