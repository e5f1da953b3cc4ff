"""Gradient descent, stopped where a rule says that it starts to overfit."""

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.containers import Array
from ..._selection.splits import hold_out, row_weights
from ...kernels.filters import stopping
from ...kernels.status import Status
from ..designs import Designs
from . import spectra
from .products import over, times
from .spectra import SPECTRA, Spectra, Use
from .splits import Split

_NOT_HELD = np.empty((1, 0, 0)), np.empty((1, 0))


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


def _split(c: Chunk) -> tuple[Split, Array, Array]:
    """With what each coordinate predicts for the held rows, and the Gram matrix of that."""
    weights = row_weights(c)
    held = weights * hold_out(weights, c.holdout, c.seed)
    split = Split(c, weights - held, held)
    predictions = over(split.images, split.training.s[..., None])
    return split, predictions, predictions @ predictions.mT


def _by_holdout(c: Chunk, descent: _Descent, safe: Array) -> None:
    _by_gcv(c, descent, safe)
    split, predictions, curvature = c.shared(lambda: _split(c), "split")
    training = _Descent(c, split.training)
    # A share of the data needs a step larger by as much to keep pace, as far as that is stable.
    pace = (training.top / descent.top) ** 2 / repeated(split.share, c.count)
    training.step = np.minimum(descent.step * pace, np.maximum(descent.step, 1))
    slope = times(split.held_targets(c.y, training.means), predictions.mT)
    training.stop(c, stopping.HOLDOUT, np.zeros(1), safe, curvature, slope)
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
