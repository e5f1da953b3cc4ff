"""The results of `glm`, and of fits with standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from .._inputs.containers import Array
from ..kernels.status import Status
from .base import Fit
from .least_squares import OlsFit


@dataclass(frozen=True, eq=False)
class GlmFit(Fit):
    """`deviance` is twice the weighted loss, with each row's counted from its own minimum."""

    deviance: Array
    n_iter: Array

    advice = {
        **Fit.advice,
        Status.MAX_ITER: "the steps did not settle; check that the loss is convex, or pass l2 > 0",
        Status.PRECISION_LIMIT: "rounding prevents a proof; use float64, centre the columns, "
        "or pass l2 > 0",
        Status.NO_SOLUTION: "no finite coefficients fit best, since some columns separate the "
        "classes or the zero counts. Pass l2 > 0 (in an estimator, a finite C or alpha > 0), "
        "or leave those columns out; with an intercept, y must also not be all 0 or all 1",
    }


@dataclass(frozen=True, eq=False)
class _Errors(Fit):
    effect: Array
    stderr: Array
    statistic: Array
    intercept_stderr: Array
    dof: Array
    test_dof: Array
    deviance: Array
    r2: Array

    derived = {"p_value": "statistic"}

    @cached_property
    def p_value(self) -> Array:
        """Two-sided, for each `statistic`. It costs more than the fit, so it waits until read."""
        from scipy.special import stdtr

        chance = 2 * stdtr(self.test_dof[..., None], -abs(self.statistic))
        return chance.astype(self.statistic.dtype)


@dataclass(frozen=True, eq=False)
class OlsErrors(_Errors, OlsFit):
    """`stderr`, `statistic` and `p_value` describe `effect`: contrasts·coef, or else `coef`.

    `dof` is the rows with weight less the unknowns that they determine. The statistic is compared
    with Student's t on `test_dof` degrees of freedom, which for robust errors are infinite.
    """


@dataclass(frozen=True, eq=False)
class GlmErrors(_Errors, GlmFit):
    """As `OlsErrors`, with the normal distribution. `r2` is the share of deviance explained."""
