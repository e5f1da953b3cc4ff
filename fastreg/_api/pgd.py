"""Proximal gradient descent, and the bound that sets its step."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from .._batch import Job, Spec, values
from .._batch.observations import OBSERVATIONS, observations
from .._inputs.checks import NON_NEGATIVE, POSITIVE, Range, flag
from .._inputs.containers import Array, is_lazy, real_array
from .._inputs.terms import bounds_of, loss_of, penalty_of
from .._results.base import Values
from .._results.pgd import ProximalIterates, UnboundedIterates
from .._solvers.pgd import bound_cost, bound_each, cost, iterate
from .._solvers.sparse import least_chunk
from ..kernels.losses import Loss
from ..kernels.penalties import Penalty
from .penalised import PENALTY_INPUTS, Bounds

_LIPSCHITZ = Job(
    inputs={"X": OBSERVATIONS["X"], "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec()},
    result=Values,
    solve=bound_each,
    cost=bound_cost,
    design=("X",),
    takes_sparse=True,
)
_PGD = Job(
    inputs={
        **OBSERVATIONS,
        "l1": Spec("", float, NON_NEGATIVE),
        "steps": Spec("K?", float, Range("whole and from 0 to 1e18", high=1e18, whole=True)),
        **PENALTY_INPUTS,
        "step_size": Spec("", float, POSITIVE, optional=True),
        "w0": Spec("p", float, optional=True),
    },
    outputs={"values": Spec("K p"), "stable_step": Spec("", float)},
    result=ProximalIterates,
    solve=iterate,
    cost=cost,
    design=("X", "weights"),
    grain=64,
    least_chunk=least_chunk,
    takes_sparse=True,
)
_UNBOUNDED_PGD = replace(_PGD, result=UnboundedIterates)


def lipschitz(
    X: ArrayLike, l2: ArrayLike = 0, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """A value from 1 to 1.1 times ‖X‖₂² + l2, for X of shape (..., n, p). 1 / L is a safe step."""
    return values(_LIPSCHITZ, {"X": X, "l2": l2}, threads, progress)


def pgd(
    X: ArrayLike,
    y: ArrayLike,
    l1: ArrayLike,
    steps: ArrayLike,
    *,
    loss: Loss | str = "squared",
    penalty: Penalty | None = None,
    l2: ArrayLike = 0,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    bounds: Bounds | None = None,
    positive: bool = False,
    step_size: ArrayLike | None = None,
    accelerate: bool = False,
    w0: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """Iterates of proximal gradient descent on Σ weightsᵢ·loss(ηᵢ, yᵢ) + penalty + ½·l2·‖w‖².

    η is offset + Xw: there is no intercept. `loss` is "squared", "logistic", "poisson" or one of
    `fastreg.losses`. The penalty is l1·Σ penalty_factorⱼ·|wⱼ|, or one of `fastreg.penalties` at
    strength l1. `bounds` is (low, high), and `positive` keeps w ≥ 0.

    X is (..., n, p); y, `weights` and `offset` are (..., n); `penalty_factor`, each bound and the
    start `w0` (default 0) are (..., p); and `steps` is (..., K) or a scalar. Returns (..., K, p):
    the exact iterates of ISTA or, with `accelerate`, of FISTA without restart (Beck and Teboulle,
    2009). The default step is 1 / (c·`lipschitz(X)` + l2), where c is the loss's largest curvature.
    A loss without one backtracks.
    """
    loss, positive = loss_of(loss), flag("positive", positive)
    arguments = observations(X, y, weights, offset) | {"l1": l1, "steps": steps}
    arguments |= {"l2": l2, "penalty_factor": penalty_factor, **bounds_of(bounds)}
    bounded = positive or bounds is not None or penalty_factor is not None
    return values(
        _PGD if loss.max_curvature() < math.inf else _UNBOUNDED_PGD,
        arguments | {"step_size": step_size, "w0": w0},
        threads,
        progress,
        loss=loss,
        penalty=penalty_of(penalty, arguments["X"], bounded),
        positive=positive,
        accelerate=flag("accelerate", accelerate),
        longest=longest(steps),
    )


def longest(steps: Any) -> float:
    """For judging the cost. Steps in a Dask array are taken to be many."""
    if isinstance(steps, int | float):
        return steps
    return 1e6 if is_lazy(steps) else float(real_array("steps", steps).max(initial=0))
