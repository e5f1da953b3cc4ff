"""The nuclear norm: thresholding, completion and robust PCA."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run, values
from .._inputs.checks import NON_NEGATIVE, POSITIVE, choice, flag, whole_number
from .._inputs.containers import Array, is_lazy, is_sparse, mask_as_nan, real_array
from .._inputs.ratings import stored_cells
from .._results.base import Values
from .._results.factors import stacked
from .._results.lowrank import Completion, RobustPCA
from .._solvers.lowrank import completion, robust, thresholding
from .._solvers.lowrank.instances import MAX_ITER, is_small, long_chunks, svt_cost
from .._solvers.lowrank.survey import linked_groups
from .._solvers.lowrank.tables import with_nan

#: The outputs that say how a solve went.
REPORT = {"rank": Spec("", int), "gap": Spec("", float), "n_iter": Spec("", int)}

_SVT = Job(
    inputs={"A": Spec("m n", any_order=True), "threshold": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec("m n")},
    result=Values,
    solve=thresholding.solve,
    cost=lambda c: svt_cost(c.m, c.n),
    grain=thresholding.GRAIN,
)
_PENALTY = {"penalty": Spec("", float, NON_NEGATIVE, optional=True), "index": Spec("", int)}
_COMPLETED = {"penalty": Spec("", float), **REPORT}
_COMPLETE = Job(
    inputs={"M": Spec("m n"), **_PENALTY},
    outputs={"matrix": Spec("m n"), **_COMPLETED},
    result=Completion,
    solve=completion.solve,
    cost=completion.cost,
    least_chunk=long_chunks(completion.cost),
    scratch=lambda c: 16 * c.m * c.n,
)
_COMPLETE_SPARSE = Job(
    inputs={
        "values": Spec("cells"),
        "columns": Spec("cells", np.int32),
        "starts": Spec("ends", np.int32),
        **_PENALTY,
    },
    outputs={"left": Spec("", object), "right": Spec("", object), **_COMPLETED},
    result=Completion,
    solve=completion.solve_sparse,
    cost=lambda c: 1e8 + 1000 * c.cells,
    may_be_empty=("cells",),
)
_ROBUST_PCA = Job(
    inputs={
        "M": Spec("m n"),
        "sparse_weight": Spec("", float, POSITIVE, optional=True),
        "noise": Spec("", float, NON_NEGATIVE, optional=True),
    },
    outputs={"low_rank": Spec("m n"), "sparse": Spec("m n"), "noise": Spec("", float), **REPORT},
    result=RobustPCA,
    solve=robust.solve,
    cost=robust.cost,
    least_chunk=long_chunks(robust.cost),
    scratch=lambda c: (64 if c.auto else 8) * c.m * c.n + 2000,
)


def stopping(tol: float | None, max_iter: int) -> dict[str, Any]:
    """Checked options for `run`; a `tol` of None becomes 0."""
    tol = 0.0 if tol is None else POSITIVE.scalar("tol", tol)
    return {"tol": tol, "max_iter": whole_number("max_iter", max_iter)}


def svt(
    A: ArrayLike, threshold: ArrayLike, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """Soft-threshold the singular values of A: argmin ½‖Z − A‖² + threshold·‖Z‖_*.

    A and the result are (..., m, n), and `threshold` is (...). See Cai, Candès and Shen (2010).
    """
    return values(_SVT, {"A": A, "threshold": threshold}, threads, progress)


def complete(
    M: Any,
    penalty: ArrayLike | Literal["cv"] = "cv",
    *,
    center: bool | None = None,
    seed: int = 0,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> Completion:
    """Fill in a matrix by minimising ½‖P(M − Z)‖² + penalty·‖Z‖_*, P keeping the observed cells.

    M is (..., m, n), with NaN or a mask for missing cells, and `penalty` is (...). At 0 it means
    the least ‖Z‖_* that matches the observed cells (Candès and Recht 2009). "cv" picks the penalty
    that best predicts held-out cells (Mazumder, Hastie, Tibshirani 2010), drawn from `seed`.

    M may also be one `scipy.sparse` matrix, whose stored entries, zeros too, are the observed
    cells. The result then holds factors, and forms `matrix` only if that is read.

    Unless the penalty is 0, the variables are first centred and brought to one scale; `penalty`,
    `rank` and `gap` then describe the rest. `center=True` removes a full least-squares effect from
    each row and column, and `center=False` leaves the table as it is.
    The solver stops when the relative duality gap is at most `tol`:
    by default 1e-6, or 3e-4 in float32.
    """
    seed, given = whole_number("seed", seed, 0), None
    if isinstance(penalty, str):
        choice("penalty", penalty, ("cv",))
    elif seed:
        raise ValueError(f"seed is {seed}, but only penalty='cv' draws at random")
    else:
        given = real_array("penalty", penalty)
        if given.dtype == bool:
            raise TypeError(
                "penalty must be a number, not a mask: mark missing cells of M with NaN"
            )
    center = None if center is None else flag("center", center)
    options = {"cv": given is None, "center": center, "seed": seed, **stopping(tol, max_iter)}
    if is_sparse(M):
        return _complete_sparse(stored_cells(M), given, threads, progress, options)
    return run(_COMPLETE, {"M": mask_as_nan(M), "penalty": given}, threads, progress, **options)


def _complete_sparse(
    M: Any, penalty: Array | None, threads: Any, progress: Any, options: dict[str, Any]
) -> Completion:
    if is_lazy(penalty):
        raise ValueError(
            "penalty cannot be a Dask array if M is sparse, since the factors' shapes depend on "
            "the fit: pass penalty.compute()"
        )
    (m, n), groups = M.shape, linked_groups(M)
    if is_small(M.shape):
        fit = run(_COMPLETE, {"M": with_nan(M), "penalty": penalty}, threads, progress, **options)
        return fit._in_factors(fit.left, fit.right, groups)
    arguments = {"values": M.data, "columns": M.indices, "starts": M.indptr, "penalty": penalty}
    options |= {"m": m, "n": n, "linked": not groups.any()}
    fit = run(_COMPLETE_SPARSE, arguments, threads, progress, **options)
    if not fit.status.ndim:
        return fit._in_factors(fit.left, fit.right, groups)
    return fit._in_factors(stacked(fit.left, m, M.dtype), stacked(fit.right, n, M.dtype), groups)


def robust_pca(
    M: ArrayLike,
    *,
    sparse_weight: ArrayLike | None = None,
    noise: ArrayLike | Literal["auto"] | None = None,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> RobustPCA:
    """Split M into L + S by minimising ‖L‖_* + sparse_weight·‖S‖₁ (Candès, Li, Ma, Wright 2011).

    M is (..., m, n), with NaN or a mask for missing cells, where L fills in and S is 0. The weight
    is (...), and 1/√max(m, n) by default.

    `noise` (...) allows dense noise of that standard deviation, and "auto" estimates it. The
    objective then gains ‖M − L − S‖²/(2·penalty), where the penalty is 1.5·noise·(√m + √n): stable
    principal component pursuit (Zhou, Li, Wright, Candès, Ma 2010).

    `gap` bounds how far the objective at L and its best S is above the optimum, as a share. By
    default the solver stops when the relative dual residual has come down to 1e-3 (1e-2 for
    millions of cells) and then ‖M − L − S‖ to 1e-6·‖L‖; the gap is then true but loose. With a
    `tol`, it stops when gap ≤ tol and ‖M − L − S‖ ≤ max(tol, 1e-6)·‖L‖.
    """
    if auto := isinstance(noise, str):
        choice("noise", noise, ("auto",))
    elif isinstance(noise, bool):
        raise TypeError(f"noise must be a standard deviation or 'auto', but got {noise}")
    noise = None if auto else noise
    arguments = {"M": mask_as_nan(M), "sparse_weight": sparse_weight, "noise": noise}
    return run(_ROBUST_PCA, arguments, threads, progress, auto=auto, **stopping(tol, max_iter))
