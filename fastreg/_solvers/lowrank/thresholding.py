"""The proximal step of the nuclear norm."""

import math

import numpy as np

from ..._batch import Chunk, c_ordered, repeated
from ..._inputs.containers import Array
from ...kernels.linalg.large_symmetric import is_below
from ...kernels.lowrank import nuclear
from ...kernels.lowrank.thin import thin_chunk, thin_workspace
from ...kernels.simd import LANES
from ...kernels.status import PENDING, Status
from ..routes import Route, Routes
from .factors import Factors, Thresholder, expand, gram64, tall
from .instances import instances, is_small
from .survey import unit_of

GRAIN = LANES
# The share of the singular values up to which a partial SVD from a cold start pays.
_WIDEST = 1 / 16
# It is given up unless each step cuts the change to this share.
_SLOWEST = 0.2
# Up to these lengths of the shorter side, lanes win: for one matrix, and for enough to fill them.
_THIN, _THIN_IN_BATCHES = 4, 16


def _quick_norm(A: Array) -> float:
    """‖A‖₂ from below, by three steps of power iteration through BLAS."""
    v = np.array(np.random.default_rng(0).standard_normal(A.shape[1]), A.dtype)
    for _ in range(3):
        u = A @ v
        v = (u / (np.linalg.norm(u) or 1)) @ A
    return float(np.linalg.norm(v))


def _proved_partial(A: Array, threshold: float, allowed: float, by: Thresholder) -> Factors | None:
    """A partial SVD, if it converges quickly and what it leaves out is below the threshold."""
    widest = _WIDEST * A.shape[1]
    factors, change = by.partial(A, threshold, widest), math.inf
    while factors and (following := by.partial(A, threshold, widest)):
        change, before, factors = following.distance(factors), change, following
        if change <= allowed:
            rest = A - (A @ factors.right) @ factors.right.T
            return factors if is_below(gram64(rest), threshold**2) else None
        if change > _SLOWEST * before:
            break
    return None


def _threshold_large(A: Array, threshold: float, out: Array) -> Status:
    with np.errstate(over="ignore"):
        size = float(np.linalg.norm(A))
    if 1e-8 < size < 1e8 or not A.any():
        _threshold_moderate(tall(A), min(threshold, 2 * size), size or 1.0, out)
    elif np.isfinite(A).all():
        unit = unit_of(A)
        _threshold_large(A / unit, threshold / unit, out)
        out *= unit
    else:
        out.fill(math.nan)
        return Status.NOT_FINITE
    return Status.CONVERGED


def _threshold_moderate(A: Array, threshold: float, size: float, out: Array) -> None:
    """For a tall A whose Frobenius norm, `size`, is safe to square."""
    (m, n), thresholder = A.shape, Thresholder(*A.shape)
    allowed = size * nuclear.accuracy(A)
    # For a much taller matrix, the proof alone costs as much as the Gram route.
    may_be_few = m < 4 * n and size**2 < n * (_WIDEST * _quick_norm(A) ** 2 + threshold**2 / 3)
    if may_be_few and (factors := _proved_partial(A, threshold, 10 * allowed, thresholder)):
        return expand(factors, out)
    weights, right, values = thresholder.full(A, threshold, allowed)
    if len(values) * (2 * m - n) > m * n:  # so many are kept that one square product is cheaper
        return expand(Factors(A, right @ weights.T, values), out)
    return expand(Factors(A @ weights, right, values), out)


def _in_lanes(c: Chunk) -> None:
    stack, work = c_ordered(repeated(c.A, c.count)), thin_workspace(min(c.m, c.n))
    if thin_chunk(*stack, c.threshold, c.values, c.status, work):
        (_in_one_kernel if is_small(c.A.shape) else _through_blas)(c)


def _in_one_kernel(c: Chunk) -> None:
    nuclear.svt_chunk(c.A, c.threshold, c.values, c.status, nuclear.svt_workspace(c.m, c.n))


def _through_blas(c: Chunk) -> None:
    for i, _, (A, threshold) in instances(c, c.A, c.threshold):
        if c.status[i] == PENDING:
            c.status[i] = _threshold_large(A, float(threshold), c.values[i])


ROUTES = Routes[None](
    lanes=Route(
        _in_lanes,
        able=lambda c: min(c.m, c.n) <= _THIN_IN_BATCHES,
        pays=lambda c: min(c.m, c.n) <= _THIN + c.batch_count,
    ),
    kernel=Route(_in_one_kernel, pays=lambda c: is_small(c.A.shape)),
    blas=Route(_through_blas),
)


def solve(c: Chunk) -> None:
    c.status.fill(PENDING)
    ROUTES(c)
