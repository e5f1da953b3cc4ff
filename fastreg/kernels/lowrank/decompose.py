"""The splitting method for a matrix small enough to be solved within one kernel."""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, row
from ..compiler.jit import Array, allocating, helper, inline, kernel
from ..linalg.arrays import fill
from ..linalg.eigenpairs import spectral_norm
from ..linalg.magnitudes import power_of_two
from ..simd.views import operand, shaped, target
from ..simd.workspace import Arena, arena, measuring_arena, take, words_needed
from ..status import Status
from .nuclear import (
    Thresholding,
    load_tall,
    rescale,
    store_tall,
    take_thresholding,
    threshold_matrix,
)
from .splitting import (
    RUNNING,
    State,
    add_multiple,
    advance,
    certify,
    extract_sparse,
    note_spectrum,
    resume,
    start,
    update_cells,
    wants_certificate,
)


class Decomposition(NamedTuple):
    """The cells of M, L, Y and the target, as flat views of tall padded matrices."""

    data: Array
    low: Array
    dual: Array
    target: Array
    thresholding: Thresholding


@inline
def take_decomposition(arena: Arena, m: int, n: int) -> Decomposition:
    work = take_thresholding(arena, m, n)
    size = (work.matrix.size,)
    data, dual = take(arena, size), take(arena, size)
    return Decomposition(data, shaped(work.result, size), dual, shaped(work.matrix, size), work)


@allocating
def decomposition_workspace(m: int, n: int) -> Array:
    measured = measuring_arena()
    take_decomposition(measured, m, n)
    return np.empty(words_needed(measured))


@helper
def iterate(state: State, cells: Decomposition) -> None:
    """One thresholding and one update of the cells."""
    rank = threshold_matrix(cells.thresholding, 1 / state.mu, state.allowed)
    note_spectrum(state, cells.thresholding.spectrum.values[:rank])
    update_cells(state, cells.data, cells.low, cells.dual, cells.target)


@helper
def _solve(state: State, cells: Decomposition, control: Array) -> None:
    work = cells.thresholding
    while state.status == RUNNING and not interrupted(control):
        iterate(state, cells)
        if wants_certificate(state):
            certify(state, spectral_norm(shaped(cells.dual, work.matrix.shape), work.spectrum))
        add_multiple(cells.target, advance(state), cells.dual)


@kernel
def fit_small(state: State, M: Array, warm: bool, low: Array, work: Array, control: Array) -> None:
    """Solve for a tall M of unit scale. With `warm`, go on from the iterates left in `work`."""
    cells = take_decomposition(arena(work), M.shape[0], M.shape[1])
    shape = cells.thresholding.matrix.shape
    if warm:
        resume(state)
    else:
        load_tall(operand(M), shaped(cells.data, shape))
        start(state, cells.data, cells.dual, cells.target)
    _solve(state, cells, control)
    store_tall(cells.thresholding.result, target(low))


@inline
def _observed_peak(cells: Array) -> float:
    """The largest magnitude, ignoring NaN."""
    largest = 0.0
    for x in cells:
        largest = abs(x) if abs(x) > largest else largest
    return largest


@kernel
def blank_empty_lines(M: Array, out: Array) -> bool:
    """Put NaN in `out` along each wholly missing row and column of M; returns whether any was."""
    found = False
    for data, lines in ((operand(M), target(out)), (operand(M.T), target(out.T))):
        for i in range(len(data)):
            j = 0
            while j < data.shape[1] and math.isnan(data[i, j]):
                j += 1
            if j == data.shape[1]:
                fill(lines[i], math.nan)
                found = True
    return found


@kernel
def robust_pca_chunk(
    state: State,
    M: Array,
    weight: Array,
    parts: tuple[Array, Array],
    report: tuple[Array, Array, Array, Array],
    work: Array,
    control: Array,
) -> None:
    """`parts` is (low_rank, sparse), and `report` is (rank, gap, n_iter, status)."""
    (low_rank, sparse), (rank, gap, n_iter, status) = parts, report
    cells = take_decomposition(arena(work), M.shape[1], M.shape[2])
    shape, count = cells.thresholding.matrix.shape, len(status)
    for i in range(count):
        matrix = operand(M[row(M, i, count)])
        load_tall(matrix, shaped(cells.data, shape))
        largest = _observed_peak(cells.data)
        if largest < math.inf:
            unit = power_of_two(largest)
            rescale(cells.data, 1 / unit)
            state.bound = weight[row(weight, i, count)]
            start(state, cells.data, cells.dual, cells.target)
            _solve(state, cells, control)
            extract_sparse(state, cells.data, cells.low, cells.dual, cells.target)
            rank[i], gap[i], n_iter[i], status[i] = (
                state.rank,
                state.gap,
                state.n_iter,
                state.status,
            )
        else:
            unit = math.nan
            rank[i], gap[i], n_iter[i], status[i] = 0, math.nan, 0, Status.NOT_FINITE.value
        for part, out in ((cells.low, low_rank), (cells.target, sparse)):
            rescale(part, unit)
            store_tall(shaped(part, shape), target(out[i]))
        if blank_empty_lines(matrix, target(low_rank[i])):
            status[i] = Status.NOT_FINITE.value
