"""Unpenalised and ridge fits of any loss, and the standard errors that `ols` shares."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run
from .._batch.observations import OBSERVATIONS, observations
from .._inputs.checks import NON_NEGATIVE, Range, choice
from .._inputs.containers import is_lazy, is_sparse, real_array
from .._inputs.terms import loss_of
from .._results.glm import GlmErrors, GlmFit, OlsErrors
from .._solvers.glm import routes
from .._solvers.sparse import job_for_sparse
from ..kernels.losses import Loss
from ..kernels.newton.lanes import CLASSICAL, HC3, SANDWICH
from .regression import SUPPORT, regression

_COUNT = Spec("", np.int64)
_FIT = {"coef": Spec("p"), "intercept": Spec(), "deviance": Spec("", float)}
_ERRORS = {
    **dict.fromkeys(("stderr", "statistic"), Spec("p")),
    **dict.fromkeys(("intercept_stderr", "r2"), Spec()),
    **dict.fromkeys(("dof", "test_dof"), Spec("", float)),
}
_GLM: Job[Any] = Job(
    inputs={
        **OBSERVATIONS,
        "l2": Spec("", float, NON_NEGATIVE),
        "support": SUPPORT,
        "contrasts": Spec("C p", float, Range("finite", -sys.float_info.max), optional=True),
    },
    outputs={**_FIT, "n_iter": _COUNT},
    result=GlmFit,
    solve=routes.solve,
    cost=routes.cost,
    design=("X", "weights", "support", "l2"),
    grain=8,
    least_chunk=routes.least_chunk,
    scratch=routes.scratch,
)
_SPARSE_GLM = job_for_sparse(_GLM, routes.solve)
_GLM_ERRORS = replace(_GLM, outputs={**_GLM.outputs, **_ERRORS}, result=GlmErrors)
_OLS_ERRORS = replace(_GLM, outputs={**_FIT, "rank": _COUNT, **_ERRORS}, result=OlsErrors)


@cache
def _with_effect(job: Job[Any]) -> Job[Any]:
    by_contrast = dict.fromkeys(("effect", "stderr", "statistic"), Spec("C"))
    return replace(job, outputs={**job.outputs, **by_contrast})


def _with_errors(
    job: Job[Any], data: dict[str, Any], errors: Any, robust: int, *rest: Any, **options: Any
) -> Any:
    if errors is None:
        raise ValueError("contrasts needs errors='classical' or errors='robust'")
    kind = CLASSICAL if choice("errors", errors, ("classical", "robust")) == "classical" else robust
    if data["contrasts"] is not None:
        return run(_with_effect(job), data, *rest, errors=kind, **options)
    p = (real_array("X", data["X"]).shape or (1,))[-1]
    fit = run(job, data, *rest, errors=kind, C=p, **options)
    vars(fit).update(effect=fit.coef, _cores=job.field_cores | {"effect": ("p",)})
    return fit


def ols_with_errors(data: dict[str, Any], errors: Any, *rest: Any, **options: Any) -> OlsErrors:
    options |= {
        "loss": loss_of("squared"),
        "student": isinstance(errors, str) and errors == "classical",
    }
    return _with_errors(_OLS_ERRORS, data | {"l2": 0.0}, errors, HC3, *rest, **options)


def glm(
    X: ArrayLike,
    y: ArrayLike,
    loss: Loss | str,
    *,
    l2: ArrayLike = 0,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    support: ArrayLike | None = None,
    errors: Literal["classical", "robust"] | None = None,
    contrasts: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> GlmFit:
    """Minimise Σ weightsᵢ·loss(ηᵢ, yᵢ) + ½·l2·‖w‖², with **no intercept unless asked**.

    η is offset + intercept + Xw. `loss` is "logistic", "poisson", "squared" or one of
    `fastreg.losses`. X is (..., n, p); y, `weights` and `offset` are (..., n); and `support`,
    (..., p), marks the columns that may be used. Data without a finite optimum gets NO_SOLUTION.

    `errors`, which needs l2 = 0, adds the fields of `GlmErrors`: "classical" from the information
    matrix, or "robust" from the sandwich. With `contrasts`, (..., C, p), they are for contrasts·w.
    See Nelder and Wedderburn (1972).
    """
    X, y, weights, offset = observations(X, y, weights, offset).values()
    data, options = regression(X, y, weights, intercept, standardize)
    data |= {"offset": offset, "l2": l2, "support": support, "contrasts": contrasts}
    options["loss"] = loss_of(loss)
    if errors is None and contrasts is None:
        job = _SPARSE_GLM if is_sparse(X) else _GLM
        return run(job, data, threads, progress, errors=None, **options)
    if is_sparse(X):
        raise ValueError(
            "errors and contrasts need a dense X, since they invert a dense p × p matrix: pass "
            "X.toarray(), or leave them out. A sparse X takes every other option"
        )
    if is_lazy(l2) or real_array("l2", l2).any():
        raise ValueError("errors needs l2 = 0: a penalty biases the fit, and would void the tests")
    options["student"] = False
    return _with_errors(_GLM_ERRORS, data, errors, SANDWICH, threads, progress, **options)
