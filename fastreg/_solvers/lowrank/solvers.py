"""The splitting method of `lowrank.splitting` for one matrix, in the storage that suits it.

A solver keeps its iterates, so a second `solve` with another penalty starts warm.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._inputs.checks import Array
from ...kernels.linalg.magnitudes import power_of_two
from ...kernels.lowrank import cells, decompose, splitting, survey
from ...kernels.lowrank.splitting import State
from .routes import Factors, Thresholder, gram64, is_small

#: Reports the share of one solve that is done, and raises on Ctrl-C.
Tick = Callable[[float], None]

_BLOCK_CELLS = 10_000


def unit_of(M: Array) -> float:
    """A power of two near M's largest entry, so that no square overflows; inf if M holds one."""
    peak = max(np.fmax.reduce(M, None, initial=0), -np.fmin.reduce(M, None, initial=0))
    return power_of_two(min(float(peak), np.finfo(M.dtype).max / 4)) if peak < math.inf else peak


def blank_unlinked(M: Array, out: Array) -> bool:
    return survey.blank_unlinked(M, out, np.empty(min(M.shape) + 1, np.int32))


def tall(A: Array) -> Array:
    return A if A.shape[0] >= A.shape[1] else A.T


def expand(factors: Factors, out: Array) -> None:
    """Write the matrix of a tall problem's factors into `out`, which may be wide."""
    first, second = factors[:2] if tall(out) is out else factors[1::-1]
    np.matmul(first, second.T, out=out)


class Small:
    """The whole solve is one kernel call."""

    def __init__(self, M: Array, control: Array) -> None:
        self._M, self._control, self._warm = M.astype(float, copy=False), control, False
        self._work, self._low = decompose.decomposition_workspace(*M.shape), np.empty(M.shape)

    def new_state(self, tol: float, max_iter: int) -> State:
        return splitting.new_state(self._M.shape, tol, max_iter, np.finfo(float).eps)

    def solve(self, state: State, tick: Tick) -> None:
        decompose.fit_small(state, self._M, self._warm, self._low, self._work, self._control)
        self._warm = True
        tick(1.0)

    def at(self, rows: Array, columns: Array) -> Array:
        return self._low[rows, columns]

    def write(self, out: Array) -> None:
        out[...] = self._low


