"""Gradient descent, stopped where a rule says that it starts to overfit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, repeated, run
from ..._batch.regression import REGRESSION_INPUTS
from ..._inputs.checks import (
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    Array,
    choice,
    flag,
    masks_as_weights,
    whole_number,
)
from ..._results.base import Fit, Iterates
from ..._selection.splits import hold_out
from ...kernels.filters import stopping
from ...kernels.simd import LANES
from ...kernels.status import Status
from ..designs import Designs, precision_of, times
from .gram_svd import over
from .lane_spectra import spectra_of
from .spectrum import OUT_OF_RANGE, Spectra, least_chunk, spectral_cost

_NOT_HELD = np.empty((1, 0, 0)), np.empty((1, 0))
_MAX_STEPS, _HOLDOUT = 2**62, 0.2


@dataclass(frozen=True, eq=False)
class EarlyStopFit(Fit):
    """The iterate after `steps` steps of size `step_size`.

    `l2_equivalent` is 1 / (step_size·steps), the ridge penalty that acts alike. `condition` is that
    of the filter there, over the singular values above 0. Steps above `stable_step` diverge.
    """

    steps: Array
    step_size: Array
    stable_step: Array
    l2_equivalent: Array
    condition: Array

    advice = {
        **Iterates.advice,
        **OUT_OF_RANGE,
        Status.RULE_NOT_MET: "the fit is the last iterate. Either the steps ran out (raise "
        "max_steps, an estimator's max_iter, or standardize), or no step can meet the rule: "
        "noise is below the least-squares residual, or the rows are too few",
    }


def _in_own_units(spectra: Spectra) -> tuple[Array, Array]:
    """s over its largest value, and that value. In those units the default step is 1."""
    top = np.where(spectra.s[:, 0] == 0, 1, spectra.s[:, 0])
    return spectra.s / top[:, None], top


class _Split:
    """The training rows' spectra, and what each coordinate predicts for the held-out rows."""

    def __init__(self, c: Chunk) -> None:
        weights = c.weights if c.weights.size else np.ones((1, c.n))
        held = hold_out(weights, c.holdout, c.seed)
        kept = frozen(np.where(held, 0, weights))
        self.training = fit = Spectra(Designs(c.X, kept, c.centre, c.standardize, c.precision), c.n)
        count = len(fit.s)
        self.roots = repeated(np.sqrt(weights * held), count)
        self.share = repeated(1 - (weights * held).sum(axis=1) / weights.sum(axis=1), count)
        means, factors = fit.designs.columns()
        X = self.held_rows((repeated(c.X, count) - means[:, None]).mT) * factors[..., None]
        self.predictions = over(fit.v @ X, fit.s[..., None])
        self.curvature = self.predictions @ self.predictions.mT

    def held_rows(self, values: Array) -> Array:
        """(m, ..., n), weighted; other rows become 0 even if they hold NaN."""
        return np.where(self.roots[:, None] > 0, values * self.roots[:, None], 0)

    def slope(self, c: Chunk, means: Array) -> Array:
        centred = repeated(c.y, len(means)) - means[:, None]
        y = self.held_rows(centred.reshape(len(self.roots), -1, c.n))
        return times(y.reshape(-1, c.n), self.predictions.mT)


class _Fits:
    """The targets of a chunk in the basis of their designs, and their step in its own units."""

    def __init__(self, c: Chunk, spectra: Spectra, step_size: Array) -> None:
        self.spectra, (self.relative, top) = spectra, _in_own_units(spectra)
        self.top = repeated(top, c.count)
        self.step = (
            repeated(step_size, c.count) * self.top * self.top
            if step_size.size
            else np.ones(c.count)
        )
        self.y, self.means = spectra.designs.targets(c.y)
        self.coordinates = spectra.coordinates(self.y)

    def stop(self, c: Chunk, kind: int, allowance: Array, safe: Array, *held: Array) -> None:
        """Fill in `steps` and `status`."""
        outside, s = self.spectra.outside(self.y, self.coordinates), self.relative
        runs = stopping.Runs(s, self.step, self.coordinates, outside, float(c.max_steps))
        rule = stopping.Rule(kind, self.spectra.rows, allowance, *(held or _NOT_HELD))
        work = stopping.stopping_workspace(s.shape[1])
        stopping.stop_chunk(runs, rule, safe, c.steps, c.status, work)


def _stop_by_discrepancy(c: Chunk, fits: _Fits, safe: Array) -> None:
    weight = repeated(fits.spectra.designs.summaries["weight"], c.count)
    fits.stop(c, stopping.DISCREPANCY, weight * repeated(c.noise, c.count) ** 2, safe)


def _stop_by_gcv(c: Chunk, fits: _Fits, safe: Array) -> None:
    fits.stop(c, stopping.GCV, fits.spectra.free_rows(fits.y, fits.coordinates), safe)


def _stop_by_holdout(c: Chunk, fits: _Fits, safe: Array) -> None:
    _stop_by_gcv(c, fits, safe)
    split = c.shared(lambda: _Split(c), "split")
    training = _Fits(c, split.training, c.given_step_size)
    # A share of the data needs a step larger by as much to keep pace, as far as that is stable.
    pace = (training.top / fits.top) ** 2 / repeated(split.share, c.count)
    training.step = np.minimum(fits.step * pace, np.maximum(fits.step, 1))
    held = split.curvature, split.slope(c, training.means)
    training.stop(c, stopping.HOLDOUT, np.zeros(1), safe, *held)
    c.status[repeated(split.share == 1, c.count)] = Status.RULE_NOT_MET


