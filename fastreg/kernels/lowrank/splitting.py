"""The alternating direction method (ADMM) behind completion, robust PCA and TILT.

All three minimise ‖L‖_* + Σ h(M − L) over the observed cells. The conjugate of h is ½·penalty·y²
on |y| ≤ bound. That is Huber's loss: an L1 norm at penalty 0, a square without a bound, and with
neither a constraint. So the dual problem is to maximise ⟨Y, M⟩ − ½·penalty·‖Y‖² with ‖Y‖₂ ≤ 1 and
|Y| ≤ bound.

An iteration thresholds the singular values of a matrix `target` = X + Y/μ to get L, and then moves
X, the copy of L that h sees, and Y, cell by cell. This file holds everything but the thresholding
and the storage, which depend on the problem's size. Boyd et al. (2011) describe the method.
"""

import math
from typing import Any

import numpy as np

from ..compiler.jit import Array, formula, helper, kernel
from ..linalg.arrays import EPS
from ..prox import shrink
from ..simd import LANES, load_first, maximum, minimum, store_first, total, where, zeros
from ..simd.workspace import stack
from ..status import Status

State = Any  # a record of dtype STATE
RUNNING = -1

_REALS = (
    "bound penalty relief data_eps",  # the problem
    "tol settled eps most_relaxation",  # when to stop
    "mu relaxation allowed",  # this iteration's step, and the error allowed in thresholding
    "stride direction record",  # μ's last move, and the least residual so far
    "nuclear frobenius spread",  # of L; the last is its typical singular value over the threshold
    "moved mismatch",  # the squared changes of Y and of μX
    "dual_squares overlap misfit",  # ‖Y‖², ⟨Y, M⟩ and ‖M − L‖₁
    "misfit_squares outliers",  # ‖·‖² of M − L within the `_cut`, and ‖·‖₁ of what is beyond
    "primal dual",  # the residuals: the changes of Y and of μX, over ‖Y‖
    "objective lower_bound gap sensitivity",  # the last is ‖Y‖₂ − 1 over the larger residual
)
_COUNTS = (
    "side cells max_iter",
    "n_iter rank status",
    "checked",  # the iteration of the last certificate
    "finishing stalled wait",  # iterations since settling, since progress, and until μ may move
)
_FIELDS = [(name, "f8") for name in " ".join(_REALS).split()]
STATE = np.dtype((np.record, _FIELDS + [(name, "i8") for name in " ".join(_COUNTS).split()]))

#: Without a `tol`, μ adapts until the dual residual is down to `settled`. Growing μ any earlier, as
#: the inexact augmented Lagrangian does, freezes L short of the optimum. Then μ rises quickly until
#: ‖X − L‖ is down to FEASIBLE·‖L‖.
WELL_SETTLED, ROUGHLY_SETTLED, FEASIBLE = 1e-3, 1e-2, 1e-6
#: Offsets count towards ‖L‖ there for at most this many times what stands on them.
MOST_OFFSET = 100.0
#: Before μ rises, ‖X − L‖ must also be down to this share of any noise, or L would take some in.
NOISE_RESOLVED = 0.01

# The rest were tuned for the fewest iterations over random problems and real clips.
# `settled` is SETTLED_SCALE·cells^SETTLED_POWER: in a small matrix, a few cells can move L far.
SETTLED_SCALE, SETTLED_POWER = 1.4e-4, 0.28
# Over-relaxation; and the first cut between L and S, as a multiple of the mean cell.
RELAXATION, FIRST_CUT = 1.5, 1.5
# Thresholding may err by this share of the threshold at first, and then of the last step.
FIRST_ERROR, LATER_ERROR = 1e-4, 1e-2
# μ moves by a stride, which takes this power at each reversal so that μ comes to rest.
FIRST_STRIDE, STRIDE_DECAY = 2.0, 0.7
# It rises or falls when the weighted primal residual is over or under these shares of the dual.
PRIMAL_WEIGHT, RISE_ABOVE, FALL_BELOW = 4.5, 2.0, 0.3
# It also rises after PATIENCE iterations without PROGRESS, if the primal is DRIFT times the dual.
PATIENCE, PROGRESS, DRIFT = 4, 0.9, 3.0
# Once settled, μ's factor climbs from 1 + FINISH_HASTE·settled, by steps, to a limit.
FINISH_HASTE, FINISH_STEP, FINISH_LIMIT = 70.0, 0.4, 4.0
# ‖Y‖₂ − 1 is guessed as a share of the residual: at first this, then as last seen, with a margin.
FIRST_SENSITIVITY, SENSITIVITY_MARGIN = 0.25, 1.3
# Whatever the guess, ‖Y‖₂ is found again once the iterations have grown by this factor and count.
RECHECK_FACTOR, RECHECK_AFTER = 1.5, 50
# To count as settled, the primal residual is under MOST_PRIMAL, and ‖Y‖₂ − 1 under EXCESS·settled.
MOST_PRIMAL, EXCESS = 0.2, 10.0
# For a matrix of unit scale, any penalty above this times its cells gives 0.
AMPLE_PENALTY = 1e9
# In roundings: the least gap that can be proved, and the least residual that can be reached.
GAP_ROUNDINGS, RESIDUAL_ROUNDINGS = 64, 8


