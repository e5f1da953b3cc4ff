"""Filters, condition numbers and exact risks, from singular values."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from .._batch import Job, Spec, run, values
from .._inputs.checks import NON_NEGATIVE, POSITIVE, STEPS, Range, choice
from .._inputs.containers import Array
from .._results.base import Iterates
from .._results.least_squares import DescentRisk, Risk
from .._solvers import filters
from .pgd import longest

Momentum = ArrayLike | Literal["nesterov"]
_BETA = Range('at least 0 and below 1, or "nesterov"', high=math.nextafter(1, 0))
MOMENTUM = Spec("", float, _BETA, optional=True)

_DESCENT = {
    "steps": Spec("K?", float, STEPS),
    "step_size": Spec("", float, POSITIVE),
    "l2": Spec("", float, NON_NEGATIVE),
    "momentum": MOMENTUM,
}
_MODEL = {"s": Spec("r"), "signal": Spec("r", float), "noise": Spec("", float, NON_NEGATIVE)}

_FILTER = Job(
    inputs={"s": Spec("r"), **_DESCENT, "z0": Spec("r", float, optional=True)},
    outputs={"values": Spec("K r"), "stable_step": Spec("", float)},
    result=Iterates,
    solve=filters.solve_filter,
    cost=filters.filter_cost,
)
_CONDITION = replace(
    _FILTER,
    outputs={**_FILTER.outputs, "values": Spec("K")},
    solve=filters.solve_condition,
    cost=filters.condition_cost,
    grain=32,
    scratch=filters.condition_scratch,
)
_RIDGE_RISK: Job[Any] = Job(
    inputs={**_MODEL, "l2s": Spec("K?", float, NON_NEGATIVE)},
    outputs={"bias2": Spec("K"), "variance": Spec("K"), "total": Spec("K")},
    result=Risk,
    solve=filters.solve_ridge_risk,
    cost=filters.ridge_risk_cost,
)
_GD_RISK = replace(
    _RIDGE_RISK,
    inputs={**_MODEL, **_DESCENT},
    outputs={**_RIDGE_RISK.outputs, "stable_step": Spec("", float)},
    result=DescentRisk,
    solve=filters.solve_descent_risk,
    cost=filters.descent_risk_cost,
    scratch=filters.descent_risk_scratch,
)


def momentum_of(momentum: Any, steps: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The input, which is None unless for a heavy ball; and the options that go with it."""
    if isinstance(momentum, str):
        if momentum != "nesterov":
            raise ValueError(f"momentum must be {_BETA.expected}, but got {momentum!r}")
        return {"momentum": None}, {
            "has_momentum": True,
            "nesterov": True,
            "longest": longest(steps),
        }
    if isinstance(momentum, list | tuple) and any(isinstance(one, str) for one in momentum):
        raise ValueError('a batch of momentum holds numbers only: pass "nesterov" in its own call')
    if isinstance(momentum, int | float) and momentum == 0:
        return {"momentum": None}, {"has_momentum": False, "nesterov": False, "longest": 0}
    return {"momentum": momentum}, {
        "has_momentum": momentum is not None,
        "nesterov": False,
        "longest": 0,
    }


def gd_filter(
    s: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike,
    l2: ArrayLike = 0,
    momentum: Momentum = 0,
    z0: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The filter of gradient descent, z_k = (1 − a·l2 − a·s²)·z_{k−1} + a·s, with a = step_size.

    With X = U·diag(s)·Vᵀ, the k-th iterate is V·diag(z_k)·Uᵀy. Singular values `s` and the start
    `z0` (default 0) are (..., r), and `steps` is (..., K) or a scalar. Returns (..., K, r), at a
    cost that does not grow with the steps.

    A `momentum` β, (...), adds β·(z_{k−1} − z_{k−2}), which is the heavy ball (Polyak, 1964).
    "nesterov" gives the iterates of `pgd(l1=0, accelerate=True)`, and takes every step.
    """
    beta, options = momentum_of(momentum, steps)
    arguments = {"s": s, "steps": steps, "step_size": step_size, "l2": l2, "z0": z0, **beta}
    return values(_FILTER, arguments, threads, progress, **options)


def gd_condition(
    s: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike,
    l2: ArrayLike = 0,
    momentum: Momentum = 0,
    z0: ArrayLike | None = None,
    kind: Literal["max_min", "weak_strong"] = "max_min",
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The condition number of `gd_filter` at each step, (..., K), without storing the filter.

    "max_min" is max|z_k| / min|z_k|, the 2-norm condition number of the map from y to w_k; it is
    infinite where some z_k is 0. "weak_strong" is z_k at the smallest s over z_k at the largest,
    which rises as regularisation weakens; it is NaN where both are 0, as at step 0.
    """
    weak_strong = choice("kind", kind, ("max_min", "weak_strong")) == "weak_strong"
    beta, options = momentum_of(momentum, steps)
    arguments = {"s": s, "steps": steps, "step_size": step_size, "l2": l2, "z0": z0, **beta}
    return values(_CONDITION, arguments, threads, progress, weak_strong=weak_strong, **options)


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
    momentum: Momentum = 0,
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
    beta, options = momentum_of(momentum, steps)
    arguments = {**model, "steps": steps, "step_size": step_size, "l2": l2, **beta}
    return run(_GD_RISK, arguments, threads, progress, prediction=_is_prediction(target), **options)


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
