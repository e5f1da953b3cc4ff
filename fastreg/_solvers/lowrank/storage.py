"""Solvers for one large matrix: a Python loop over BLAS and a fused pass over the cells.

A solver keeps its iterates, so a second `solve` with another penalty starts warm.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from ..._inputs.containers import Array
from ...kernels.lowrank import splitting
from ...kernels.lowrank.splitting import State
from .dual_norm import gram_bound, guess_from
from .factors import Factors, Thresholder, expand, gram64, tall
from .instances import Tick
from .survey import unit_of

_BLOCK_CELLS = 10_000


class FactoredSolver(ABC):
    """L is kept as the factors of its tall form."""

    #: Of `state`.
    unit = 1.0
    #: Whether the last solve stopped because the rank would outgrow the table.
    outgrown = False
    #: Whether it only tries out a penalty, and so needs no proof.
    trial = False

    def __init__(self, shape: tuple[int, ...], state: State) -> None:
        self.state, self._wide, m, n = state, shape[0] < shape[1], max(shape), min(shape)
        self._thresholder = Thresholder(m, n)
        self._factors = Factors(np.empty((m, 0)), np.empty((n, 0)), np.empty(0))

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _iterate(self, state: State) -> None:
        """One thresholding and one update of the cells."""

    @abstractmethod
    def _dual_norm(self, slack: float) -> float: ...

    @abstractmethod
    def _advance(self, state: State) -> None:
        """Decide the status, and prepare the next iteration."""

    def solve(self, tick: Tick) -> None:
        self._begin()
        state = self.state
        goal = min(state.tol or state.settled, 0.1)
        #: Reports progress, and raises on Ctrl-C.
        self._heed = lambda: tick(0.9 * math.log(min(max(state.record, goal), 1), goal))
        while state.status == splitting.RUNNING:
            self._iterate(state)
            if splitting.wants_certificate(state) and not self.trial:
                splitting.certify(state, self._dual_norm(0.1 * goal))
            self._advance(state)
            self._heed()

    def factors(self) -> tuple[Array, Array]:
        """L is left @ right.T."""
        left, right = self._factors.left, self.unit * self._factors.right
        return (right, left) if self._wide else (left, right)


class Dense(FactoredSolver):
    """The splitting method of `kernels.lowrank.splitting`, with every cell stored."""

    def __init__(self, M: Array, state: State) -> None:
        super().__init__(M.shape, state)
        self.unit, self._warm = unit_of(M), False
        self._matrix, state.eps = np.divide(tall(M), self.unit, order="C"), np.finfo(M.dtype).eps
        self.data = self._matrix.reshape(-1)
        self.dual, self.target = np.empty_like(self.data), np.empty_like(self.data)

    def _begin(self) -> None:
        if self._warm:
            splitting.resume(self.state)
        else:
            splitting.start(self.state, self.data, self.dual, self.target)
        self._warm = True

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
        estimate = self._thresholder.estimate_norm(Y)
        return gram_bound(
            lambda: gram64(Y), None if estimate is None else guess_from(estimate, slack)
        )

    def _advance(self, state: State) -> None:
        splitting.add_multiple(self.target, splitting.advance(state), self.dual)

    def write(self, out: Array) -> None:
        expand(self._factors, out)
        out *= self.unit

    def write_sparse(self, out: Array) -> None:
        """Write S. No further solve can follow."""
        state = self.state
        for run, low in self._blocks_of_low_rank():
            splitting.extract_sparse(state, self.data[run], low, self.dual[run], self.target[run])
        np.multiply(self.target.reshape(self._matrix.shape), self.unit, out=tall(out))