def new_state(shape: tuple[int, ...], tol: float, max_iter: int) -> State:
    """For exact completion in float64: set the fields that differ, then call `start`.

    A `tol` of 0 stops on the residuals.
    """
    state, cells = np.zeros(1, STATE)[0], math.prod(shape)
    state.side, state.cells, state.tol, state.max_iter = min(shape), cells, tol, max_iter
    state.bound, state.relief, state.eps, state.most_relaxation = math.inf, 1.0, EPS, RELAXATION
    state.settled = min(max(SETTLED_SCALE * cells**SETTLED_POWER, WELL_SETTLED), ROUGHLY_SETTLED)
    return state


@formula
def set_penalty(state: State, penalty: float) -> None:
    state.penalty = min(penalty, AMPLE_PENALTY * state.cells)


@helper
def _cut(state: State) -> float:
    """The misfit from which a cell is an outlier."""
    return state.bound * state.penalty if state.bound < math.inf else math.inf


@helper
def _relative(state: State, share: float) -> float:
    """A tolerance as a share of ‖L‖: lower where L is mostly offsets, and above rounding."""
    return max(share * min(MOST_OFFSET * state.relief, 1.0), RESIDUAL_ROUNDINGS * state.eps, 1e-13)


@helper
def _resolution(state: State) -> float:
    """The share of ‖L‖ below which a singular value or an outlier is not counted."""
    return max(_relative(state, FEASIBLE), state.data_eps)


@kernel
def resume(state: State) -> None:
    """Begin a solve from the current iterates."""
    state.stride, state.direction, state.relaxation = FIRST_STRIDE, 0.0, 1.0
    state.allowed = FIRST_ERROR / state.mu
    state.record, state.lower_bound, state.sensitivity = math.inf, 0.0, FIRST_SENSITIVITY
    state.n_iter = state.checked = state.finishing = state.stalled = state.wait = 0
    state.status = RUNNING


@kernel
def start(state: State, data: Array, dual: Array, target: Array) -> None:
    """Begin from X = 0, with a threshold so high that the rank climbs from below."""
    absolute = squares = 0.0
    count = 0
    for i in range(len(data)):
        if abs(data[i]) > 0:
            absolute, squares, count = absolute + abs(data[i]), squares + data[i] ** 2, count + 1
    if count == 0:
        state.mu = 1.0
    elif state.bound < math.inf:
        state.mu = min(state.bound, 1.0) * count / (FIRST_CUT * absolute)
    else:
        state.mu = 1 / math.sqrt(squares)
    for i in range(len(data)):
        y = state.mu * data[i] if data[i] == data[i] else 0.0
        dual[i] = min(max(y, -state.bound), state.bound)
        target[i] = dual[i] / state.mu
    state.rank = 0
    resume(state)


@kernel
def note_spectrum(state: State, values: Array) -> None:
    """Open an iteration with the singular values of `target` that exceed the threshold 1/μ."""
    threshold = 1 / state.mu
    nuclear = squares = logs = 0.0
    resolved = 0
    for sigma in values:
        kept = shrink(sigma, -threshold, threshold)
        nuclear, squares = nuclear + kept, squares + kept * kept
        logs += math.log(min(sigma, max(_relative(state, 1.0) * values[0], threshold)))
        resolved += kept > _resolution(state) * (values[0] - threshold)
    state.wait = max(state.wait - 1, resolved > state.rank)
    state.nuclear, state.frobenius, state.rank = nuclear, math.sqrt(squares), resolved
    state.spread = state.mu * math.exp(logs / len(values)) if len(values) else 1.0
    state.moved = state.mismatch = state.dual_squares = 0.0
    state.overlap = state.misfit = state.misfit_squares = state.outliers = 0.0


