"""Gradient descent, stopped where a rule says that it starts to overfit."""

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.containers import Array
from ..._selection.splits import hold_out, row_weights
from ...kernels.filters import stopping
from ...kernels.status import Status
from ..designs import Designs
from . import spectra
from .products import multiplied, over, times
from .spectra import SPECTRA, Spectra, Use

_NOT_HELD = np.empty((1, 0, 0)), np.empty((1, 0))


class _Split:
    """The training rows' spectra, and what each coordinate predicts for the held-out rows."""

    def __init__(self, c: Chunk) -> None:
        weights = row_weights(c)
        held = hold_out(weights, c.holdout, c.seed)
        kept = frozen(np.where(held, 0, weights))
        designs = Designs(c.X, kept, c.centre, c.standardize, c.precision)
        self.training = fit = SPECTRA(designs, Use.of(c, factors=True))
        count = len(fit.s)
        self.roots = repeated(np.sqrt(weights * held), count)
        self.share = repeated(1 - (weights * held).sum(axis=1) / weights.sum(axis=1), count)
        means, factors = designs.columns()
        X = self.held_rows((repeated(c.X, count) - means[:, None]).mT) * factors[..., None]
        self.predictions = over(multiplied(fit.v) @ X, fit.s[..., None])
        self.curvature = self.predictions @ self.predictions.mT

    def held_rows(self, values: Array) -> Array:
        """(m, ..., n), weighted; other rows become 0 even if they hold NaN."""
        return np.where(self.roots[:, None] > 0, values * self.roots[:, None], 0)

    def slope(self, c: Chunk, means: Array) -> Array:
        centred = repeated(c.y, len(means)) - means[:, None]
        y = self.held_rows(centred.reshape(len(self.roots), -1, c.n))
        return times(y.reshape(-1, c.n), self.predictions.mT)


class _Descent:
    """A chunk's descents, in units of each largest singular value, where the default step is 1."""

    def __init__(self, c: Chunk, svd: Spectra) -> None:
        top, given = np.where(svd.s[:, 0] == 0, 1, svd.s[:, 0]), c.given_step_size
        self.svd, self.s, self.top = svd, svd.s / top[:, None], repeated(top, c.count)
        self.step = (
            repeated(given, c.count) * self.top * self.top if given.size else np.ones(c.count)
        )
        self.y, self.means = svd.designs.targets(c.y)
        self.coordinates = svd.coordinates(self.y)
        self.work = stopping.stopping_workspace(self.s.shape[1])

    def stop(self, c: Chunk, kind: int, allowance: Array, safe: Array, *held: Array) -> None:
        """Fill in `steps` and `status`."""
        outside = self.svd.outside(self.y, self.coordinates)
        runs = stopping.Runs(self.s, self.step, self.coordinates, outside, float(c.max_steps))
        rule = stopping.Rule(kind, self.svd.rows, allowance, *(held or _NOT_HELD))
        stopping.stop_chunk(runs, rule, safe, c.steps, c.status, self.work)

    def report(self, c: Chunk) -> None:
        """Fill in the other outputs."""
        filtered, condition, top = np.empty((c.count, self.s.shape[1])), np.empty(c.count), self.top
        at = self.s, self.step, c.steps, c.weak_strong, self.coordinates
        stopping.filter_at_stop(*at, filtered, condition, c.status, self.work)
        filtered /= top[:, None]
        filtered[self.svd.out_of_range(self.coordinates, c.count)] = np.nan
        self.svd.designs.restore(c, self.svd.combine(filtered), self.means)
        given = c.given_step_size
        c.step_size[:] = repeated(given, c.count) if given.size else 1 / top / top
        c.stable_step[:] = 2 / top / top
        c.l2_equivalent[:] = 1 / (c.step_size * c.steps) + 0 * c.intercept
        c.condition[:] = condition + 0 * c.intercept


def _by_discrepancy(c: Chunk, descent: _Descent, safe: Array) -> None:
    weight = repeated(descent.svd.designs.summaries["weight"], c.count)
    descent.stop(c, stopping.DISCREPANCY, weight * repeated(c.noise, c.count) ** 2, safe)


def _by_gcv(c: Chunk, descent: _Descent, safe: Array) -> None:
    descent.stop(c, stopping.GCV, descent.svd.free_rows(descent.y, descent.coordinates), safe)


def _by_holdout(c: Chunk, descent: _Descent, safe: Array) -> None:
    _by_gcv(c, descent, safe)
    split = c.shared(lambda: _Split(c), "split")
    training = _Descent(c, split.training)
    # A share of the data needs a step larger by as much to keep pace, as far as that is stable.
    pace = (training.top / descent.top) ** 2 / repeated(split.share, c.count)
    training.step = np.minimum(descent.step * pace, np.maximum(descent.step, 1))
    held = split.curvature, split.slope(c, training.means)
    training.stop(c, stopping.HOLDOUT, np.zeros(1), safe, *held)
    c.status[repeated(split.share == 1, c.count)] = Status.RULE_NOT_MET


RULES = {"gcv": _by_gcv, "discrepancy": _by_discrepancy, "holdout": _by_holdout}


def _spectra(c: Chunk) -> Spectra:
    if c.rule == "discrepancy":
        return SPECTRA(Designs.of(c), Use.of(c))
    return spectra.spectra_for_scoring(c, Use.of(c))


@np.errstate(all="ignore")
def solve(c: Chunk) -> None:
    descent = _Descent(c, c.shared(lambda: _spectra(c)))
    RULES[c.rule](c, descent, np.full((c.count, 2), (0, np.inf)))
    descent.report(c)


def cost(c: Chunk) -> float:
    return (spectra.cost(c) + 200 + 30 * min(c.n, c.p)) * (2 if c.rule == "holdout" else 1)
