"""The iterates of gradient descent: in closed form, or step by step where that costs less."""

import math
from copy import copy

import numpy as np

from ..._batch import ABSENT, Chunk, c_ordered, frozen, repeated
from ..._inputs.containers import Array
from ...kernels.filters.paths import filter_workspace
from ...kernels.filters.spectra import Descents
from ...kernels.least_squares import descent_lanes
from ...kernels.losses import Squared
from ...kernels.penalties import L1
from ...kernels.status import PENDING, Status
from .. import filters, pgd
from ..designs import Designs, plain_rounding
from ..routes import Route, Routes
from . import spectra, stepping
from .products import multiplied, over, times

_AS_PGD = {"loss": Squared(), "penalty": L1(), "l1": frozen(np.zeros(1)), "positive": False}
_AS_PGD |= dict.fromkeys(("weights", "offset", "penalty_factor", "low", "high"), ABSENT)
# Steps that take as long as finding the largest singular value.
_STEPS_FOR_NORM = 200
# Steps for each unknown, and targets for each design, up to which `pgd` beats the closed form.
_PGD_STEPS, _PGD_TARGETS = 4, 4
# From so many elements, a step on X outweighs the Python around it.
_LARGE = 50_000


def _spectra(c: Chunk) -> spectra.Spectra:
    # From this many steps on, it costs less to form the singular vectors than to do without.
    use = spectra.Use.of(c, factors=min(c.n, c.p) < c.K)
    svd = spectra.SPECTRA(Designs(c.X, ABSENT, False, False, c.precision), use)
    if c.per_design > 1:
        svd.u, svd.v = (tuple(a.astype(c.dtype, copy=False) for a in f) for f in (svd.u, svd.v))
    return svd


def _filters(c: Chunk, s: Array, z0: Array = ABSENT) -> tuple[Array, Array, Array]:
    """z (m, K, r), with each row's status and stable step."""
    count = max(map(len, (s, c.steps, c.step_size, c.l2, c.momentum)))
    s, l2 = repeated(s, count), repeated(c.l2, count)
    # In these units nothing overflows, and the default step is 1.
    unit = np.hypot(s[:, 0], np.sqrt(l2))
    unit[unit == 0] = 1
    step_size = repeated(c.step_size, count) * unit * unit if c.step_size.size else np.ones(1)
    blocks = s / unit[:, None], c.steps, step_size, l2 / unit / unit, z0 * unit[:, None]
    z = np.empty((count, c.K, s.shape[1]))
    status, stable = np.empty(count, np.int8), np.empty(count)
    filters.fill_filters(c, Descents(*map(frozen, blocks)), z, status, stable)
    z *= (1 / unit)[:, None, None]
    return z, status, stable / unit / unit


@np.errstate(all="ignore")
def _in_closed_form(c: Chunk) -> None:
    svd = c.shared(lambda: _spectra(c), "spectra")
    (designs, r), (z, status, stable_step) = svd.s.shape, _filters(c, svd.s)
    c.status.reshape(len(z), -1)[:] = status[:, None]
    c.stable_step.reshape(len(z), -1)[:] = stable_step[:, None]
    coordinates = repeated(svd.coordinates(repeated(c.y, designs)), c.count)
    narrow = z.astype(coordinates.dtype, copy=False)
    if c.count > 4 * r * len(z):  # the filters cost less applied to v than to each target
        paths = narrow.mT[..., None] * repeated(multiplied(svd.v), len(z))[:, :, None]
        times(coordinates, paths.reshape(len(z), r, -1), c.values.reshape(c.count, -1))
    else:
        filtered = narrow[:, None] * coordinates.reshape(len(z), -1, 1, r)
        svd.combine(filtered.reshape(-1, r), c.values.reshape(-1, c.p))
    finite = np.isfinite(coordinates).all(axis=1)
    if c.w0.size:
        c.values += _left_of_start(c, svd, z)
        finite &= repeated(np.isfinite(c.w0).all(axis=1), c.count)
    if not finite.all():
        c.status[~finite], c.values[~finite] = Status.NOT_FINITE, np.nan


