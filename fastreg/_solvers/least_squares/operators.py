"""Ridge as one linear map from y to w, for a design and a penalty that many targets share."""

from typing import Any

import numpy as np

from ..._batch import Chunk, c_ordered, repeated
from ..._inputs.containers import Array
from ...kernels.least_squares import normal_equations
from ...kernels.status import Status
from ..designs import Designs
from .products import Chain, cheapest, through
from .svd import orthogonal_factors

# A map that magnifies errors by less may be multiplied out, or rounded to float32.
_BENIGN = 30
# Factors between this and its reciprocal leave room for the data within float32's range.
_FITS_FLOAT32 = 1e25


class Operator:
    def __init__(self, c: Chunk) -> None:
        self.designs = designs = Designs.of(c)
        X, l2, self.rank = designs.matrices, c.l2[0], min(c.n, c.p)
        lacks_ones = c.centre and c.n < c.p
        inverse = _inverse(with_ones(designs) if lacks_ones else X, l2, designs.worst[0])
        if inverse is None and X.dtype == np.float32:
            X = X.astype(np.float64)
            inverse = _inverse(X, l2, designs.worst[0])
        if inverse is not None:
            self.rank -= lacks_ones
            chain = cheapest((X, inverse) if c.n >= c.p else (inverse, X), c.per_design)
            self.chain = _narrowed(chain, c.dtype)
            return
        basis, _, back, self.rank = orthogonal_factors(X[0], l2, designs.rounding[0])
        self.chain = basis.T[None], back[None]
        if abs(back * np.linalg.norm(X[0], axis=0)).max() < _BENIGN:
            self.chain = _narrowed(cheapest(self.chain, c.per_design), c.dtype)

    def apply(self, c: Chunk) -> None:
        dtype = self.chain[-1].dtype
        y, means = self.designs.targets(repeated(c.y, c.count), dtype.type)
        c.status.fill(Status.CONVERGED)
        in_place = self.designs.plain or dtype == c.dtype
        self.designs.restore(c, through(y, self.chain, c.coef if in_place else None), means)
        if hasattr(c, "rank"):
            c.rank.fill(self.rank)
            c.rank[c.status.nonzero()] = 0


def _inverse(X: Array, l2: float, rounding: float) -> Array | None:
    """Of the system of the normal equations, if that is accurate without refinement."""
    order = min(X.shape[1:])
    inverse = np.empty((1, order, order), X.dtype)
    work = np.empty(normal_equations.normal_words(order, order, order + 1, inverse[0]))
    sound = normal_equations.invert_system(*c_ordered(X), l2, rounding, inverse[0], work)
    return inverse if sound else None


def _narrowed(chain: Chain, dtype: np.dtype[Any]) -> Chain:
    """In `dtype`, unless a factor is near the ends of its range."""
    if chain[-1].dtype != dtype and all(
        1 / _FITS_FLOAT32 < abs(a).max() < _FITS_FLOAT32 for a in chain
    ):
        return tuple(factor.astype(dtype) for factor in chain)
    return chain


def with_ones(designs: Designs) -> Array:
    """Wide, centred designs with a constant column, which fills the null direction of XXᵀ.

    That conditions the system, and changes no solution: X's own columns and y are orthogonal to it.
    """
    X, summaries = designs.matrices, designs.summaries
    present = np.arange(X.shape[1]) < summaries["rows"][:, None]
    size = np.sqrt(np.vecdot(X[:, 0], X[:, 0]) / summaries["weight"])
    ones = np.where(present, designs.roots[:, : X.shape[1]], 0) * size[:, None]
    return np.concatenate([X, ones[..., None]], axis=2)