@kernel
def update_cells(state: State, data: Array, low: Array, dual: Array, target: Array) -> None:
    """Move X and Y for a run of cells, and add to the sums that judge them. NaN data is missing."""
    mu, tau, bound, relaxation = state.mu, 1 / state.mu, state.bound, state.relaxation
    damping, cut = 1 / (1 + mu * state.penalty), _cut(state)
    zero = zeros(stack(1, np.float64))  # the arithmetic is float64, whatever the storage
    moved = mismatch = squares = overlap = misfit = misfit_squares = outliers = zero
    for i in range(0, len(data), LANES):
        count = len(data) - i
        m, z = load_first(zero, data, i, count), load_first(zero, low, i, count)
        y, a = load_first(zero, dual, i, count), load_first(zero, target, i, count)
        x = a - tau * y
        relaxed = x + relaxation * (z - x)
        pull = where(m == m, damping * (mu * (m - relaxed) + y), zero)
        # What the soft threshold would leave of the pull is the sparse part; Y takes the rest.
        new_y = minimum(maximum(pull, -bound), bound)
        store_first(new_y, dual, i, count)
        store_first(relaxed + tau * (2 * new_y - y), target, i, count)
        shift, residual = mu * (relaxed - x) + (new_y - y), where(m == m, abs(m - z), zero)
        within = minimum(residual, cut)
        moved += (new_y - y) * (new_y - y)
        mismatch += shift * shift
        squares += new_y * new_y
        overlap += where(m == m, new_y * m, zero)
        misfit += residual
        misfit_squares += within * within
        outliers += residual - within
    state.moved += total(moved)
    state.mismatch += total(mismatch)
    state.dual_squares += total(squares)
    state.overlap += total(overlap)
    state.misfit += total(misfit)
    state.misfit_squares += total(misfit_squares)
    state.outliers += total(outliers)


@helper
def _dual_objective(state: State, dual_norm: float) -> float:
    scale = 1 / max(dual_norm, 1.0)
    return scale * (state.overlap - 0.5 * state.penalty * scale * state.dual_squares)


@helper
def _larger_residual(state: State) -> float:
    return max(state.primal, state.dual)


@helper
def _goal(state: State) -> float:
    return max(state.tol, GAP_ROUNDINGS * state.eps)


@helper
def _at_rounding_level(state: State) -> bool:
    step = math.sqrt(max(state.moved, state.mismatch))
    return step <= 2 * state.eps * (state.mu * state.frobenius + math.sqrt(state.dual_squares))


@helper
def _is_within(state: State, share: float) -> bool:
    """Whether ‖X − L‖ is at most this share of ‖L‖ and the noise, which is penalty·Y."""
    size = math.sqrt(state.dual_squares)
    distance, noise = state.primal * size / state.mu, state.penalty * size
    resolved = max(NOISE_RESOLVED * noise, _relative(state, FEASIBLE) * state.frobenius)
    close = distance <= _relative(state, share) * state.frobenius + share * noise
    return close and (noise == 0 or distance <= resolved)


@helper
def _gap_may_decide(state: State) -> bool:
    """Outliers and offsets swell the objective, so that a small gap alone says little about L."""
    close = _is_within(state, max(state.tol, FEASIBLE))
    return state.bound == math.inf or close or _at_rounding_level(state)


@kernel
def wants_certificate(state: State) -> bool:
    """Close an iteration; returns whether ‖Y‖₂, which is costly, may now allow a stop."""
    state.n_iter += 1
    size = math.sqrt(state.dual_squares) + 1e-300
    state.primal = math.sqrt(state.moved) / (state.relaxation * size)
    state.dual = math.sqrt(state.mismatch) / (state.relaxation * size)
    loss = state.bound * state.outliers if state.bound < math.inf else 0.0
    if state.penalty > 0:
        loss += 0.5 * state.misfit_squares / state.penalty
    elif state.bound == math.inf:  # the most that matching the cells can add to the nuclear norm
        loss = min(math.sqrt(state.side * state.misfit_squares), state.misfit)
    state.objective = state.nuclear + loss

    if state.finishing:
        return False
    if state.n_iter >= state.max_iter or _at_rounding_level(state):
        return True
    if state.tol == 0:
        balanced = state.primal < min(MOST_PRIMAL, 0.5 * state.settled * state.spread)
        close = _is_within(state, state.settled)
        return (
            balanced
            and close
            and state.sensitivity * state.dual < FIRST_SENSITIVITY * state.settled
        )
    # ‖Y‖₂ − 1 keeps roughly in step with the dual residual, but now and then it is worth a look.
    overdue = state.n_iter > RECHECK_FACTOR * state.checked + RECHECK_AFTER
    excess = 0.0 if overdue else state.sensitivity * _larger_residual(state)
    hope = max(state.lower_bound, _dual_objective(state, 1 + excess))
    return state.objective - hope <= _goal(state) * state.objective and _gap_may_decide(state)


