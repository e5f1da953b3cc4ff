"""Instances of any designs that have a whole Gram matrix, shared or their own."""

from typing import NamedTuple

import numpy as np

from ...chunks import interrupted, report_progress, row
from ...compiler.jit import Array, inline, kernel
from ...design.dense import load_target, row_count, total_weight
from ...linalg.arrays import SAFE_SQUARE, dot
from ...simd import LANES, largest, load, maximum, store, where, zeros
from ...simd.views import operand, shaped
from ...simd.workspace import Arena, arena, measuring_arena, padded, stack, take, words_needed
from ..basis import Basis, correlations, load_basis, repays_copy, take_basis, to_unit_columns
from ..problem import Settings
from ..units import Shares, set_shares
from .batch import Batch, Fits
from .cohort import Cohort, solve_cohort, take_cohort


class Scratch(NamedTuple):
    targets: Array
    scales: Array  # from products with a target to `Problems.correlation`


@inline
def _take_all(
    for_x: Arena, for_rest: Arena, n: int, p: int, designs: int
) -> tuple[Basis, Scratch, Cohort]:
    basis = take_basis(for_x, n, p, True, False)
    grams = take(for_rest, (LANES * (designs > 1), p, basis.gram.shape[1]))
    grams = grams if len(grams) else shaped(basis.gram, (1, p, basis.gram.shape[1]))
    scratch = Scratch(take(for_rest, (LANES, padded(n, grams))), take(for_rest, padded(p, grams)))
    return basis, scratch, take_cohort(for_rest, grams)


@kernel
def lockstep_words(n: int, p: int, designs: int) -> tuple[int, int]:
    """The lengths of the buffers for the basis, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    _take_all(for_x, for_rest, n, p, designs)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def lockstep_chunk(
    X: Array,
    batch: Batch,
    settings: Settings,
    per_design: int,
    loaded: bool,
    out: Fits,
    for_x: Array,
    work: Array,
    control: Array,
) -> None:
    """Solve the instances that are easy, while most are. With none, only load the basis.

    Instances that share a design share their penalty factors.
    """
    count, (_, n, p), designs = len(out.status), X.shape, max(len(X), len(batch.weights))
    basis, scratch, cohort = _take_all(arena(for_x), arena(work), n, p, designs)
    run, place = count // designs, stack(1, np.intp)
    tried = done = sound = 0
    for d in range(designs):
        # The last LANES designs keep their Gram matrices, in turn.
        kept, own = d % LANES, operand(X[row(X, d, designs)])
        gram = cohort.state.problems.gram[kept]
        basis = Basis(basis.design, basis.inverse_norm, gram, basis.columns, basis.flags)
        if not loaded:
            weights = operand(batch.weights[row(batch.weights, d, designs)])
            load_basis(own, weights, settings.intercept, repays_copy(per_design), basis)
        factors = batch.factors[row(batch.factors, d, designs)]
        usable = basis.flags[0].finite and _keep(basis, factors, settings, kept, scratch, cohort)
        start = d * run
        while start < (d + 1) * run:
            first = start & -LANES
            end = min(first + LANES, (d + 1) * run)
            if usable:
                _load_targets(own, basis, batch.y, (start, end, count), kept, scratch, cohort)
                sound |= (1 << end - first) - (1 << start - first)
            start = end
            if end - first == LANES or end == count:
                ahead, place[0] = min(max(len(batch.y) - end, 0), LANES), 0
                upcoming = shaped(batch.y[end:], (ahead * n,)), place
                more, solved = solve_cohort(cohort, batch, first, sound, settings, out, upcoming)
                tried, done, sound = tried + more, done + solved, 0
                report_progress(control, done / count)
                if 2 * done < tried or interrupted(control):
                    return


@inline
def _keep(
    basis: Basis, factors: Array, settings: Settings, kept: int, scratch: Scratch, cohort: Cohort
) -> bool:
    """Copy what must outlive the basis, and say whether its columns are in range."""
    problems, units, scales = cohort.state.problems, cohort.units, scratch.scales
    shares = Shares(problems.l1_share[kept], problems.l2_root[kept])
    set_shares(basis, factors, settings.standardize, shares)
    zero = most = zeros(scales)
    for j in range(0, len(scales), LANES):
        store(load(zero, basis.inverse_norm, j), units.factor, (kept, j))
        most = maximum(load(zero, basis.inverse_norm, j), most)
        store(where(load(zero, shares.l2_root, j) > 0, zero + 1, np.nan), scales, j)
        if settings.intercept:
            store(load(zero, basis.design.mean, j), units.mean, (kept, j))
    to_unit_columns(basis, scales, scales)
    return largest(most) < 1 / SAFE_SQUARE


@inline
def _load_targets(
    X: Array,
    basis: Basis,
    y: Array,
    instances: tuple[int, int, int],
    kept: int,
    scratch: Scratch,
    cohort: Cohort,
) -> None:
    """Put the instances (start, end, of so many) in their lanes. They share one design."""
    problems, units, (start, end, count) = cohort.state.problems, cohort.units, instances
    design, (targets, scales) = basis.design, scratch
    out = problems.correlation[start % LANES :]
    for k in range(end - start):
        lane, target = (start + k) % LANES, targets[k]
        units.y_mean[0, lane] = load_target(y[row(y, start + k, count)], design, target)
        problems.squares[0, lane] = dot(target[: row_count(design)], target)
        problems.design[lane], units.weight[0, lane] = kept, total_weight(design)
    correlations(X, basis, targets[: end - start], out)
    for k in range(end - start):
        for j in range(0, len(scales), LANES):
            store(load(zeros(out), out, (k, j)) * load(zeros(out), scales, j), out, (k, j))
