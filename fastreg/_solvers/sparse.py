"""A sparse X: the form that kernels take, its norm, ridge, and what its products cost."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._batch import Chunk, Job, frozen
from .._batch.job import R
from .._batch.resources import usable_memory
from .._inputs.containers import Array
from ..kernels.least_squares.conjugate_gradient import krylov_words, sparse_krylov_chunk
from ..kernels.least_squares.sparse_ridge import (
    Regressions,
    RidgeFits,
    retry_ridge,
    retry_words,
    sparse_ridge,
    sparse_ridge_words,
)
from ..kernels.linalg.lipschitz import TIGHT, lipschitz_chunk, lipschitz_words
from ..kernels.simd import LANES
from ..kernels.status import Status
from .designs import plain_rounding
from .filters import in_rising_order
from .least_squares.stepping import spectral_norm

# A product with a register of vectors takes about as long as with this many, one by one.
_LEAST_FOR_LANES = 3
# Up to this order, all singular values cost about as little as Lanczos's method takes for one.
_SMALL_ORDER = 400
# That method's relative error in the norm, and the margin that covers it many times over.
_ROUGH_NORM, _MARGIN = 1e-3, 1.01
_USUAL_STEPS, _MOST_RIDGE_STEPS = 100, 100_000
# The most numbers that ridge may keep to make its steps orthogonal.
_LARGEST_BASIS = 2**24
#: Of gradient descent, which has no closed form on a sparse X.
MOST_STEPS = 10**7


def lanes_for(targets: int, dtype: Any = np.float64) -> tuple[int, ...]:
    """The last axis of the vectors, for so many targets of one design."""
    return (8 * LANES // np.dtype(dtype).itemsize,) if targets >= _LEAST_FOR_LANES else ()


def product_cost(c: Chunk) -> float:
    """Rough nanoseconds for one product with X and one with its transpose."""
    return 2 * c.X.size + 8 * c.p + 2 * c.n


def least_chunk(c: Chunk) -> int:
    return min(c.per_design, 8 * LANES // c.dtype.itemsize) if c.sparse_x else 1


def _scratch(c: Chunk) -> float:
    return 8 * (2 * c.n + 6 * c.p)


def job_for_sparse(job: Job[R], solve: Callable[[Chunk], None], **changes: Any) -> Job[R]:
    """The same function, by iterations on a sparse X."""
    costs: dict[str, Any] = {
        "cost": iterations_cost,
        "least_chunk": least_chunk,
        "scratch": _scratch,
    }
    return replace(job, solve=solve, takes_sparse=True, **costs, **changes)


@np.errstate(all="ignore")
def squared_norm_bound(X: Any, dtype: Any, tight: bool) -> float:
    """As for a dense X; NaN if it is not finite or its squares vanish."""
    if not 0 < (size := abs(X.data).max(initial=0)) < np.inf:
        return 0 * size
    X = X / size
    if min(X.shape) > _SMALL_ORDER:
        bound = (
            spectral_norm(X) ** 2 * TIGHT if tight else spectral_norm(X, _ROUGH_NORM) ** 2 * _MARGIN
        )
        return bound * size**2 or math.nan
    squares = np.linalg.eigvalsh((X.T @ X if X.shape[0] >= X.shape[1] else X @ X.T).toarray())
    bounds = np.array([squares[-1] * TIGHT], dtype)
    if not tight:  # the dense bound depends only on these, so the default steps are the same
        diagonal = frozen(np.diag(np.sqrt(squares.clip(0))).astype(dtype)[None])
        lipschitz_chunk(diagonal, bounds, np.empty(lipschitz_words(*diagonal.shape[1:], bounds)))
    return float(bounds[0]) * size**2 or math.nan


def solve_ridge(c: Chunk) -> None:
    X, lanes = c.X.lines, lanes_for(c.count // max(len(c.weights), len(c.support)))
    basis = min(c.n, c.p) * c.p
    can_retry, steps = basis <= _LARGEST_BASIS, _MOST_RIDGE_STEPS
    if can_retry:  # far more steps than the rank show that rounding holds them up
        steps = min(_USUAL_STEPS + 4 * min(c.n, c.p), steps)
    given = Regressions(c.y, c.weights, c.l2, c.support, c.centre, c.standardize, steps)
    out = RidgeFits(c.coef, c.intercept, c.status)
    sparse_ridge(X, given, lanes, out, np.empty(sparse_ridge_words(X, lanes)), c.control)
    if can_retry and (c.status == Status.MAX_ITER).any():
        retry_ridge(X, given, out, np.empty(retry_words(X)), c.control)


def conjugate_gradients(c: Chunk) -> None:
    X, rounding = c.X.lines, plain_rounding(c.precision, c.p)[0][0]
    most = float(c.steps.max())
    if 8 * (words := krylov_words(c.n, c.p, most, False)) > usable_memory():
        raise MemoryError(
            f"conjugate_gradient keeps a vector for each step, which needs {words / 2**27:,.1f} "
            "GiB: ask for fewer steps, or call ridge for the last iterate"
        )

    def solve(steps: Array) -> None:
        blocks = c.y, c.l2, steps, rounding
        sparse_krylov_chunk(X, blocks, most, c.values, c.status, np.empty(words), c.control)

    in_rising_order(c.steps, c.values, solve)


def iterations_cost(c: Chunk) -> float:
    return (1 + min(getattr(c, "longest", _USUAL_STEPS), MOST_STEPS)) * product_cost(c)