@kernel
def certify(state: State, dual_norm: float) -> None:
    """Take an upper bound on ‖Y‖₂. A singular value that thresholding missed would show in it."""
    state.lower_bound = max(state.lower_bound, _dual_objective(state, dual_norm))
    if state.tol == 0 and dual_norm < 1 + EXCESS * state.settled:
        state.finishing = 1
    elif state.tol == 0:
        state.sensitivity *= 2
    else:
        state.sensitivity = (
            SENSITIVITY_MARGIN * max(dual_norm - 1, 0.0) / (_larger_residual(state) + 1e-300)
        )
        state.checked = state.n_iter


@kernel
def decide_status(state: State) -> None:
    state.gap = max(state.objective - state.lower_bound, 0.0) / max(state.objective, 1e-300)
    gap = state.gap if _gap_may_decide(state) else math.inf
    if math.isnan(state.objective):
        state.status = Status.NOT_FINITE.value
    elif gap <= state.tol or (state.finishing and _is_within(state, FEASIBLE)):
        state.status = Status.CONVERGED.value
    elif state.tol > 0 and (gap <= _goal(state) or _at_rounding_level(state)):
        state.status = Status.PRECISION_LIMIT.value
    elif state.n_iter >= state.max_iter:
        state.status = Status.MAX_ITER.value


@kernel
def advance(state: State) -> float:
    """Decide the status and the next μ; `target` must then gain the returned multiple of Y."""
    size, tau = math.sqrt(state.dual_squares), 1 / state.mu
    decide_status(state)
    if state.status == RUNNING:
        state.mu *= _growth(state)
        state.relaxation = 1.0 if state.finishing or state.n_iter < 2 else state.most_relaxation
        step = min(_larger_residual(state), 0.1)
        state.allowed = LATER_ERROR * step * size / state.mu + 1e-300
    return 1 / state.mu - tau


@helper
def _growth(state: State) -> float:
    """The factor for μ, chosen to keep the two residuals in balance."""
    if state.finishing:
        # Gently at first, which lets an exact recovery complete.
        factor = 1 + FINISH_HASTE * state.settled + FINISH_STEP * state.finishing
        state.finishing += 1
        return min(factor, FINISH_LIMIT)
    # The primal residual counts relative to a typical singular value of L, not to the largest.
    primal, dual = PRIMAL_WEIGHT * state.primal / state.spread, state.dual
    state.stalled += 1
    if max(primal, dual) < PROGRESS * state.record:
        state.record, state.stalled = max(primal, dual), 0
    # Y drifts at a steady rate while a small singular value waits beneath the threshold.
    drifting = state.stalled > PATIENCE and state.primal > DRIFT * dual
    rising = primal > RISE_ABOVE * dual or drifting
    direction = 1.0 if rising else -1.0 if primal < FALL_BELOW * dual else 0.0
    if direction == 0 or state.n_iter < 2 or (state.wait and state.bound == math.inf):
        return 1.0
    # Y carries μ times the rounding error of L, which must stay under the accuracy sought.
    noise = max(state.eps, 5e-15) * state.mu * state.frobenius
    if direction > 0 and noise > (0.5 * _goal(state) if state.tol else 3 * state.settled):
        return 1.0
    if direction == -state.direction:
        state.stride **= STRIDE_DECAY
    state.direction, state.wait = direction, 2 if state.rank else 0
    return state.stride**direction


@kernel
def add_multiple(target: Array, multiple: float, dual: Array) -> None:
    if multiple:
        for i in range(len(target)):
            target[i] += multiple * dual[i]


@kernel
def extract_sparse(state: State, data: Array, low: Array, dual: Array, out: Array) -> None:
    """M − L beyond the cut, where Y is at its bound and that is resolved; exactly 0 elsewhere."""
    saturated, cut = state.bound * (1 - 2 * state.eps), _cut(state)
    resolution = _resolution(state) * state.frobenius / math.sqrt(state.cells)
    for i in range(len(data)):
        residual = shrink(data[i] - low[i], -cut, cut)
        out[i] = residual if abs(dual[i]) >= saturated and abs(residual) > resolution else 0.0
