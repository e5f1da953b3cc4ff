"""The proximal step of the nuclear norm."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, run
from .._checks import NON_NEGATIVE, Array
from .._results import Values
from ..kernels import nuclear
from ..kernels.large_symmetric import is_below
from ..kernels.status import Status
from .instances import instances
from .routes import Factors, Thresholder, gram64, is_small, svt_cost
from .solvers import expand, tall, unit_of


def _proved_partial(A: Array, threshold: float, allowed: float, by: Thresholder) -> Factors | None:
    """A partial SVD, if it converges quickly and what it leaves out is below the threshold."""
    widest = A.shape[1] / 16
    factors, change = by.partial(A, threshold, widest), math.inf
    while factors and (following := by.partial(A, threshold, widest)):
        change, before, factors = following.distance(factors), change, following
        if change <= allowed:
            rest = A - (A @ factors.right) @ factors.right.T
            return factors if is_below(gram64(rest), threshold**2) else None
        if change > 0.2 * before:
            break
    return None


def _threshold_large(A: Array, threshold: float, out: Array) -> Status:
    unit = unit_of(A)
    if unit == math.inf or np.isnan(A).any():
        out.fill(math.nan)
        return Status.NOT_FINITE
    A, threshold = tall(A / unit), min(threshold / unit, 4.0 * A.size)
    accuracy = nuclear.ACCURACY_64 if A.itemsize == 8 else nuclear.ACCURACY_32
    allowed, thresholder = accuracy * float(np.linalg.norm(A)) + 1e-300, Thresholder(*A.shape)
    factors = None
    if len(A) < 4 * A.shape[1]:  # for a taller matrix the proof costs as much as the Gram route
        factors = _proved_partial(A, threshold, 10 * allowed, thresholder)
    if factors is None:
        weights, right, values = thresholder.full(A, threshold, allowed)
        factors = Factors(A @ weights, right, values)
    expand(factors, out)
    out *= unit
    return Status.CONVERGED


def _solve(c: Chunk) -> None:
    if is_small(c.m, c.n):
        nuclear.svt_chunk(c.A, c.threshold, c.values, c.status, nuclear.svt_workspace(c.m, c.n))
        return
    for i, _, (A, threshold) in instances(c, c.A, c.threshold):
        c.status[i] = _threshold_large(A, float(threshold), c.values[i])


_SVT = Job(
    inputs={"A": Spec("m n"), "threshold": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec("m n")},
    result=Values,
    solve=_solve,
    cost=lambda c: svt_cost(c.m, c.n),
)


def svt(
    A: ArrayLike, threshold: ArrayLike, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """Soft-threshold the singular values of A: argmin ½‖Z − A‖² + threshold·‖Z‖_*.

    A and the result are (..., m, n), and `threshold` is (...). See Cai, Candès and Shen (2010).
    """
    return run(_SVT, {"A": A, "threshold": threshold}, threads, progress).values