def _in_lanes(c: Chunk) -> None:
    worst = plain_rounding(c.precision, c.p)[1]
    problems = descent_lanes.TallDesigns(*c_ordered(c.X), c.y, worst, c.step_size)
    work = descent_lanes.spectra_workspace(c.n, c.p, c.K), filter_workspace(c.p)
    steps = c.steps if len(c.steps) == 1 else repeated(c.steps, c.count)
    c.status.fill(PENDING)
    descent_lanes.descend_in_lanes(problems, steps, c.l2, c.values, c.status, *work)
    c.solve_pending(_in_closed_form, _closed_form_scratch(c))


def _fits_lanes(c: Chunk) -> bool:
    return not (c.has_momentum or c.has_start) and c.p >= c.K and spectra.has_own_lanes(c)


def _left_of_start(c: Chunk, svd: spectra.Spectra, z: Array) -> Array:
    """What remains of w0 at each step. Outside the span of v, only the penalty wears it down."""
    w0, s, l2, z = (repeated(block, c.count) for block in (c.w0, svd.s, c.l2, z))
    ends = np.stack([svd.s[:, 0], 0 * svd.s[:, 0]], axis=1)
    outside = repeated(_filters(c, ends, np.array([[0.0, 1.0]]))[0][..., 1:], c.count)
    inside = 1 - z * (s + over(l2[:, None], s))[:, None]
    start = over(svd.coordinates(times(w0, c.X.mT)), s)
    rest = svd.combine(((inside - outside) * start[:, None]).reshape(-1, s.shape[1]))
    return outside * w0[:, None] + rest.reshape(c.values.shape)


def _stepping_cost(c: Chunk) -> float:
    steps = c.longest + (0 if c.has_step else _STEPS_FOR_NORM / c.per_design)
    return steps * c.n * c.p * (0.06 + 0.3 / c.per_design)


def _closed_form_cost(c: Chunk) -> float:
    steps = filters.momentum_cost(c) if c.nesterov else 0
    return (
        spectra.cost(c) + (c.K * c.p * 0.03 + steps / c.per_design) * min(c.n, c.p) + 3 * c.K * c.p
    )


def _stepping_pays(c: Chunk) -> bool:
    # The closed form is seldom as dear as its estimate, which is for an ill-conditioned X.
    return c.n * c.p >= _LARGE and 3 * _stepping_cost(c) < _closed_form_cost(c)


def _by_pgd(c: Chunk) -> None:
    plain = copy(c)
    vars(plain).update(_AS_PGD, accelerate=c.nesterov)
    pgd.iterate(plain)
    if (failed := c.status != 0).any():  # it has a narrower range, and only bounds the stable step
        found = c.values.copy()
        _in_closed_form(c)
        c.values[~failed], c.status[~failed] = found[~failed], Status.CONVERGED


def _pgd_pays(c: Chunk) -> bool:
    few = c.per_design <= _PGD_TARGETS and c.longest <= _PGD_STEPS * min(c.n, c.p)
    return few and c.n * c.p < _LARGE


ROUTES = Routes(
    pgd=Route(
        _by_pgd,
        able=lambda c: c.has_step and not c.momentum.size and c.longest < math.inf,
        pays=_pgd_pays,
    ),
    stepping=Route(stepping.solve, able=lambda c: c.longest < math.inf, pays=_stepping_pays),
    lanes=Route(_in_lanes, able=_fits_lanes),
    closed_form=Route(_in_closed_form),
)


def solve(c: Chunk) -> None:
    ROUTES(c)


def cost(c: Chunk) -> float:
    if c.has_step and _pgd_pays(c):
        return _closed_form_cost(c) / 10
    if _stepping_pays(c):
        return _stepping_cost(c)
    return spectra.lanes_cost(c) * (1 + c.K / 20) if _fits_lanes(c) else _closed_form_cost(c)


def _closed_form_scratch(c: Chunk) -> float:
    return spectra.scratch(c) + 8 * c.K * min(c.n, c.p)


def scratch(c: Chunk) -> float:
    return 0 if _fits_lanes(c) else _closed_form_scratch(c)


def least_chunk(c: Chunk) -> int:
    return -(-spectra.least_chunk(c) // max(c.K // 16, 1))
