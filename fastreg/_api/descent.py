"""Gradient descent on least squares: its iterates, and where to stop."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run, values
from .._batch.regression import REGRESSION_INPUTS
from .._inputs.checks import FRACTION, NON_NEGATIVE, POSITIVE, STEPS, choice, whole_number
from .._inputs.containers import Array
from .._results.base import Iterates
from .._results.least_squares import EarlyStopFit
from .._solvers.designs import precision_of
from .._solvers.least_squares import descent, early_stopping, spectra
from .regression import regression

_MAX_STEPS, _HOLDOUT = 2**62, 0.2

_DESCENT = Job(
    inputs={
        "X": REGRESSION_INPUTS["X"],
        "y": REGRESSION_INPUTS["y"],
        "steps": Spec("K?", float, STEPS),
        "step_size": Spec("", float, POSITIVE, optional=True),
        "l2": Spec("", float, NON_NEGATIVE),
    },
    outputs={"values": Spec("K p"), "stable_step": Spec("", float)},
    result=Iterates,
    solve=descent.solve,
    cost=descent.cost,
    design=("X",),
    grain=8,
    least_chunk=descent.least_chunk,
)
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
    solve=early_stopping.solve,
    cost=early_stopping.cost,
    design=("X", "weights"),
    grain=8,
    least_chunk=spectra.least_chunk,
)


def gradient_descent(
    X: ArrayLike,
    y: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike | None = None,
    l2: ArrayLike = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The iterates of gradient descent on ½‖y − Xw‖² + ½·l2·‖w‖² from w = 0 (Landweber, 1951).

    X is (..., n, p), y is (..., n), and `steps` is (..., K) or a scalar. Returns (..., K, p), at a
    cost that does not grow with the steps. The default step size is 1 / (‖X‖₂² + l2).
    """
    arguments = {"X": X, "y": y, "steps": steps, "step_size": step_size, "l2": l2}
    return values(_DESCENT, arguments, threads, progress, precision=precision_of(X))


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
    choice("rule", rule, early_stopping.RULES)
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
    data, options = regression(X, y, weights, intercept, standardize)
    return run(
        _EARLY_STOP,
        {**data, "noise": noise, "step_size": step_size},
        threads,
        progress,
        rule=rule,
        max_steps=whole_number("max_steps", max_steps, 0),
        holdout=_HOLDOUT if holdout is None else FRACTION.scalar("holdout", holdout),
        seed=0 if seed is None else whole_number("seed", seed, 0),
        weak_strong=choice("kind", kind, ("max_min", "weak_strong")) == "weak_strong",
        **options,
    )
