"""Gradient descent, stopped where a rule says that it starts to overfit."""

from typing import Self

import numpy as np

from ..._batch import Chunk, c_ordered, frozen, repeated
from ..._inputs.containers import Array
from ..._selection.splits import hold_out, row_weights
from ...kernels.filters import stepwise, stopping
from ...kernels.least_squares.descent_lanes import (
    Stops,
    TallDesigns,
    spectra_workspace,
    stop_in_lanes,
)
from ...kernels.status import PENDING, Status
from .. import filters
from ..designs import Designs
from ..routes import Route, Routes
from . import spectra
from .products import over, times
from .spectra import SPECTRA, Spectra, Use
from .splits import Split

_NOT_HELD = np.empty((1, 0, 0)), np.empty((1, 0))
_CONJUGATE = frozen(np.array([stepwise.CONJUGATE]))
_NO_LIMIT = 2.0**62
# Nesterov's search may take its whole million steps, so few calls may count as short. Most take far
# fewer, and so a chunk still holds this many instances.
_COSTED_STEPS, _LEAST_CHUNK = 20_000, 64


class _Descent:
    """A chunk's plain descents, in units of each largest singular value: the default step is 1."""

    def __init__(self, c: Chunk, svd: Spectra) -> None:
        top, given = np.where(svd.s[:, 0] == 0, 1, svd.s[:, 0]), c.given_step_size
        self.svd, self.s, self.top = svd, svd.s / top[:, None], repeated(top, c.count)
        self.step = (
            repeated(given, c.count) * self.top * self.top if given.size else np.ones(c.count)
        )
        self.y, self.means = svd.designs.targets(c.y)
        self.coordinates = svd.coordinates(self.y)
        self.outside = svd.outside(self.y, self.coordinates)
        self.safe = stopping.Safe(np.zeros(c.count), np.full(c.count, np.inf))

    def rule(self, kind: int, allowance: Array, *held: Array) -> stopping.Rule:
        return stopping.Rule(kind, self.svd.rows, allowance, *(held or _NOT_HELD))

    def runs(self, step: Array, max_steps: float) -> stopping.Runs:
        return stopping.Runs(self.s, step, self.coordinates, self.outside, float(max_steps))

    def stop(self, c: Chunk, rule: stopping.Rule) -> None:
        """Fill in `steps` and `status`."""
        self._search(c, self.runs(self.step, c.max_steps), rule)

    def _search(self, c: Chunk, runs: stopping.Runs, rule: stopping.Rule) -> None:
        work = stopping.stopping_workspace(self.s.shape[1])
        stopping.stop_chunk(runs, rule, self.safe, c.steps, c.status, work)

    def bound_by(self, other: Self) -> None:
        self.safe = other.safe

    def resume(self, c: Chunk) -> None:
        """Go to the steps that another descent chose."""

    def filtered(self, c: Chunk) -> tuple[Array, Array, Array]:
        """The coefficients in the basis v, each filter's condition number, and its plain steps."""
        filtered, condition = np.empty((c.count, self.s.shape[1])), np.empty(c.count)
        at = self.s, self.step, c.steps, c.weak_strong, self.coordinates
        work = stopping.stopping_workspace(self.s.shape[1])
        stopping.filter_at_stop(*at, filtered, condition, c.status, work)
        return filtered, condition, c.steps


class _Stepwise(_Descent):
    """With momentum, or by conjugate gradients."""

    def __init__(self, c: Chunk, svd: Spectra) -> None:
        super().__init__(c, svd)
        self.betas = _CONJUGATE if c.conjugate else filters.betas_of(c)
        self.plain_stop, self.time = np.zeros((2, c.count))
        self.z = np.empty((c.count, self.s.shape[1]))
        self.status = np.where(repeated(self.outside < np.inf, c.count), 0, Status.NOT_FINITE)
        self.status[
            self.step > repeated(filters.stable_decay(self.betas), c.count) * (1 + 1e-15)
        ] = Status.DIVERGED

    def stop(self, c: Chunk, rule: stopping.Rule) -> None:
        if rule.kind == stopping.GCV:
            self._search(c, self.runs(np.ones(c.count), _NO_LIMIT), rule)
            self.safe = stopping.Safe(self.safe.first / self.step, self.safe.last / self.step)
            self.plain_stop = c.steps / self.step
        if rule.kind != stopping.GCV or c.rule == "gcv":
            c.status[:] = self.status
            self._walk(c, rule)

    def bound_by(self, other: Self) -> None:
        self.safe, self.plain_stop, self.status = other.safe, other.plain_stop, other.status

    def resume(self, c: Chunk) -> None:
        self._walk(c, self.rule(stopping.GIVEN, np.zeros(1)))

    def _walk(self, c: Chunk, rule: stopping.Rule) -> None:
        limits = stepwise.Limits(*self.safe, self.plain_stop, c.steps.copy())
        out, work = (
            (c.steps, self.time, self.z, c.status),
            stepwise.stepwise_workspace(self.z.shape[1]),
        )
        runs = self.runs(self.step, c.max_steps)
        stepwise.stepwise_chunk(runs, rule, limits, self.betas, out, work, c.control)

    def filtered(self, c: Chunk) -> tuple[Array, Array, Array]:
        condition = np.empty(c.count)
        stepwise.apply_filters(self.s, self.coordinates, c.weak_strong, self.z, condition)
        return self.z, condition, self.time


def _noise_allowed(c: Chunk, designs: Designs) -> Array:
    rows = max(len(designs.summaries), len(c.noise))
    return repeated(designs.summaries["weight"], rows) * repeated(c.noise, rows) ** 2


def _by_discrepancy(c: Chunk, descent: _Descent) -> None:
    descent.stop(c, descent.rule(stopping.DISCREPANCY, _noise_allowed(c, descent.svd.designs)))


