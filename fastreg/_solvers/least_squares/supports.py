"""Fits that may use only some columns: plain fits to copies of those, in groups of equal size."""

from copy import copy

import numpy as np

from ..._batch import ABSENT, Chunk, frozen, repeated, rows_for
from ..._inputs.containers import Array
from ...kernels.linalg.arrays import EPS
from ..designs import Designs, plain_rounding
from ..routes import Route, Routes
from . import routes
from .products import times
from .svd import orthogonal_factors

# So many supports on one design repay its QR, if that leaves at most this share of the rows.
_MANY_SUPPORTS, _FEWER_ROWS = 16, 0.7


def _by_size(c: Chunk) -> None:
    designs = max(map(len, (c.X, c.weights, c.support, c.l2)))
    support, run = repeated(c.support, designs) > 0, c.count // designs
    sizes, ranks = np.count_nonzero(support, axis=1), routes.ensure_ranks(c)
    rounding = plain_rounding(c.precision, c.p)[0]
    columns = np.ascontiguousarray(c.X.mT) if len(c.X) < designs else c.X.mT
    c.coef.fill(0)
    for size in np.unique(sizes).tolist():
        own = np.flatnonzero(sizes == size)
        which = (own[:, None] * run + np.arange(run)).ravel() if run > 1 else own
        # A column of zeros stands for none.
        places = (np.flatnonzero(support[own]) % c.p if size else 0 * own).reshape(len(own), -1)
        X = columns[(own * len(c.X) // designs)[:, None], places]
        part = copy(c)
        part.X, part.precision = (X if size else np.zeros_like(X)).mT, rounding[0, places]
        part.y = rows_for(c.y, which, c.count)
        part.weights, part.l2 = rows_for(c.weights, own, designs), rows_for(c.l2, own, designs)
        _solve_part(part, len(which), run)
        c.coef[which[:, None], repeated(places, len(which))] = part.coef
        c.intercept[which], c.status[which], ranks[which] = part.intercept, part.status, part.rank
    c.coef[np.isnan(c.intercept)] = np.nan


def _solve_part(part: Chunk, count: int, run: int) -> None:
    part.p, part.count, part.batch_count = part.X.shape[2], count, count
    part.per_design, part._once = run, None
    part.coef, part.intercept = np.empty((count, part.p), part.dtype), np.empty(count, part.dtype)
    part.status, part.rank = np.empty(count, np.int8), np.empty(count, np.int64)
    routes.solve(part)


def _factors(c: Chunk) -> tuple[Designs, Array, Array]:
    designs = Designs.of(c)
    basis, T, _, _ = orthogonal_factors(designs.matrices[0].astype(float), 0.0, designs.rounding[0])
    return designs, basis.T[None], T[None]


def _on_triangle(c: Chunk) -> None:
    """With X = Q·T, any columns of T fit Qᵀy as those of X fit y, and they are shorter."""
    designs, Q, T = c.shared(lambda: _factors(c))
    if not T.any():  # some column is not finite, which matters only to those that use it
        return _by_size(c)
    short, (y, means) = copy(c), designs.targets(c.y)
    short.X, short.y, short.n, short.dtype = T, frozen(times(y, Q)), T.shape[1], T.dtype
    short.weights, short.plain, short.centre, short.standardize = ABSENT, True, False, False
    short.precision = designs.rounding + c.n / 2 * EPS
    short.coef = np.empty(c.coef.shape)
    _by_size(short)
    with np.errstate(over="ignore"):
        designs.restore(c, short.coef, means)


SUPPORTS = Routes(
    triangle=Route(
        _on_triangle,
        able=lambda c: c.per_design >= c.count,
        pays=lambda c: len(c.support) >= _MANY_SUPPORTS and c.p <= _FEWER_ROWS * c.n,
    ),
    by_size=Route(_by_size),
)


def solve(c: Chunk) -> None:
    SUPPORTS(c)


def cost(c: Chunk) -> float:
    """Rough nanoseconds, were half the columns used."""
    rows = min(c.n, c.p) if c.per_design >= _MANY_SUPPORTS else c.n
    return 50 + c.n * c.p * 0.03 + rows * c.p * (0.2 + 0.001 * min(c.n, c.p))
