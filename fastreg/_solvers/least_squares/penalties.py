"""Ridge at many penalties for each design, from one diagonalisation."""

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.checks import Array
from ...kernels.least_squares import leave_one_out
from ...kernels.status import PENDING, Status
from ..designs import Designs, times
from .solvers import by_qr
from .spectrum import Spectra

# Up to this condition number of XᵀX + l2·I, its eigenvectors give errors of about 1e-12 at most.
_WELL_CONDITIONED = 1e4


@np.errstate(all="ignore")
def solve_penalties(c: Chunk) -> None:
    designs = c.shared(lambda: Designs.of(c), "designs")
    y, means = designs.targets(c.y)
    c.status.fill(Status.CONVERGED)
    out = c.coef if designs.plain else np.empty(c.coef.shape)
    if len(designs.matrices) == 1 and c.l2.all() and _by_gram(c, designs, y, out):
        designs.restore(c, out, means)
    else:
        designs.restore(c, _by_svd(c, designs, y), means)


def _by_gram(c: Chunk, designs: Designs, y: Array, out: Array) -> bool:
    """Solve at a third of the SVD's cost, if that is accurate."""
    X, s, vectors = c.shared(lambda: _diagonalise(np.asarray(designs.matrices, float)), "gram")
    low, high = s[0, [0, -1]] ** 2 + c.l2.min()
    if not 1e-100 < high < min(_WELL_CONDITIONED * low, low / designs.worst[0], 1e100):
        return False
    coordinates = times(times(y, X) if c.n >= c.p else y, vectors) / s
    shrunk = np.empty((c.count, s.size))
    leave_one_out.apply_ridge(s, c.l2, coordinates, shrunk)
    if c.n >= c.p:
        times(shrunk, vectors.mT, out)
    else:
        times(times(shrunk, vectors.mT), X, out)
    return True


def _diagonalise(X: Array) -> tuple[Array, Array, Array]:
    """X, its singular values, rising and kept above 0, and the eigenvectors of its Gram matrix."""
    A = X[0] if X.shape[1] >= X.shape[2] else X[0].T
    gram = A.T @ A
    if not (np.isfinite(gram).all() and gram.max() > 1e-200):
        return X, np.full((1, 1), np.nan), gram
    values, vectors = np.linalg.eigh(gram)
    return X, np.sqrt(np.maximum(values, 1e-20 * values[-1]))[None], vectors[None]


def _by_svd(c: Chunk, designs: Designs, y: Array) -> Array:
    spectra = c.shared(lambda: Spectra(designs, c.per_design), "svd")
    solution, s = spectra.ridge(spectra.coordinates(y), c.l2, c.count), spectra.s
    # Without a penalty, a rank that is in doubt must be that of `ols`.
    doubtful = s[:, -1] <= 1e4 * designs.worst * s[:, 0]
    if doubtful.any() and not c.l2.all():
        c.status[repeated(doubtful, c.count) & (repeated(c.l2, c.count) == 0)] = PENDING
        by_qr(c, designs.matrices, y, designs.blur, solution, np.empty(c.count, np.int64))
    return solution
