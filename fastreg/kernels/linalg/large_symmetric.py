"""LAPACK on the lower triangle of a large float64 matrix, without NumPy's copies or SciPy's GIL."""

import numpy as np

from ..compiler.jit import Array, allocating, kernel
from .lapack import routine

_potrf, _syevr, _syrk = routine("potrf"), routine("syevr"), routine("syrk", "blas")


@kernel
def add_gram(A: Array, G: Array) -> None:
    """G += AᵀA, for C-ordered arrays."""
    _syrk((ord("U"), ord("N"), len(G), len(A), 1.0, A, len(G), 1.0, G, len(G)))


@allocating
def is_below(G: Array, bound: float) -> bool:
    """Whether a Cholesky factorisation proves every eigenvalue below `bound`. Destroys G."""
    for i in range(len(G)):
        for j in range(i):
            G[i, j] = -G[i, j]
        G[i, i] = bound - G[i, i]
    info = np.zeros(1, np.int32)
    _potrf((ord("U"), len(G), G, len(G), info))
    return info[0] == 0


@allocating
def all_eigenpairs(G: Array) -> tuple[Array, Array]:
    """The eigenvalues in rising order, and the eigenvectors as columns. Destroys G."""
    n = len(G)
    values, rows, work = np.empty(n), np.empty((n, n)), np.empty(96 * n)
    integers, info = np.empty((2, 10 * n), np.int32), np.zeros(2, np.int32)
    problem = (ord("V"), ord("A"), ord("U"), n, G, n, 0.0, 0.0, 0, 0, 0.0)
    found = (info[1:], values, rows, n, integers[0])
    _syevr((*problem, *found, work, len(work), integers[1], 10 * n, info))
    if info[0]:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return values, rows.T
