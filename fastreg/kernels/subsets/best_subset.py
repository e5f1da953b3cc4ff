"""Best subsets for a chunk of a batch. A tall design is first reduced to p rows, once for all."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.dense import Design, load_design, reciprocals, row_count, scale_columns, take_design
from ..linalg.arrays import copy, copy_matrix, dot, fill
from ..linalg.householder import BLOCK, apply_q, qr
from ..simd.views import operand, shaped
from ..simd.workspace import Arena, arena, measuring_arena, padded, take, words_needed
from ..status import Status
from .branch_and_bound import Search, is_settled, run_search, take_search
from .incumbents import best_of
from .instances import (
    Data,
    Outputs,
    Task,
    Units,
    give_up,
    load_unit_target,
    record,
    set_rounding,
    set_target,
)

DEFAULT_MAX_NODES = 10_000_000
# One node in so many is held back, in case the search for all sizes runs out.
_RESERVE = 4


class Limits(NamedTuple):
    sizes: Array  # a block of a chunk
    max_nodes: int


class Reduced(NamedTuple):
    """What is kept of a design. Once loaded it is only read, so threads can share it."""

    design: Design
    inverse_norm: Array
    columns: Array  # of unit length, one a row: those of R if the design is tall
    reflectors: Array  # empty unless it is tall
    reflector_weights: Array
    finite: Array  # one flag


@inline
def _take_all(
    for_x: Arena, for_rest: Arena, n: int, p: int, capacity: int
) -> tuple[Reduced, Search, Array, Array, Array]:
    design, height, reflected = take_design(for_x, n, p), min(n, p), p if n > p else 0
    reduced = Reduced(
        design,
        take(for_x, len(design.norm)),
        take(for_x, (p, padded(height, design.norm))),
        take(for_x, (reflected, len(design.root))),
        take(for_x, BLOCK * reflected),
        take(for_x, 1, np.uint8),
    )
    target, blank = take(for_rest, len(design.root)), take(for_rest, len(design.norm))
    search = take_search(for_rest, height, p, capacity)
    return reduced, search, target, blank, take(for_rest, BLOCK * reflected)


@kernel
def best_subset_words(n: int, p: int, task: Task) -> tuple[int, int]:
    """The lengths of the buffers for the design, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    _take_all(for_x, for_rest, n, p, task.capacity)
    return words_needed(for_x), words_needed(for_rest)


@helper
def _load(X: Array, weights: Array, intercept: bool, reduced: Reduced, scratch: Array) -> None:
    design, columns, reflectors = reduced.design, reduced.columns, reduced.reflectors
    reduced.finite[0] = load_design(X, weights, intercept, design)
    if not reduced.finite[0]:
        return
    matrix = design.matrix[: row_count(design)]
    reciprocals(design.norm, reduced.inverse_norm)
    scale_columns(matrix, reduced.inverse_norm)
    copy_matrix(matrix[:, : len(columns)].T, reflectors if len(reflectors) else columns)
    if len(reflectors):
        qr(reflectors, reduced.reflector_weights, scratch)
        for j in range(len(columns)):
            copy(reflectors[j, : j + 1], columns[j])
            fill(columns[j, j + 1 :], 0.0)


@inline
def _reduce_target(reduced: Reduced, target: Array, scratch: Array, out: Array) -> float:
    """Treat the target as the columns were. Returns the squared length that they cannot reach."""
    height = len(reduced.reflectors) or len(target)
    if len(reduced.reflectors):
        vectors = shaped(target, (1, len(target)))
        apply_q(reduced.reflectors, reduced.reflector_weights, True, vectors, scratch)
    copy(target[:height], out)
    fill(out[height:], 0.0)
    return dot(target[height:], target[height:])


@inline
def _record_size(
    reduced: Reduced,
    search: Search,
    units: Units,
    size: int,
    blank: Array,
    out: Outputs,
    at: tuple[int, int],
) -> None:
    best = best_of(search.incumbents, size)
    record(best, reduced.design, reduced.inverse_norm, units, blank, out, at)
    out.gap[at] = 0.0
    if not is_settled(search, size) and out.status[at] == Status.CONVERGED:
        out.gap[at], out.status[at] = 1 - search.unexplored[size] / best.rss, Status.MAX_ITER


@inline
def _solve(
    reduced: Reduced,
    search: Search,
    units: Units,
    outside: float,
    limits: Limits,
    blank: Array,
    out: Outputs,
    i: int,
    control: Array,
) -> None:
    """One search for all sizes. If it runs out, small ones, which are cheap, get their own."""
    wanted, sizes = search.incumbents.wanted, limits.sizes[row(limits.sizes, i, len(out.status))]
    capacity, nodes, alone = len(wanted) - 1, 0, -1
    budget = limits.max_nodes - (limits.max_nodes // _RESERVE if len(sizes) > 1 else 0)
    while budget > 0 and alone <= capacity:
        fill(wanted, False)
        for size in sizes:
            wanted[int(min(size, capacity)) if alone < 0 else alone] = True
        nodes += run_search(search, reduced.columns, outside, budget, control)
        if interrupted(control) or (alone >= 0 and not is_settled(search, alone)):
            break
        budget, alone = limits.max_nodes - nodes, capacity + 1
        for a in range(len(sizes)):
            k = int(min(sizes[a], capacity))
            if wanted[k]:
                _record_size(reduced, search, units, k, blank, out, (i, a))
            if out.status[i, a] == Status.MAX_ITER:
                alone = min(alone, k)
    fill(out.effort[i], nodes)


@kernel
def best_subset_chunk(
    data: Data, limits: Limits, task: Task, out: Outputs, for_x: Array, work: Array, control: Array
) -> None:
    """With no instances, only load the design."""
    count, (_, n, p), designs = len(out.status), data.X.shape, max(len(data.X), len(data.weights))
    reduced, search, target, blank, scratch = _take_all(
        arena(for_x), arena(work), n, p, task.capacity
    )
    design, span, each = reduced.design, search.span, count // designs
    fill(blank, 0.0)
    for d in range(designs):
        if not task.loaded:
            X, weights = (
                operand(data.X[row(data.X, d, designs)]),
                operand(data.weights[row(data.weights, d, designs)]),
            )
            _load(X, weights, data.intercept, reduced, scratch)
        for i in range(d * each, (d + 1) * each):
            units = Units(0.0, np.nan, 0.0)
            if reduced.finite[0]:
                units = load_unit_target(data.y[row(data.y, i, count)], design, target)
            if not units.scale > 0:
                give_up(out, i)
                continue
            set_rounding(span, design, reduced.inverse_norm, data.column_eps)
            set_target(span, design, units, data.target_eps)
            outside = _reduce_target(reduced, target, scratch, span.target)
            _solve(reduced, search, units, outside, limits, blank, out, i, control)
            if interrupted(control):
                return
            report_progress(control, (i + 1) / count)
