"""Exact risk curves along the paths of gradient descent and ridge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, run
from ..._inputs.checks import NON_NEGATIVE, POSITIVE, STEPS, Array, choice
from ..._results.base import Iterates, Result
from ...kernels.filters import risk

_ABSENT = frozen(np.empty(0))


@dataclass(frozen=True, eq=False)
class Risk(Result):
    """Expected squared errors (..., K): `total` = `bias2` + `variance`."""

    bias2: Array
    variance: Array
    total: Array


@dataclass(frozen=True, eq=False)
class DescentRisk(Risk):
    stable_step: Array

    advice = Iterates.advice


def _evaluate(c: Chunk, path: Array, step_size: Array, l2: Array, stable_step: Array) -> None:
    curves = c.bias2, c.variance, c.total, c.status, stable_step
    work = risk.risk_workspace(c.r)
    risk.risk_chunk(c.s, c.signal, c.noise, path, step_size, l2, c.prediction, *curves, work)


_MODEL = {"s": Spec("r"), "signal": Spec("r", float), "noise": Spec("", float, NON_NEGATIVE)}
_RIDGE_RISK = Job(
    inputs={**_MODEL, "l2s": Spec("K?", float, NON_NEGATIVE)},
    outputs={"bias2": Spec("K"), "variance": Spec("K"), "total": Spec("K")},
    result=Risk,
    solve=lambda c: _evaluate(c, c.l2s, _ABSENT, _ABSENT, np.empty(c.count)),
    cost=lambda c: 20 + (c.K + 4) * (c.r + 2),
)
_GD_RISK = replace(
    _RIDGE_RISK,
    inputs={
        **_MODEL,
        "steps": Spec("K?", float, STEPS),
        "step_size": Spec("", float, POSITIVE),
        "l2": Spec("", float, NON_NEGATIVE),
    },
    outputs={**_RIDGE_RISK.outputs, "stable_step": Spec("", float)},
    result=DescentRisk,
    solve=lambda c: _evaluate(c, c.steps, c.step_size, c.l2, c.stable_step),
)


def _is_prediction(target: str) -> bool:
    return choice("target", target, ("coef", "prediction")) == "prediction"


def gd_risk(
    s: ArrayLike,
    signal: ArrayLike,
    noise: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike,
    l2: ArrayLike = 0,
    target: Literal["coef", "prediction"] = "coef",
    threads: int | None = None,
    progress: bool | None = None,
) -> Risk:
    """E‖w_k − w‖² ("coef") or E‖X(w_k − w)‖² ("prediction") for gradient descent on y = Xw + ε.

    `s` (..., r) holds the singular values of X, `signal` (..., r) is Vᵀw with the full V, and
    `noise` is the standard deviation of ε. For n < p, pad `s` with zeros to length p, or the bias
    in the null space is lost. `steps` is (..., K) or a scalar. See Ali, Kolter and
    Tibshirani (2019).
    """
    model = {"s": s, "signal": signal, "noise": noise}
    arguments = {**model, "steps": steps, "step_size": step_size, "l2": l2}
    return run(_GD_RISK, arguments, threads, progress, prediction=_is_prediction(target))


def ridge_risk(
    s: ArrayLike,
    signal: ArrayLike,
    noise: ArrayLike,
    l2s: ArrayLike,
    *,
    target: Literal["coef", "prediction"] = "coef",
    threads: int | None = None,
    progress: bool | None = None,
) -> Risk:
    """As `gd_risk`, for ridge at each penalty of `l2s`, which is (..., K) or a scalar."""
    arguments = {"s": s, "signal": signal, "noise": noise, "l2s": l2s}
    return run(_RIDGE_RISK, arguments, threads, progress, prediction=_is_prediction(target))