def _by_gcv(c: Chunk, descent: _Descent) -> None:
    free_rows = descent.svd.free_rows(descent.y, descent.coordinates)
    descent.stop(c, descent.rule(stopping.GCV, free_rows))


def _split(c: Chunk) -> tuple[Split, Array, Array]:
    """With what each coordinate predicts for the held rows, and the Gram matrix of that."""
    weights = row_weights(c)
    held = weights * hold_out(weights, c.holdout, c.seed)
    split = Split(c, weights - held, held)
    predictions = over(split.images, split.training.s[..., None])
    return split, predictions, predictions @ predictions.mT


def _by_holdout(c: Chunk, descent: _Descent) -> None:
    _by_gcv(c, descent)
    split, predictions, curvature = c.shared(lambda: _split(c), "split")
    training = type(descent)(c, split.training)
    training.bound_by(descent)
    # A share of the data needs a step larger by as much to keep pace, as far as that is stable.
    pace = (training.top / descent.top) ** 2 / repeated(split.share, c.count)
    training.step = np.minimum(descent.step * pace, np.maximum(descent.step, 1))
    slope = times(split.held_targets(c.y, training.means), predictions.mT)
    training.stop(c, training.rule(stopping.HOLDOUT, np.zeros(1), curvature, slope))
    descent.resume(c)
    c.status[repeated(split.share == 1, c.count)] = Status.RULE_NOT_MET


RULES = {"gcv": _by_gcv, "discrepancy": _by_discrepancy, "holdout": _by_holdout}


def _spectra(c: Chunk) -> Spectra:
    if c.rule == "discrepancy":
        return SPECTRA(Designs.of(c), Use.of(c))
    return spectra.spectra_for_scoring(c, Use.of(c))


def _by_spectra(c: Chunk) -> None:
    svd = c.shared(lambda: _spectra(c))
    descent = (_Stepwise if c.has_momentum or c.conjugate else _Descent)(c, svd)
    RULES[c.rule](c, descent)
    (filtered, condition, plain_steps), top = descent.filtered(c), descent.top
    filtered /= top[:, None]
    filtered[svd.out_of_range(descent.coordinates, c.count)] = np.nan
    svd.designs.restore(c, svd.combine(filtered), descent.means)
    _describe(c, top, condition, plain_steps)


def _in_lanes(c: Chunk) -> None:
    designs = Designs.of(c)
    (y, means), summaries = designs.targets(c.y), designs.summaries
    rows = summaries["rows"].astype(float)
    if c.rule == "gcv":
        rule = stopping.Rule(stopping.GCV, rows, rows - (c.centre + c.p), *_NOT_HELD)
    else:
        rule = stopping.Rule(stopping.DISCREPANCY, rows, _noise_allowed(c, designs), *_NOT_HELD)
    problems = TallDesigns(*c_ordered(designs.matrices), y, designs.worst, c.given_step_size)
    coef = c.coef if designs.plain and c.dtype == np.float64 else np.empty(c.coef.shape)
    (top, condition), status = np.ones((2, c.count)), np.full(c.count, PENDING, np.int8)
    out = Stops(coef, top, c.steps, condition, status)
    work = spectra_workspace(c.n, c.p, 0), stopping.stopping_workspace(c.p)
    stop_in_lanes(problems, rule, float(c.max_steps), c.weak_strong, out, *work)
    left = status == PENDING
    coef[left], c.steps[left], c.status[:] = 0, 0, status
    designs.restore(c, coef, means)
    _describe(c, top, condition, c.steps)
    c.status[left] = PENDING
    c.solve_pending(_by_spectra, spectra.scratch(c))


def _fits_lanes(c: Chunk) -> bool:
    by_spectrum = c.rule == "discrepancy" or (c.rule == "gcv" and not spectra.may_be_centred(c))
    return by_spectrum and not (c.has_momentum or c.conjugate) and spectra.has_own_lanes(c)


def _describe(c: Chunk, top: Array, condition: Array, plain_steps: Array) -> None:
    given, unit, failed = c.given_step_size, 1 / top / top, 0 * c.intercept
    c.step_size[:] = repeated(given, c.count) if given.size else unit
    np.multiply(repeated(filters.stable_decay(filters.betas_of(c)), c.count), unit, c.stable_step)
    np.divide(failed + 1, c.step_size * plain_steps, c.l2_equivalent)
    np.add(condition, failed, c.condition)
    if c.conjugate:
        c.step_size *= np.where(c.steps > 0, plain_steps / c.steps, 1)
        c.stable_step.fill(np.inf)


ROUTES = Routes(lanes=Route(_in_lanes, able=_fits_lanes), spectra=Route(_by_spectra))


@np.errstate(all="ignore")
def solve(c: Chunk) -> None:
    ROUTES(c)


def scratch(c: Chunk) -> float:
    if _fits_lanes(c) and c.plain:
        return 64 + 8 * (c.n + c.p) * (c.dtype != np.float64)
    return spectra.scratch(c)


def cost(c: Chunk) -> float:
    r = min(c.n, c.p)
    search = (200 + 30 * r) * (10 if c.has_momentum else 1)
    if _fits_lanes(c):
        return spectra.lanes_cost(c) + search
    if c.nesterov or c.conjugate:  # every step is taken, and the call must stay interruptible
        steps = min(c.max_steps, r if c.conjugate else _COSTED_STEPS)
        search += steps * (r + 0.1 * r * r * (c.rule == "holdout" or c.conjugate))
    return (spectra.cost(c) + search) * (2 if c.rule == "holdout" else 1)


def least_chunk(c: Chunk) -> int:
    return max(spectra.least_chunk(c), _LEAST_CHUNK if c.nesterov else 1)
