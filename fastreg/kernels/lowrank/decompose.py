"""The splitting method for a matrix small enough to be solved within one kernel."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, row
from ..compiler.jit import Array, allocating, helper, inline, kernel
from ..linalg.eigenpairs import spectral_norm
from ..linalg.magnitudes import power_of_two
from ..simd.views import operand, shaped, target
from ..simd.workspace import Arena, arena, measuring_arena, take, words_needed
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
    set_penalty,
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


@kernel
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
def fit_small(state: State, M: Array, warm: bool, work: Array, control: Array) -> None:
    """Replace an M of unit scale by L. With `warm`, go on from the iterates left in `work`."""
    cells = take_decomposition(arena(work), M.shape[0], M.shape[1])
    shape = cells.thresholding.matrix.shape
    if warm:
        resume(state)
    else:
        load_tall(operand(M), shaped(cells.data, shape))
        start(state, cells.data, cells.dual, cells.target)
    _solve(state, cells, control)
    store_tall(cells.thresholding.result, target(M))


class Split(NamedTuple):
    """What robust PCA reports, for each of several matrices."""

    low_rank: Array
    sparse: Array
    rank: Array
    gap: Array
    n_iter: Array
    status: Array


class Stack(NamedTuple):
    """Matrices, their sparse weights, their penalties, and their scales."""

    M: Array
    weight: Array
    #: The noise is charged its squares over twice this; 0 allows none.
    penalty: Array
    peak: Array
    #: The median magnitude of the cells that are not 0.
    typical: Array
    #: What an offset for each row and column leaves of a cell, as a share of it.
    relief: Array


@kernel
def robust_pca_chunk(state: State, stack: Stack, out: Split, work: Array, control: Array) -> None:
    M, count = stack.M, len(out.status)
    cells = take_decomposition(arena(work), M.shape[1], M.shape[2])
    shape = cells.thresholding.matrix.shape
    for i in range(count):
        k = row(M, i, count)
        unit = power_of_two(stack.peak[k])
        load_tall(operand(M[k]), shaped(cells.data, shape))
        rescale(cells.data, 1 / unit)
        state.bound, state.relief = stack.weight[row(stack.weight, i, count)], stack.relief[k]
        set_penalty(state, stack.penalty[row(stack.penalty, i, count)] / unit)
        start(state, cells.data, cells.dual, cells.target)
        _solve(state, cells, control)
        extract_sparse(state, cells.data, cells.low, cells.dual, cells.target)
        for part, parts in ((cells.low, out.low_rank), (cells.target, out.sparse)):
            rescale(part, unit)
            store_tall(shaped(part, shape), target(parts[i]))
        out.rank[i], out.gap[i], out.n_iter[i] = state.rank, state.gap, state.n_iter
        out.status[i] = state.status
