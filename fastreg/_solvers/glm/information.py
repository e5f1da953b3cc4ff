"""The information matrix H = Xᵀ·diag(weights)·X of each design, at any rank and conditioning."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..._batch import Chunk, repeated, rows_for
from ..._inputs.containers import Array
from ...kernels.newton.errors import HOLDS_CONSTANT
from ..designs import Designs
from ..least_squares.products import over
from ..least_squares.svd import truncated_svd

# Up to this mean variance inflation, a Gram matrix gives twelve digits.
_WELL_CONDITIONED = 100.0
# Squares between this and its reciprocal can be multiplied and divided freely.
_SAFE = 1e-100


def used_columns(c: Chunk) -> Array:
    """X with 0 in the columns outside the support, which may hold anything."""
    if not c.support.size:
        return c.X
    count = max(len(c.X), len(c.support))
    return np.where(repeated(c.support, count)[:, None] > 0, repeated(c.X, count), 0)


def _inverse_root(Z: Array, worst: float) -> Array | None:
    """W with WᵀW = (ZᵀZ)⁻¹, if the Gram matrix gives that accurately."""
    gram = Z.T @ Z
    squares = gram.diagonal()
    if not (_SAFE < squares.min() <= squares.max() < 1 / _SAFE and worst < 0.1 / _WELL_CONDITIONED):
        return None
    root, failed = dpotrf(gram, lower=True)
    if failed:
        return None
    inverse = dtrtri(root, lower=True)[0]
    return inverse if (inverse * inverse @ squares).mean() <= _WELL_CONDITIONED else None


class Information:
    """`whitener` is W, with WᵀW = H⁻¹ on the part of the staged columns that H determines."""

    def __init__(self, c: Chunk, weights: Array) -> None:
        self.X, self.weights = used_columns(c), weights
        self.designs = designs = Designs(
            self.X.astype(float, copy=False), weights, c.centre, False, c.precision
        )
        count, _, p = designs.matrices.shape
        self.means, self.weight = repeated(designs.columns()[0], count), designs.summaries["weight"]
        self.whitener, self.rank = np.zeros((count, p, p)), np.full(count, p)
        #: Designs that did not need an SVD; and for those that did, what `determines` needs.
        self.sound, self._spans = np.zeros(count, bool), dict[int, tuple[Array, Array, float]]()
        worst = repeated(designs.worst, count)
        for d, Z in enumerate(designs.matrices):
            if (inverse := _inverse_root(Z, worst[d])) is not None:
                self.whitener[d], self.sound[d] = inverse, True
        if not self.sound.all():
            self._by_svd(np.flatnonzero(~self.sound), worst)
        self.holds_constant = np.full(count, True) if c.centre else self._holds_constant()

    def _by_svd(self, which: Array, worst: Array) -> None:
        Z, count = self.designs.matrices[which], len(self.sound)
        scales = over(1, abs(Z).max(axis=1))
        rounding = rows_for(self.designs.rounding, which, count)
        _, s, v = truncated_svd(Z * scales[:, None], rounding, count)
        self.whitener[which, : s.shape[1]] = over(v * scales[:, None], s[..., None])
        self.rank[which] = (s > 0).sum(axis=1)
        for k, d in enumerate(which.tolist()):
            if self.rank[d] < Z.shape[2]:
                self._spans[d] = v[k, : self.rank[d]], scales[k], np.sqrt(worst[d])

    def _holds_constant(self) -> Array:
        Z, roots = self.designs.matrices, self.designs.roots
        if roots.size:
            roots = np.where(
                np.arange(Z.shape[1]) < self.designs.summaries["rows"][:, None],
                roots[:, : Z.shape[1]],
                0,
            )
        sums = np.vecmat(roots if roots.size else np.ones(Z.shape[1]), Z)
        within = np.square(np.matvec(self.whitener, sums)).sum(axis=1)
        return within > (1 - HOLDS_CONSTANT) * self.weight

    def whitened(self, rows: Array) -> Array:
        """Each row a of a stack, as a vector whose squared length is aᵀH⁻¹a."""
        return rows @ repeated(self.whitener, len(rows)).mT

    def determines(self, rows: Array) -> Array:
        """Whether each row's product with w is the same for all w that fit equally well."""
        known, run = np.ones(rows.shape[:2], bool), len(rows) // len(self.rank)
        for d, (v, scales, doubt) in self._spans.items():
            own = slice(d * run, (d + 1) * run)
            scaled = rows[own] * scales
            outside = np.linalg.norm(scaled - scaled @ v.T @ v, axis=2)
            known[own] = outside <= doubt * np.linalg.norm(scaled, axis=2)
            known[own] &= ~rows[own][..., scales == 0].any(axis=2)
        return known
