"""OLS and ridge on one X with each instance's own weights, as for gaps in y or a bootstrap."""

import math
from typing import Any

import numpy as np

from ..._batch import ABSENT, Chunk, frozen, repeated
from ..._inputs.containers import real_array
from ...kernels.least_squares.reweighted import Whitened, reweighted_workspace, solve_reweighted
from ...kernels.status import PENDING
from ..designs import Designs
from . import routes
from .products import aligned_zeros
from .svd import orthogonal_factors

# So many weightings repay the QR of X, while the products of its rows stay in the caches.
_LEAST_WEIGHTINGS, _MOST_PRODUCTS = 128, 1_000_000


def pays(X: Any, y: Any, weights: Any, l2: Any) -> bool:
    if weights is None or len(shape := real_array("X", X).shape) != 2:
        return False
    (n, p), count = shape, math.prod(real_array("weights", weights).shape[:-1])
    others = max(math.prod(real_array("y", y).shape[:-1]), real_array("l2", l2).size)
    return count >= max(_LEAST_WEIGHTINGS, others) and n > p and n * p * p <= 2 * _MOST_PRODUCTS


@np.errstate(all="ignore")
def _whitened(c: Chunk) -> Whitened | None:
    """None unless X is finite and of full rank."""
    designs, q = Designs(c.X, ABSENT, c.centre, False, c.precision), c.p + c.centre
    X = designs.matrices[0].astype(float, copy=False)
    basis, _, to_coef, rank = orthogonal_factors(X, 0.0, designs.rounding[0])
    if rank < c.p:
        return None
    Q, back = np.full((c.n, q), c.n**-0.5), np.zeros((c.p + 1, q))
    Q[:, : c.p], back[:-1, : c.p], back[-1, c.p :] = basis.T, to_coef.T, c.n**-0.5
    first, second = np.triu_indices(q)
    pairs = aligned_zeros(c.n, len(first))
    np.multiply(Q[:, first], Q[:, second], out=pairs[:, : len(first)])
    penalty = (back[:-1].T @ back[:-1])[first, second]
    return Whitened(Q, pairs, pairs.sum(axis=0), penalty, back, designs.columns()[0][0].copy())


def solve(c: Chunk) -> None:
    routes.ensure_ranks(c).fill(c.p)
    c.status.fill(PENDING)
    if design := c.shared(lambda: _whitened(c)):
        data = c.y, repeated(c.weights, c.count), frozen(c.l2[:, None])
        work = reweighted_workspace(*design.Q.shape)
        if not solve_reweighted(design, *data, c.coef, c.intercept, c.status, work):
            return
    c.solve_pending(_one_by_one, 16 * c.n * c.p)


def _one_by_one(c: Chunk) -> None:
    own = c.variant(weights=frozen(c.weights.astype(float, copy=False)))
    own.per_design = 1
    routes.solve(own)


def cost(c: Chunk) -> float:
    return 20 + c.n * (0.5 + 0.01 * c.p**2) + 0.01 * c.p**3
