"""Completion from a list of the observed cells, in time and memory that grow with their number.

An iteration is a proximal gradient step, L ← svt(L + step·level·Y, step·level), in which Y is the
misfit over the `level`. Where a share p of the cells is observed, low-rank changes meet a curvature
of about p, so steps near 1/p are stable; the splitting method needs 1/p iterations for each one.
Their length is Barzilai and Borwein's (1988).

The level falls in stages towards the penalty, so that the rank climbs from below. Between stages,
Y becomes the multiplier of an augmented Lagrangian, so that a level above the penalty, as it must
be at a penalty of 0, leaves no bias.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._inputs.containers import Array
from ...kernels.linalg.arrays import EPS
from ...kernels.lowrank import cells, splitting
from ...kernels.lowrank.splitting import State
from ...kernels.lowrank.table import Table, rough_norm
from ...kernels.status import Status
from .dual_norm import count_beside, gram_bound, guess_from, lanczos_bound
from .factors import Factors
from .storage import FactoredSolver
from .tables import as_sparse, listed_table, without_nan

# The factors may have this rank, or hold so many numbers, or as many as there are cells...
_FREE_RANK, _FREE_NUMBERS = 64, 2**20
# ...in a trial of a penalty, and in a final fit so many times each.
_FINAL_RANK, _FINAL_NUMBERS = 2, 8
# From this rank, the singular values yet to come are counted before the basis widens. The count is
# rough, so a final fit relies on only this share of it.
_COSTLY_RANK, _SURE_SHARE = 32, 0.25
# The Gram matrix of Y is formed if it holds so many numbers, or twice the cells.
_FREE_GRAM = 2**22
# A proof that fails adds so many vectors to the basis, and waits for residuals so many times less.
_MORE_SPARES, _RETRY_AFTER = 8, 4.0
# A step may be this many times the last. It may spend earlier gains, which fade by this factor.
_STEP_GROWTH, _FADING = 4.0, 0.85
# A stage ends at this dual residual; at a penalty of 0, also at this share of the primal one.
_STAGE_RESIDUAL, _STAGE_BALANCE = 0.1, 0.15
# The level then falls by this factor. A low one makes stages long, and a high one makes them many,
# so at 0 it falls only after a stage of so few iterations, and rises after one of so many.
_LEVEL_STEP, _SHORT_STAGE, _LONG_STAGE = 0.5, 2, 10
# It stays above this share of the first, since Y carries the rounding of L over the level.
_LOWEST_LEVEL = 1e-7
# A trial ends at residuals of so many times its `tol`.
_TRIAL_RESIDUAL = 3.0
# The rounding of a step, in units of the last place.
_ROUNDINGS = 8


@dataclass(frozen=True)
class _SparsePlusLowRank:
    """`scale` times a table, transposed if `flipped`, plus left @ right.T."""

    table: Table
    scale: float
    left: Array
    right: Array
    flipped: bool = False
    dtype = np.dtype(float)

    @property
    def T(self) -> "_SparsePlusLowRank":
        return replace(self, left=self.right, right=self.left, flipped=not self.flipped)

    def __matmul__(self, B: Array) -> Array:
        out, B = self.left @ (self.right.T @ B), np.ascontiguousarray(B)
        cells.add_product(self.table, self.scale, self.flipped, B, out)
        return out


class Listed(FactoredSolver):
    """A `trial` stops on its residuals, and gives up at a lower rank."""

    def __init__(self, table: Table, state: State, trial: bool) -> None:
        super().__init__(table.shape, state)
        observed = as_sparse(without_nan(table))
        self._table = listed_table(observed if table.shape[0] >= table.shape[1] else observed.T)
        count, lines = len(self._table.values), sum(table.shape)
        ranks, numbers = (1, 1) if trial else (_FINAL_RANK, _FINAL_NUMBERS)
        self._most_rank = max(
            ranks * max(_FREE_RANK, count // lines), numbers * _FREE_NUMBERS // lines
        )
        self.trial, self._kept_width, state.eps = trial, 0, _ROUNDINGS * EPS
        self._dual, self._spare, self._multiplier = (np.zeros(count) for _ in range(3))
        self._level = self._top = rough_norm(self._table, np.empty((2, min(table.shape))))
        self._step = max(math.prod(table.shape) / max(2 * count, 1), 1)

    def _begin(self) -> None:
        self.state.mu = self._guess = 1.0
        splitting.resume(self.state)
        self._start_stage(_LEVEL_STEP * self._level)

    def _start_stage(self, level: float) -> None:
        self._level = max(level, self.state.penalty, _LOWEST_LEVEL * self._top)
        self._width, self._credit = self._thresholder.width, 0.0
        self._stage_start = self.state.n_iter
        self._multiplier, self._dual = self._dual, self._multiplier
        self._evaluate(self._factors)
        self._dual, self._spare = self._spare, self._dual

    def _evaluate(self, factors: Factors) -> float:
        """Put Y in the spare cells; returns its squared distance from the last Y."""
        cells.sample_product(self._table, factors.left, factors.right, self._spare)
        data, level = self._table.values, self._level
        return cells.update_dual(self.state, level, data, self._multiplier, self._dual, self._spare)

    def _operator(self, scale: float, rank: int) -> _SparsePlusLowRank:
        left, right, _ = self._factors
        Y = self._table._replace(values=self._dual)
        return _SparsePlusLowRank(Y, scale, left[:, :rank], right[:, :rank])

    def _iterate(self, state: State) -> None:
        before, basis = self._factors, self._thresholder.basis
        self._last_basis = basis[:, : self._kept_width]
        while True:
            step, threshold = self._step, self._step * self._level
            target = self._operator(threshold, len(before.values))
            factors = self._thresholder.truncated(target, threshold, self._width)
            state.mu = 1 / threshold
            splitting.note_spectrum(state, factors.values)
            seen, moved = self._evaluate(factors), (factors.distance(before) / self._level) ** 2
            credit = _FADING * self._credit + moved / step - seen / 2
            self._step = max(min(moved / seen if seen else step, _STEP_GROWTH * step), 1)
            if credit >= 0 or step == 1 or not math.isfinite(credit):
                break
            self._thresholder.basis = basis
        self._factors, self._credit = factors, credit
        self._width = self._kept_width = self._thresholder.width
        self._dual, self._spare = self._spare, self._dual
        # At rank 0 nothing moves, though the basis may be about to find a singular value.
        state.mismatch = moved / step**2 if len(factors.values) else EPS * state.dual_squares

    def _advance(self, state: State) -> None:
        rank, residual = len(self._factors.values), max(state.primal, state.dual)
        state.record, complete = min(state.record, residual), self._thresholder.has_spares(rank)
        settled = state.mismatch <= _STAGE_RESIDUAL**2 * max(rank, 1)
        tried = self.trial and complete and residual <= _TRIAL_RESIDUAL * state.tol
        costly = not complete and rank >= _COSTLY_RANK and self._level == state.penalty
        to_come = self._rank_to_come() if settled and (tried or costly) else 0
        self.outgrown = settled and rank + to_come > self._most_rank
        splitting.decide_status(state)
        if (self.outgrown or state.status != splitting.RUNNING) and not self.trial:
            self._prove(state)
        state.lower_bound = 0.0  # a guess must not outlive its Y
        if self.outgrown:
            state.status = Status.MAX_ITER
        elif tried:
            state.status = Status.CONVERGED
        elif settled and state.status == splitting.RUNNING:
            self._end_stage(state, complete)

    def _rank_to_come(self) -> float:
        """Noise comes in slowly, and by so little that neither residuals nor basis show it."""
        if self._table.shape[1] <= self._most_rank:
            return 0
        Y = as_sparse(self._table._replace(values=self._dual))
        count = count_beside(Y, self._factors.right, self._thresholder.rng)
        return count if self.trial else _SURE_SHARE * count

    def _end_stage(self, state: State, complete: bool) -> None:
        if not complete:
            widest = self._thresholder.width_for(self._most_rank + 1)
            self._width = max(min(self._thresholder.wider(self._width), widest), self._width)
        elif self._level > max(state.penalty, _LOWEST_LEVEL * self._top) and state.penalty:
            self._start_stage(_LEVEL_STEP * self._level)
        elif self._level > state.penalty and state.dual <= _STAGE_BALANCE * state.primal:
            length = int(state.n_iter - self._stage_start)
            power = (length <= _SHORT_STAGE) - (length >= _LONG_STAGE)
            self._start_stage(self._level * _LEVEL_STEP**power)
        elif self._thresholder.crowded and self._width == self._kept_width:
            self._thresholder.add_momentum(self._last_basis)
            self._width = self._thresholder.width

    def _dual_norm(self, slack: float) -> float:
        """Only a guess, since a proof takes many iterations' time: see `_prove`."""
        image = self._operator(1.0, 0) @ self._thresholder.basis
        self._guess = guess_from(math.sqrt(np.linalg.eigvalsh(image.T @ image)[-1]), slack)
        return self._guess

    def _prove(self, state: State) -> None:
        """Decide the status again, from a true bound."""
        Y = self._table._replace(values=self._dual)

        def gram() -> Array:
            cells.add_lower_gram(Y, G := np.zeros((Y.shape[1],) * 2))
            return G

        if Y.shape[1] ** 2 <= max(_FREE_GRAM, 2 * len(Y.values)):
            bound = gram_bound(gram, self._guess)
        else:
            bound = lanczos_bound(
                as_sparse(Y),
                self._thresholder.basis,
                self._guess,
                self._thresholder.rng,
                self._heed,
            )
        state.lower_bound, state.status = 0.0, splitting.RUNNING
        splitting.certify(state, bound)
        splitting.decide_status(state)
        if state.status == splitting.RUNNING:  # Y has large singular values beside the basis
            state.sensitivity = _RETRY_AFTER * state.tol / (max(state.primal, state.dual) + EPS)
            self._thresholder.extra += _MORE_SPARES
            self._width = self._thresholder.width_for(len(self._factors.values))
