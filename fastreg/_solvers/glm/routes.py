"""Which solver takes a chunk of `glm`, or of `ols` with errors, and what that costs."""

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.containers import Array
from ...kernels.losses import NAMED, Custom
from ...kernels.newton.columns import Shared
from ...kernels.newton.group import FAINT
from ...kernels.newton.lanes import CLASSICAL, Solutions, Spreads, newton_in_lanes, newton_words
from ...kernels.simd import LANES
from ...kernels.status import PENDING
from ..designs import Designs
from ..least_squares import spectra
from ..least_squares.products import over, times
from ..newton import problems_of
from ..routes import Route, Routes
from .errors import fit_with_errors
from .general import fit_generally, sum_deviance
from .information import used_columns

# Beyond these, a register's worth of problems leaves the caches; a few must stay nearer.
_LANES_COLUMNS, _LANES_ELEMENTS, _FEW_LANES_ELEMENTS = 100, 100_000, 3000
# The products of a shared X's columns, in pairs, are kept up to this many.
_MOST_PAIRS = 4_000_000
# The relative error that a fit in float64 may leave in each row.
_SUMMED_PRECISION = 1e-13
_FIELDS = "coef", "intercept", "deviance", "n_iter", "status"
_SPREADS = "stderr", "intercept_stderr", "dof", "null_deviance"


def cost(c: Chunk) -> float:
    passes = 1 / c.per_design if c.loss.is_squared() else 8
    sums = 0.25 if c.loss.is_squared() and c.errors == CLASSICAL else 1  # which needs no residuals
    return 50 + c.n * (sums * (2 + 0.1 * c.p) + passes * (c.p + 4) * (0.3 + 0.01 * c.p))


def scratch(c: Chunk) -> float:
    return 0 if _lanes_pay(c) or _sharing_pays(c) else 8 * c.n * (1 + c.p / c.per_design)


def least_chunk(c: Chunk) -> int:
    return spectra.least_chunk(c) if c.loss.is_squared() else 1


def _in_general(c: Chunk) -> None:
    if c.errors is None:
        fit_generally(c)
        sum_deviance(c)
    else:
        fit_with_errors(c)


@np.errstate(all="ignore")
def _shared_columns(c: Chunk) -> Shared:
    X = used_columns(c)
    (means,), (factors,) = Designs(X, c.weights, c.centre, True, c.precision).columns()
    centred = np.c_[X[0] - means, np.ones((c.n, int(c.centre)))]
    centred[c.weights[0] == 0] = 0
    deviations, (first, second) = over(1, factors), np.triu_indices(centred.shape[1])
    means = np.r_[np.where(deviations < FAINT * abs(means), np.nan, means), 0]
    ridge = np.r_[deviations**2 if c.standardize else np.ones(c.p), 0]
    pairs = np.multiply(centred[:, first], centred[:, second], order="C")
    return Shared(np.ascontiguousarray(centred), pairs, means, ridge, pairs[:0])


def _on_shared_columns(c: Chunk) -> None:
    shared = c.shared(lambda: _shared_columns(c), "pairs")
    _in_lanes(c, shared._replace(sums=np.empty((LANES, shared.pairs.shape[1]))))


def _in_lanes(c: Chunk, shared: Shared | None = None) -> None:
    problems, options = problems_of(c, c.l2, c.support, c.contrasts)
    out = Solutions(*(getattr(c, name) for name in _FIELDS))
    spreads = None if c.errors is None else Spreads(c.errors, *(getattr(c, n) for n in _SPREADS))
    work = np.empty(newton_words(shared, c.n, c.p, c.C if spreads else 0, c.contrasts.size > 0))
    c.status.fill(PENDING)
    newton_in_lanes(c.loss, shared, problems, options, out, spreads, work)
    c.rank[:] = repeated(c.support.sum(1), c.count) if c.support.size else c.p
    if np.count_nonzero(c.status):
        outputs = *_FIELDS, "rank", *(_SPREADS if spreads else ())
        c.solve_pending(_in_general, 16 * c.n * c.p, outputs)


def _has_plain_newton(c: Chunk) -> bool:
    return c.loss in NAMED.values()


def _sharing_pays(c: Chunk) -> bool:
    return not c.loss.is_squared() and c.per_design >= LANES and c.n * c.p**2 <= 2 * _MOST_PAIRS


def _lanes_pay(c: Chunk) -> bool:
    if c.loss.is_squared() and c.per_design >= LANES:  # one factorisation serves them all
        return False
    most = _LANES_ELEMENTS if c.batch_count >= LANES else _FEW_LANES_ELEMENTS
    return c.p <= _LANES_COLUMNS and c.n * c.p <= most


ROUTES = Routes(
    sparse=Route(_in_general, lambda c: c.sparse_x),
    shared=Route(
        _on_shared_columns,
        lambda c: _has_plain_newton(c) and c.per_design >= c.count,
        _sharing_pays,
    ),
    lanes=Route(_in_lanes, _has_plain_newton, _lanes_pay),
    general=Route(_in_general),
)


def _weighted_sum(c: Chunk, power: int) -> Array:
    """Of y, or of its squares."""
    y = weighted = repeated(c.y, c.count)
    if c.weights.size:
        weights = repeated(c.weights, c.count)
        weighted = weights * (y := np.where(weights > 0, y, 0))
    return weighted.sum(1) if power == 1 else np.vecdot(y, weighted)


def _void_exact_fits(c: Chunk) -> None:
    """A ratio of rounding errors, as a constant y gives, must not pass for a discovery."""
    likelihood = _has_plain_newton(c) and not c.loss.is_squared()
    if likelihood:
        rounding = _SUMMED_PRECISION * _weighted_sum(c, 1)
    else:
        squares = _weighted_sum(c, 2) if c.squares is None else c.squares
        rounding = max(4 * np.finfo(c.dtype).eps, _SUMMED_PRECISION) ** 2 * squares
    if (exact := (c.deviance <= rounding) & (rounding < np.inf)).any():
        c.r2[exact & (c.null_deviance <= rounding)] = np.nan
        if not (likelihood and c.errors == CLASSICAL):  # which assumes the noise
            c.statistic[exact] = np.nan


def solve(c: Chunk) -> None:
    for name in {"n_iter", "rank"} - vars(c).keys():
        setattr(c, name, np.empty(c.count, np.int64))
    if c.errors is None:
        return ROUTES(c)
    c.null_deviance, c.squares = np.empty(c.count), None
    with np.errstate(all="ignore"):
        ROUTES(c)
        effect = times(c.coef, c.contrasts.mT, c.effect) if c.contrasts.size else c.coef
        np.divide(effect, c.stderr, out=c.statistic)
        c.r2[:] = np.nan if isinstance(c.loss, Custom) else 1 - c.deviance / c.null_deviance
        _void_exact_fits(c)
    c.test_dof[:] = c.dof if c.student else np.inf
