"""Norms and condition numbers, for a chunk of vectors or of matrices."""

import numpy as np

from .._batch import Chunk, repeated
from .._inputs.containers import Array
from ..kernels.linalg.norms import norm_chunk
from ..kernels.linalg.svd import summarise
from .least_squares import gram, spectra, svd


def solve_norm(c: Chunk) -> None:
    c.flag_nan(norm_chunk(repeated(c.x, c.count), c.order, c.values))


def small_norms(x: Array, order: int) -> Array | None:
    """Without the driver, for a plain vector or rows of them. None if any is not finite."""
    rows = x if x.ndim == 2 else x[None]
    out = np.empty(len(rows), x.dtype)
    if not norm_chunk(rows, order, out):
        return None
    return out if x.ndim == 2 else out[0]


def solve_cond(c: Chunk) -> None:
    c.flag_nan(summarise(gram.singular_values(c.A, c.batch_count), True, c.values))


def solve_nuclear(c: Chunk) -> None:
    c.flag_nan(summarise(gram.singular_values(c.x, c.batch_count), False, c.values))


def norm_cost(c: Chunk) -> float:
    return 1 + 0.1 * c.p


def spectrum_cost(c: Chunk) -> float:
    in_lanes = gram.suits_lanes((c.n, c.p), c.batch_count)
    return spectra.lanes_cost(c) if in_lanes else svd.cost(c.n, c.p, vectors=False)


def spectrum_scratch(c: Chunk) -> float:
    return 8 * min(c.n, c.p) * (1 if gram.suits_lanes((c.n, c.p), c.batch_count) else min(c.n, c.p))
