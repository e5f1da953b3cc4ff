"""The proximal step of the nuclear norm."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, c_ordered, repeated, values
from ..._inputs.checks import NON_NEGATIVE, Array
from ..._results.base import Values
from ...kernels.linalg.large_symmetric import is_below
from ...kernels.lowrank import nuclear
from ...kernels.lowrank.thin import thin_chunk, thin_workspace
from ...kernels.simd import LANES
from ...kernels.status import PENDING, Status
from .instances import instances
from .routes import Factors, Thresholder, gram64, is_small, rough_norm, svt_cost
from .solvers import expand, tall, unit_of

# The share of the singular values up to which a partial SVD from a cold start pays.
_WIDEST = 1 / 16
# Up to these lengths of the shorter side, lanes win: for one matrix, and for enough to fill them.
_THIN, _THIN_IN_BATCHES = 4, 16


def _proved_partial(A: Array, threshold: float, allowed: float, by: Thresholder) -> Factors | None:
    """A partial SVD, if it converges quickly and what it leaves out is below the threshold."""
    widest = _WIDEST * A.shape[1]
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
    with np.errstate(over="ignore"):
        size = float(np.linalg.norm(A))
    if 1e-8 < size < 1e8:
        _threshold_moderate(tall(A), min(threshold, 2 * size), size, out)
        return Status.CONVERGED
    if not np.isfinite(A).all():
        out.fill(math.nan)
        return Status.NOT_FINITE
    unit = unit_of(A)
    A = A / unit
    size = float(np.linalg.norm(A)) or 1.0
    _threshold_moderate(tall(A), min(threshold / unit, 2 * size), size, out)
    out *= unit
    return Status.CONVERGED


def _threshold_moderate(A: Array, threshold: float, size: float, out: Array) -> None:
    """For a tall A whose Frobenius norm, `size`, is safe to square."""
    (m, n), thresholder = A.shape, Thresholder(*A.shape)
    allowed = size * nuclear.accuracy(A)
    # For a much taller matrix, the proof alone costs as much as the Gram route.
    may_be_few = m < 4 * n and size**2 < n * (_WIDEST * rough_norm(A, 3) ** 2 + threshold**2 / 3)
    if may_be_few and (factors := _proved_partial(A, threshold, 10 * allowed, thresholder)):
        return expand(factors, out)
    weights, right, values = thresholder.full(A, threshold, allowed)
    if len(values) * (2 * m - n) > m * n:  # so many are kept that one square product is cheaper
        return expand(Factors(A, right @ weights.T, values), out)
    return expand(Factors(A @ weights, right, values), out)


def _solve(c: Chunk) -> None:
    order = min(c.m, c.n)
    if order <= min(_THIN + c.batch_count, _THIN_IN_BATCHES):
        stack, work = c_ordered(repeated(c.A, c.count)), thin_workspace(order)
        if not thin_chunk(*stack, c.threshold, c.values, c.status, work):
            return
    else:
        c.status.fill(PENDING)
    if is_small(c.m, c.n):
        nuclear.svt_chunk(c.A, c.threshold, c.values, c.status, nuclear.svt_workspace(c.m, c.n))
        return
    for i, _, (A, threshold) in instances(c, c.A, c.threshold):
        if c.status[i]:
            c.status[i] = _threshold_large(A, float(threshold), c.values[i])


_SVT = Job(
    inputs={"A": Spec("m n", any_order=True), "threshold": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec("m n")},
    result=Values,
    solve=_solve,
    cost=lambda c: svt_cost(c.m, c.n),
    grain=LANES,
)


def svt(
    A: ArrayLike, threshold: ArrayLike, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """Soft-threshold the singular values of A: argmin ½‖Z − A‖² + threshold·‖Z‖_*.

    A and the result are (..., m, n), and `threshold` is (...). See Cai, Candès and Shen (2010).
    """
    return values(_SVT, {"A": A, "threshold": threshold}, threads, progress)