_RULES = {"gcv": _stop_by_gcv, "discrepancy": _stop_by_discrepancy, "holdout": _stop_by_holdout}


def _spectra(c: Chunk) -> Spectra:
    spectra = spectra_of(c, Designs.of(c))
    return spectra if c.rule == "discrepancy" else spectra.counting_means(c)


@np.errstate(all="ignore")
def _solve(c: Chunk) -> None:
    spectra = c.shared(lambda: _spectra(c))
    fits, given = _Fits(c, spectra, c.given_step_size), c.given_step_size.size
    _RULES[c.rule](c, fits, np.full((c.count, 2), (0, np.inf)))
    relative, top, step, coordinates, means = (
        fits.relative,
        fits.top,
        fits.step,
        fits.coordinates,
        fits.means,
    )

    filtered, conditions = np.empty((c.count, spectra.s.shape[1])), np.empty(c.count)
    out, work = (filtered, conditions, c.status), stopping.stopping_workspace(relative.shape[1])
    stopping.filter_at_stop(relative, step, c.steps, c.weak_strong, coordinates, *out, work)
    filtered /= top[:, None]
    filtered[spectra.out_of_range(coordinates, c.count)] = np.nan
    spectra.designs.restore(c, spectra.combine(filtered), means)
    c.step_size[:] = repeated(c.given_step_size, c.count) if given else 1 / top / top
    c.stable_step[:] = 2 / top / top
    c.l2_equivalent[:] = 1 / (c.step_size * c.steps) + 0 * c.intercept
    c.condition[:] = conditions + 0 * c.intercept


_EARLY_STOP = Job(
    inputs={
        **REGRESSION_INPUTS,
        "noise": Spec("", float, NON_NEGATIVE, optional=True),
        "step_size": Spec("", float, POSITIVE, optional=True),
    },
    outputs={
        "coef": Spec("p"),
        "intercept": Spec(),
        "steps": Spec("", np.int64),
        "step_size": Spec("", float),
        "stable_step": Spec("", float),
        "l2_equivalent": Spec("", float),
        "condition": Spec(),
    },
    result=EarlyStopFit,
    solve=_solve,
    cost=lambda c: spectral_cost(c, 200 + 30 * min(c.n, c.p)) * (1 + (c.rule == "holdout")),
    design=("X", "weights"),
    grain=LANES,
    least_chunk=least_chunk,
)


def early_stop(
    X: ArrayLike,
    y: ArrayLike,
    *,
    rule: Literal["gcv", "discrepancy", "holdout"] = "gcv",
    noise: ArrayLike | None = None,
    step_size: ArrayLike | None = None,
    max_steps: int = _MAX_STEPS,
    holdout: float | None = None,
    seed: int | None = None,
    kind: Literal["max_min", "weak_strong"] = "max_min",
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> EarlyStopFit:
    """Gradient descent on ½‖y − Xw‖² from w = 0, stopped at the step k that `rule` picks.

    - "gcv" minimises ‖y − Xw_k‖² / (n − df)², where df is the trace of the map from y to the fit,
      while n − df ≥ 1 (Golub, Heath and Wahba, 1979).
    - "discrepancy" takes the first k with ‖y − Xw_k‖² ≤ n·noise² (Morozov, 1966); with weights,
      n is their sum. `noise` (...) is the standard deviation of y's errors.
    - "holdout" minimises the error on a share `holdout` = 0.2 of the rows, drawn from `seed` = 0,
      of descent on the others; the fit then uses all rows.

    "gcv" and "holdout" stop from the first step whose GCV is as good as the best but for chance.
    They go over 16 times as far only if √GCV·‖w‖² hardly grows.

    X is (..., n, p); y and `weights` are (..., n). The default step size is 1 / ‖X‖₂². `kind` is as
    in `gd_condition`. A rule not met by `max_steps` gives the last iterate and RULE_NOT_MET.
    """
    choice("rule", rule, _RULES)
    if rule == "discrepancy" and noise is None:
        raise ValueError("rule='discrepancy' needs noise, the standard deviation of y's errors")
    uses = (
        ("noise", noise, "discrepancy"),
        ("holdout", holdout, "holdout"),
        ("seed", seed, "holdout"),
    )
    for name, value, user in uses:
        if value is not None and rule != user:
            raise ValueError(f"{name} is used only by rule={user!r}, but rule is {rule!r}")
    X, y, weights = masks_as_weights(X, y, weights)
    return run(
        _EARLY_STOP,
        {"X": X, "y": y, "weights": weights, "noise": noise, "step_size": step_size},
        threads,
        progress,
        rule=rule,
        max_steps=whole_number("max_steps", max_steps, 0),
        holdout=_HOLDOUT if holdout is None else FRACTION.scalar("holdout", holdout),
        seed=0 if seed is None else whole_number("seed", seed, 0),
        weak_strong=choice("kind", kind, ("max_min", "weak_strong")) == "weak_strong",
        centre=flag("intercept", intercept),
        standardize=flag("standardize", standardize),
        precision=precision_of(X),
    )
