"""Gradient descent on least squares: its iterates, and where to stop."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run, values
from .._batch.observations import REGRESSION_INPUTS
from .._inputs.checks import FRACTION, NON_NEGATIVE, POSITIVE, STEPS, Range, choice, whole_number
from .._inputs.containers import Array, is_sparse
from .._results.base import Iterates
from .._results.least_squares import EarlyStopFit, KrylovIterates
from .._solvers import sparse
from .._solvers.designs import precision_of
from .._solvers.least_squares import descent, early_stopping, krylov, stepping
from .filters import MOMENTUM, Momentum, momentum_of
from .pgd import longest
from .regression import regression

_HOLDOUT = 0.2
# Nesterov's are taken one by one, and these act as 1e11 plain ones.
_MAX_STEPS, _MAX_NESTEROV_STEPS = 2**62, 10**6

_DESCENT = Job(
    inputs={
        "X": REGRESSION_INPUTS["X"],
        "y": REGRESSION_INPUTS["y"],
        "steps": Spec("K?", float, STEPS),
        "step_size": Spec("", float, POSITIVE, optional=True),
        "l2": Spec("", float, NON_NEGATIVE),
        "momentum": MOMENTUM,
        "w0": Spec("p", float, optional=True),
    },
    outputs={"values": Spec("K p"), "stable_step": Spec("", float)},
    result=Iterates,
    solve=descent.solve,
    cost=descent.cost,
    design=("X",),
    grain=8,
    least_chunk=descent.least_chunk,
    scratch=descent.scratch,
)
_CONJUGATE_GRADIENT = Job(
    inputs={name: _DESCENT.inputs[name] for name in ("X", "y", "steps", "l2")},
    outputs={"values": Spec("K p")},
    result=KrylovIterates,
    solve=krylov.solve,
    cost=krylov.cost,
    design=("X",),
    grain=8,
    least_chunk=lambda c: min(c.per_design, 16),
)
_SPARSE_STEPS = Range(
    f"whole and from 0 to {sparse.MOST_STEPS:.0e} for a sparse X, on which they are taken one by "
    "one; ridge gives their limit",
    high=sparse.MOST_STEPS,
    whole=True,
)
_SPARSE_DESCENT = sparse.job_for_sparse(
    _DESCENT, stepping.solve, inputs={**_DESCENT.inputs, "steps": Spec("K?", float, _SPARSE_STEPS)}
)
_SPARSE_CONJUGATE_GRADIENT = sparse.job_for_sparse(_CONJUGATE_GRADIENT, sparse.conjugate_gradients)
_EARLY_STOP = Job(
    inputs={
        **REGRESSION_INPUTS,
        "noise": Spec("", float, NON_NEGATIVE, optional=True),
        "momentum": MOMENTUM,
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
    least_chunk=early_stopping.least_chunk,
    scratch=early_stopping.scratch,
)


def gradient_descent(
    X: ArrayLike,
    y: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike | None = None,
    l2: ArrayLike = 0,
    momentum: Momentum = 0,
    w0: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The iterates of gradient descent on ½‖y − Xw‖² + ½·l2·‖w‖² (Landweber, 1951).

    X is (..., n, p), y is (..., n), the start `w0` (default 0) is (..., p), and `steps` is (..., K)
    or a scalar. Returns (..., K, p). Few steps are taken one by one, and many in closed form. The
    default step size is 1 / (‖X‖₂² + l2). `momentum` is as in `gd_filter`.
    """
    beta, options = momentum_of(momentum, steps)
    arguments = {"X": X, "y": y, "steps": steps, "step_size": step_size, "l2": l2, "w0": w0, **beta}
    options |= {
        "longest": longest(steps),
        "plain": True,
        "has_start": w0 is not None,
        "has_step": step_size is not None,
        "precision": precision_of(X),
    }
    return values(
        _SPARSE_DESCENT if is_sparse(X) else _DESCENT, arguments, threads, progress, **options
    )


def conjugate_gradient(
    X: ArrayLike,
    y: ArrayLike,
    steps: ArrayLike,
    *,
    l2: ArrayLike = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The iterates of conjugate gradients (CGLS) on ½‖y − Xw‖² + ½·l2·‖w‖², from w = 0.

    X is (..., n, p), y is (..., n), and `steps` is (..., K) or a scalar. Returns (..., K, p). The
    iterates are those of exact arithmetic: step k minimises the objective over a Krylov space of
    dimension k, and from the rank of X on they stay at the solution of least norm.
    """
    arguments = {"X": X, "y": y, "steps": steps, "l2": l2}
    options = {"longest": longest(steps), "precision": precision_of(X)}
    job = _SPARSE_CONJUGATE_GRADIENT if is_sparse(X) else _CONJUGATE_GRADIENT
    return values(job, arguments, threads, progress, **options)


def early_stop(
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: Literal["gd", "cg"] = "gd",
    rule: Literal["gcv", "discrepancy", "holdout"] | None = None,
    noise: ArrayLike | None = None,
    step_size: ArrayLike | None = None,
    momentum: Momentum = 0,
    max_steps: int | None = None,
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

    - "gcv", the default, minimises ‖y − Xw_k‖² / (n − df)², where df is the trace of the map from
      y to the fit, while n − df ≥ 1 (Golub, Heath and Wahba, 1979).
    - "discrepancy" takes the first k with ‖y − Xw_k‖² ≤ n·noise² (Morozov, 1966); with weights,
      n is their sum. `noise` (...) is the standard deviation of y's errors.
    - "holdout" minimises the error on a share `holdout` = 0.2 of the rows, drawn from `seed` = 0,
      of descent on the others; the fit then uses all rows.

    "gcv" and "holdout" stop from the first step whose GCV is as good as the best but for chance.
    They go over 16 times as far only if √GCV·‖w‖² hardly grows.

    `momentum` is as in `gd_filter`. With method="cg" the steps are those of `conjugate_gradient`;
    "gcv" is not valid for them, and the default rule is "holdout".

    X is (..., n, p); y and `weights` are (..., n). The default step size is 1 / ‖X‖₂². `kind` is as
    in `gd_condition`. A rule not met by `max_steps` (2⁶², or 10⁶ for "nesterov") gives the last
    iterate and RULE_NOT_MET.
    """
    conjugate = choice("method", method, ("gd", "cg")) == "cg"
    rule = choice(
        "rule", ("holdout" if conjugate else "gcv") if rule is None else rule, early_stopping.RULES
    )
    beta, filter_options = momentum_of(momentum, 0)
    if conjugate and (rule == "gcv" or step_size is not None or filter_options["has_momentum"]):
        raise ValueError(
            "method='cg' sets its own steps and is not linear in y, so it takes no step_size or "
            "momentum, and its rule must be 'holdout' or 'discrepancy'"
        )
    if max_steps is None:
        max_steps = _MAX_NESTEROV_STEPS if filter_options["nesterov"] else _MAX_STEPS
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
        {**data, "noise": noise, "step_size": step_size, **beta},
        threads,
        progress,
        rule=rule,
        conjugate=conjugate,
        max_steps=whole_number("max_steps", max_steps, 0),
        holdout=_HOLDOUT if holdout is None else FRACTION.scalar("holdout", holdout),
        seed=0 if seed is None else whole_number("seed", seed, 0),
        weak_strong=choice("kind", kind, ("max_min", "weak_strong")) == "weak_strong",
        **options,
        **filter_options,
    )
