"""The splitting method of `kernels.lowrank.splitting` for one matrix, in the storage that suits it.

A solver keeps its iterates, so a second `solve` with another penalty starts warm.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._inputs.containers import Array
from ...kernels.lowrank import cells, decompose, splitting
from ...kernels.lowrank.splitting import State
from ..routes import Route, Routes
from .factors import Factors, Thresholder, expand, gram64, tall
from .instances import Tick, is_small
from .survey import unit_of

_BLOCK_CELLS = 10_000
# Listing the observed cells pays from this side, and from this share of missing cells.
_SPARSE_SIDE, _SPARSE_SHARE = 128, 0.8


class Small:
    """The whole solve is one kernel call. As in every solver, `state` is in units of `unit`."""

    def __init__(self, M: Array, state: State, control: Array) -> None:
        self.state, self.unit, self._control, self._warm = state, unit_of(M), control, False
        self._M, self._low = np.divide(M, self.unit, dtype=float, order="C"), np.empty(M.shape)
        self._work = decompose.decomposition_workspace(*M.shape)

    def solve(self, tick: Tick) -> None:
        decompose.fit_small(self.state, self._M, self._warm, self._low, self._work, self._control)
        self._warm = True
        tick(1.0)

    def at(self, rows: Array, columns: Array) -> Array:
        return self.unit * self._low[rows, columns]

    def write(self, out: Array) -> None:
        np.multiply(self._low, self.unit, out=out)


class _Large(ABC):
    """A Python loop over BLAS and one fused pass. L is kept as the factors of its tall form."""

    #: The cells of M, of Y and of the target, in one order.
    data: Array
    dual: Array
    target: Array

    def __init__(self, M: Array, state: State) -> None:
        self.state, self.unit, self._shape, self._warm = state, unit_of(M), M.shape, False
        m, n = tall(M).shape
        self._thresholder = Thresholder(m, n)
        self._factors = Factors(np.empty((m, 0)), np.empty((n, 0)), np.empty(0))

    @abstractmethod
    def _iterate(self, state: State) -> None:
        """One thresholding and one update of the cells."""

    @abstractmethod
    def _dual_norm(self, slack: float) -> float: ...

    def solve(self, tick: Tick) -> None:
        state = self.state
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
        left, right = self._factors.left, self._factors.right
        parts = np.array_split(np.arange(len(i)), 1 + len(i) * left.shape[1] // _BLOCK_CELLS)
        return self.unit * np.concatenate([np.vecdot(left[i[k]], right[j[k]]) for k in parts])

    def write(self, out: Array) -> None:
        expand(self._factors, out)
        out *= self.unit


class Dense(_Large):
    """Every cell is stored."""

    def __init__(self, M: Array, state: State, _: object = None) -> None:
        super().__init__(M, state)
        self._matrix, state.eps = np.divide(tall(M), self.unit, order="C"), np.finfo(M.dtype).eps
        self.data = self._matrix.reshape(-1)
        self.dual, self.target = np.empty_like(self.data), np.empty_like(self.data)

    def _blocks_of_low_rank(self, weights: Array | None = None) -> Iterator[tuple[slice, Array]]:
        """L a few rows at a time, so that it never leaves the cache.

        Given `weights`, the left factor is formed on the way, while the target's rows are there.
        """
        (m, n), left, right = self._matrix.shape, self._factors.left, self._factors.right.T.copy()
        height, target = max(_BLOCK_CELLS // n, n // 4), self.target.reshape(m, n)
        block = np.empty((height, n), self.data.dtype)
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
            factors = Factors(np.empty((len(target), len(values)), self.data.dtype), right, values)
        self._factors = factors
        splitting.note_spectrum(state, self._factors.values)
        for run, low in self._blocks_of_low_rank(weights):
            splitting.update_cells(state, self.data[run], low, self.dual[run], self.target[run])

    def _dual_norm(self, slack: float) -> float:
        Y = self.dual.reshape(self._matrix.shape)
        return self._thresholder.spectral_bound(Y, lambda: gram64(Y), slack)

    def write_sparse(self, out: Array) -> None:
        """Write S. No further solve can follow."""
        state = self.state
        for run, low in self._blocks_of_low_rank():
            splitting.extract_sparse(state, self.data[run], low, self.dual[run], self.target[run])
        np.multiply(self.target.reshape(self._matrix.shape), self.unit, out=tall(out))


@dataclass(frozen=True)
class _SparsePlusLowRank:
    """`values` at the cells of `pattern`, transposed if `flipped`, plus left @ right.T."""

    pattern: cells.Pattern
    values: Array
    left: Array
    right: Array
    flipped: bool = False
    dtype = np.dtype(float)

    @property
    def T(self) -> "_SparsePlusLowRank":
        return replace(self, left=self.right, right=self.left, flipped=not self.flipped)

    def __matmul__(self, B: Array) -> Array:
        out = self.left @ (self.right.T @ B)
        cells.add_product(self.pattern, self.values, self.flipped, np.ascontiguousarray(B), out)
        return out


class Sparse(_Large):
    """Only observed cells are stored: elsewhere Y is 0, and the target is the last L."""

    def __init__(self, M: Array, state: State, _: object = None) -> None:
        super().__init__(M, state)
        state.most_relaxation = 1.0  # more would mix all earlier L into the target
        rows, columns = np.nonzero(~np.isnan(tall(M)))
        starts = np.searchsorted(rows, np.arange(max(M.shape) + 1))
        self._pattern = cells.Pattern(starts.astype(np.uint64), columns.astype(np.uint32))
        self.data = np.divide(tall(M)[rows, columns], self.unit, dtype=float)
        self._low, self.dual, self.target = np.zeros((3, len(rows)))

    def _iterate(self, state: State) -> None:
        before, change = self._factors, self._low.copy()
        target = _SparsePlusLowRank(
            self._pattern, self.target - self._low, before.left, before.right
        )
        self._factors = factors = self._thresholder.partial(target, 1 / float(state.mu)) or before
        cells.sample_product(self._pattern, factors.left, factors.right, self._low)
        splitting.note_spectrum(state, factors.values)
        change -= self._low
        state.mismatch = state.mu**2 * max(factors.distance(before) ** 2 - change @ change, 0)
        splitting.update_cells(state, self.data, self._low, self.dual, self.target)

    def _dual_gram(self) -> Array:
        G = np.zeros((min(self._shape),) * 2)
        cells.add_lower_gram(self._pattern, self.dual, G)
        return G

    def _dual_norm(self, slack: float) -> float:
        left, right, _ = self._factors
        Y = _SparsePlusLowRank(self._pattern, self.dual, left[:, :0], right[:, :0])
        return self._thresholder.spectral_bound(Y, self._dual_gram, slack)


def _mostly_missing(M: Array, *_: object) -> bool:
    return min(M.shape) >= _SPARSE_SIDE and bool(np.isnan(M).mean() > _SPARSE_SHARE)


Solver = Small | Dense | Sparse
#: Called with a matrix, a `State` and a chunk's `control`.
STORAGE = Routes[Solver](
    small=Route(Small, pays=lambda M, *_: is_small(M.shape)),
    sparse=Route(Sparse, pays=_mostly_missing),
    dense=Route(Dense),
)
