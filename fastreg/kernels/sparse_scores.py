"""Held-out scores on a sparse X."""

import numpy as np

from .chunks import row
from .compiler.jit import Array, allocating
from .linalg.sparse_matrix import Lines
from .linalg.sparse_products import sum_lines
from .losses import Loss
from .newton.rows import sum_rows


@allocating
def sparse_held_out_errors(
    loss: Loss,
    X: Lines,
    y: Array,
    offset: Array,
    held: Array,
    paths: tuple[Array, Array],
    out: Array,
) -> None:
    """As `selection.held_out_errors`."""
    (coef, intercept), (count, A), eta = paths, out.shape, np.empty((1, X.length))
    for i in range(count):
        rows = y[row(y, i, count) :][:1], held[row(held, i, count) :][:1]
        known = offset[row(offset, i, count) :][:1]
        for a in range(A):
            sum_lines(X, coef[i, a], eta[0])
            for k in range(X.length):
                eta[0, k] += intercept[i, a]
            sum_rows(loss, eta, *rows, known, out[i, a:], eta[:0], eta[:0])