class _Large(ABC):
    """A Python loop over BLAS and one fused pass. L is kept as the factors of its tall form."""

    #: The cells of M, of Y and of the target, in one order.
    data: Array
    dual: Array
    target: Array
    _most_relaxation = 1.5

    def __init__(self, M: Array) -> None:
        (m, n), self._shape, self._dtype, self._warm = tall(M).shape, M.shape, M.dtype, False
        self._thresholder = Thresholder(m, n)
        self._factors = Factors(np.empty((m, 0)), np.empty((n, 0)), np.empty(0))

    @abstractmethod
    def _iterate(self, state: State) -> None:
        """One thresholding and one update of the cells."""

    @abstractmethod
    def _dual_norm(self, slack: float) -> float: ...

    def new_state(self, tol: float, max_iter: int) -> State:
        state = splitting.new_state(self._shape, tol, max_iter, np.finfo(self.data.dtype).eps)
        state.most_relaxation = self._most_relaxation
        return state

    def solve(self, state: State, tick: Tick) -> None:
        if self._warm:
            splitting.resume(state)
        else:
            splitting.start(state, self.data, self.dual, self.target)
        self._warm, goal = True, min(state.tol or state.settled, 0.1)
        while state.status == splitting.RUNNING:
            self._iterate(state)
            if splitting.wants_certificate(state):
                splitting.certify(state, self._dual_norm(0.1 * goal))
            splitting.add_multiple(self.target, splitting.advance(state), self.dual)
            tick(0.9 * math.log(min(max(state.record, goal), 1), goal))

    def at(self, rows: Array, columns: Array) -> Array:
        i, j = (rows, columns) if self._shape[0] >= self._shape[1] else (columns, rows)
        left, right = self._factors[:2]
        parts = np.array_split(np.arange(len(i)), 1 + len(i) * left.shape[1] // _BLOCK_CELLS)
        return np.concatenate([np.vecdot(left[i[part]], right[j[part]]) for part in parts])

    def write(self, out: Array) -> None:
        expand(self._factors, out)


class Dense(_Large):
    """Every cell is stored. It takes M over."""

    def __init__(self, M: Array) -> None:
        super().__init__(M)
        self._matrix = np.ascontiguousarray(tall(M))
        self.data = self._matrix.reshape(-1)
        self.dual, self.target = np.empty_like(self.data), np.empty_like(self.data)

    def _blocks_of_low_rank(self, weights: Array | None = None) -> Iterator[tuple[slice, Array]]:
        """L a few rows at a time, so that it never leaves the cache.

        Given `weights`, the left factor is formed on the way, while the target's rows are there.
        """
        (m, n), left, right = self._matrix.shape, self._factors.left, self._factors.right.T.copy()
        height, target = max(_BLOCK_CELLS // n, n // 4), self.target.reshape(m, n)
        block = np.empty((height, n), self._dtype)
        for first in range(0, m, height):
            rows = slice(first, first + height)
            if weights is not None:
                np.matmul(target[rows], weights, out=left[rows])
            low = np.matmul(left[rows], right, out=block[: m - first]).reshape(-1)
            yield slice(first * n, first * n + low.size), low

    def _iterate(self, state: State) -> None:
        target, threshold = self.target.reshape(self._matrix.shape), 1 / float(state.mu)
        del self._factors  # its memory is needed
        factors, weights = self._thresholder.partial(target, threshold), None
        if factors is None:
            weights, right, values = self._thresholder.full(target, threshold, state.allowed)
            factors = Factors(np.empty((len(target), len(values)), self._dtype), right, values)
        self._factors = factors
        splitting.note_spectrum(state, self._factors.values)
        for run, low in self._blocks_of_low_rank(weights):
            splitting.update_cells(state, self.data[run], low, self.dual[run], self.target[run])

    def _dual_norm(self, slack: float) -> float:
        Y = self.dual.reshape(self._matrix.shape)
        return self._thresholder.spectral_bound(Y, lambda: gram64(Y), slack)

    def write_sparse(self, state: State, out: Array) -> None:
        """Write S. No further solve can follow."""
        for run, low in self._blocks_of_low_rank():
            splitting.extract_sparse(state, self.data[run], low, self.dual[run], self.target[run])
        tall(out)[...] = self.target.reshape(self._matrix.shape)


@dataclass(frozen=True)
class _Pattern:
    """Cells listed row by row, as `kernels.cells` takes them."""

    starts: Array
    columns: Array
    #: Each cell's place in the solver's arrays.
    order: Any

    @classmethod
    def of(cls, rows: Array, columns: Array, height: int, order: Any) -> "_Pattern":
        starts = np.searchsorted(rows[order], np.arange(height + 1))
        return cls(starts.astype(np.uint64), columns[order].astype(np.uint32), order)


@dataclass(frozen=True)
class _SparsePlusLowRank:
    patterns: tuple[_Pattern, ...]
    values: Array
    left: Array
    right: Array
    dtype = np.dtype(float)

    @property
    def T(self) -> "_SparsePlusLowRank":
        return _SparsePlusLowRank(self.patterns[::-1], self.values, self.right, self.left)

    def __matmul__(self, B: Array) -> Array:
        pattern, out = self.patterns[0], self.left @ (self.right.T @ B)
        values = self.values[pattern.order]
        cells.add_product(pattern.starts, pattern.columns, values, np.ascontiguousarray(B), out)
        return out


class Sparse(_Large):
    """Only observed cells are stored: elsewhere Y is 0, and the target is the last L."""

    # Relaxation would mix all earlier L into the target.
    _most_relaxation = 1.0

    def __init__(self, M: Array) -> None:
        super().__init__(M)
        rows, columns = np.nonzero(~np.isnan(tall(M)))
        self._patterns = (
            _Pattern.of(rows, columns, max(M.shape), slice(None)),
            _Pattern.of(columns, rows, min(M.shape), np.argsort(columns, kind="stable")),
        )
        self.data = tall(M)[rows, columns].astype(float)
        self._low, self.dual, self.target = np.zeros((3, len(rows)))

    def _iterate(self, state: State) -> None:
        before, pattern, change = self._factors, self._patterns[0], self._low.copy()
        target = _SparsePlusLowRank(self._patterns, self.target - self._low, *before[:2])
        self._factors = factors = self._thresholder.partial(target, 1 / float(state.mu)) or before
        cells.sample_product(pattern.starts, pattern.columns, *factors[:2], self._low)
        splitting.note_spectrum(state, factors.values)
        change -= self._low
        state.mismatch = state.mu**2 * max(factors.distance(before) ** 2 - change @ change, 0)
        splitting.update_cells(state, self.data, self._low, self.dual, self.target)

    def _dual_gram(self) -> Array:
        pattern, G = self._patterns[0], np.zeros((min(self._shape),) * 2)
        cells.add_lower_gram(pattern.starts, pattern.columns, self.dual, G)
        return G

    def _dual_norm(self, slack: float) -> float:
        Y = _SparsePlusLowRank(self._patterns, self.dual, *(F[:, :0] for F in self._factors[:2]))
        return self._thresholder.spectral_bound(Y, self._dual_gram, slack)


def completion_solver(M: Array, control: Array) -> Small | Dense | Sparse:
    if is_small(*M.shape):
        return Small(M, control)
    few_cells = np.count_nonzero(np.isnan(M)) > 0.8 * M.size
    return Sparse(M) if few_cells and min(M.shape) >= 128 else Dense(M)
