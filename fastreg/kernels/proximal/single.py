"""Proximal gradient descent on one problem, for users' own loops."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, allocating, inline, kernel
from ..linalg.arrays import copy, fill
from ..losses import Loss, as_loss
from ..penalties import Penalty, as_penalty
from ..simd.entries import has_entries, one_or_each
from ..simd.views import optional, shaped
from ..simd.workspace import arena, overflowed, stack, take
from ..status import Status, as_status
from .block import Plan
from .instances import Inputs, Outputs
from .rows import pgd_in_rows, rows_words
from .rows_design import WIDEST_GRAM

# Words that the kernel's own arrays may lose to cache lines.
_ALIGNMENT = 64


@inline
def _words(n: int, p: int, quadratic: bool, like: Array) -> tuple[int, int]:
    plan = Plan(
        n,
        p,
        per_design=1,
        products=0.0,
        quadratic=quadratic,
        accelerate=False,
        backtrack=False,
        weighted=True,
        positive=False,
        bounded=False,
    )
    return rows_words(plan, like)


@allocating
def pgd_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `pgd` on any problem of up to n rows and p columns, with any options."""
    like, side = np.empty(0, dtype), min(p, max(n, WIDEST_GRAM))
    factors, rest = _words(n, p, False, like)
    # A smaller problem may have a Gram matrix where the largest does without.
    return np.empty(factors + rest + _words(side, side, True, like)[0] + 3 * p + _ALIGNMENT)


@kernel
def pgd(
    X: Array,
    y: Array,
    l1: float,
    steps: int,
    coef: Array,
    work: Array,
    l2: float = 0.0,
    step_size: float = 0.0,
    accelerate: bool = False,
    loss: Loss | str = "squared",
    penalty: Penalty | None = None,
    weights: Array | None = None,
    offset: Array | None = None,
    penalty_factor: Array | None = None,
    bounds: tuple[Any, Any] | None = None,
    positive: bool = False,
) -> Status:
    """Take `steps` ISTA or FISTA steps from `coef`, in place. A step size of 0 is the default.

    The options are those of `fastreg.pgd`, and `work` comes from `pgd_workspace`.
    """
    (n, p), smooth, term, memory = X.shape, as_loss(loss), as_penalty(penalty), arena(work)
    rows, offsets = optional(weights, work), optional(offset, work)
    factors, limits = optional(penalty_factor, work), take(memory, (2, 1, p))
    backtrack = step_size == 0 and smooth.max_curvature() == np.inf
    bounded = positive or bounds is not None or penalty_factor is not None
    choices = smooth.is_squared(), bool(accelerate), backtrack, weights is not None
    plan = Plan(n, p, 1, float(steps), *choices, bool(positive), bool(bounded))
    sizes, iterate = rows_words(plan, X), take(memory, (1, 1, p), X)
    for_x, for_rest = take(memory, sizes[0]), take(memory, sizes[1])

    fits = len(y) == n and len(coef) == p and n * p > 0 and term.fits(p, plan.bounded)
    fits &= (weights is None or len(rows) == n) and (offset is None or len(offsets) == n)
    fits &= penalty_factor is None or len(factors) == p
    if bounds is not None:
        fits &= has_entries(bounds[0], p) and has_entries(bounds[1], p)
    if overflowed(memory) or not fits:
        return Status.BAD_SHAPE
    valid = l1 >= 0 and l2 >= 0 and step_size >= 0 and 0 <= steps < 2**62
    for factor in factors:
        valid &= factor >= 0
    if not valid:
        fill(coef, np.nan)
        return Status.NOT_FINITE
    for j in range(p):
        limits[0, 0, j] = -np.inf if bounds is None else one_or_each(bounds[0], j)
        limits[1, 0, j] = np.inf if bounds is None else one_or_each(bounds[1], j)

    l1s, l2s, step_sizes = stack(1, np.float64), stack(1, np.float64), stack(1, np.float64)
    wanted, order = shaped(stack(1, np.float64), (1, 1)), shaped(stack(1, np.intp), (1, 1))
    l1s[0], l2s[0], step_sizes[0], wanted[0, 0], order[0, 0] = l1, l2, step_size, int(steps), 0
    data, columns = (y[None], rows[None], offsets[None]), (factors[None], limits[0], limits[1])
    given_step = step_sizes[: 1 if step_size else 0]
    inputs = Inputs(*data, l1s, l2s, *columns, given_step, coef[None], wanted, order)
    out = Outputs(iterate, stack(1, np.intp), stack(1, np.float64))
    pgd_in_rows(smooth, term, X[None], inputs, plan, out, for_x, False, for_rest, l1s[:0])
    copy(iterate[0, 0], coef)
    return as_status(out.status[0])
