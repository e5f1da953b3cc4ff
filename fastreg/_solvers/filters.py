"""Filters, their condition numbers and their risks, for a chunk of spectra."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .._batch import ABSENT, Chunk, frozen, repeated
from .._inputs.containers import Array
from ..kernels.filters import conditions, momentum, risk
from ..kernels.filters.paths import filter_chunk, filter_workspace
from ..kernels.filters.spectra import Descents, check_spectra
from ..kernels.proximal.step import ACCELERATED_LIMIT
from ..kernels.simd import LANES
from ..kernels.status import Status
from .routes import Route, Routes

# With fewer steps than these, lanes are better filled with instances, or else with one spectrum.
_SOME_STEPS, _FEW_STEPS = 64, 8
# Up to so many terms in an instance's risks, its fixed costs outweigh them.
_FEW_TERMS = 96
# Elements of filters that are held at once, where only their extremes or sums are wanted.
_HELD = 2**17
_NO_SCALAR = frozen(np.empty(0))
_NESTEROV = frozen(np.array([momentum.NESTEROV]))


def betas_of(c: Chunk) -> Array:
    """The block that tells kernels of the momentum. It is empty for none."""
    return _NESTEROV if c.nesterov else c.momentum


def stable_decay(betas: Array) -> Array:
    """The largest a·(s² + l2) at which descent does not diverge."""
    return np.where(betas < 0, ACCELERATED_LIMIT, 2 + 2 * betas) if betas.size else np.array([2.0])


def momentum_cost(c: Chunk) -> float:
    """Rough nanoseconds that it adds for each element of a filter."""
    return c.has_momentum * 0.2 * (c.K + 20 + min(c.longest, 1e9))


def filter_cost(c: Chunk) -> float:
    return 10 + (0.5 * (c.K + 4) + momentum_cost(c)) * c.r


def condition_cost(c: Chunk) -> float:
    return (0.1 * c.K + 2 + momentum_cost(c)) * (c.r + 4)


def condition_scratch(c: Chunk) -> float:
    return 32 * c.K * (c.has_momentum and c.weak_strong)


def ridge_risk_cost(c: Chunk) -> float:
    return 20 + (c.K + 4) * (c.r + 2)


def descent_risk_cost(c: Chunk) -> float:
    return 20 + (c.K + 4 + 10 * momentum_cost(c)) * (c.r + 2)


def descent_risk_scratch(c: Chunk) -> float:
    return 32 * c.K * min(c.r, 4 * LANES) * c.has_momentum


def in_rising_order(steps: Array, out: Array, solve: Callable[[Array], None]) -> None:
    """Call `solve` with the steps sorted; then put `out`, (count, K, ...), in their own order."""
    if (steps[:, 1:] >= steps[:, :-1]).all():
        return solve(steps)
    solve(frozen(np.sort(steps)))
    places = repeated(steps.argsort().argsort(), len(out))
    out[:] = out[np.arange(len(out))[:, None], places]


def fill_filters(c: Chunk, chunk: Descents, z: Array, status: Array, stable_step: Array) -> None:
    """z is (count, K, r)."""
    if not c.has_momentum:
        return filter_chunk(chunk, status, stable_step, z, filter_workspace(z.shape[2]))

    def solve(steps: Array) -> None:
        blocks, work = chunk._replace(steps=steps), momentum.momentum_workspace(1)
        momentum.filters_with_momentum(blocks, betas_of(c), z, work, c.control)

    in_rising_order(chunk.steps, z, solve)
    _check(c, chunk, z, status, stable_step)


@np.errstate(all="ignore")
def _check(c: Chunk, chunk: Descents, values: Array, status: Array, stable_step: Array) -> None:
    """Momentum changes the stable step by a factor."""
    rows = max(len(chunk.step_size), len(betas_of(c)))
    factor = repeated(stable_decay(betas_of(c)) / 2, rows)
    step_size = frozen(repeated(chunk.step_size, rows) / factor)
    check_spectra(chunk.s, step_size, chunk.l2, chunk.z0, status, stable_step)
    if status.any():
        stable_step *= repeated(factor, len(status))
        values[status == Status.NOT_FINITE] = np.nan


def _descents(c: Chunk) -> Descents:
    return Descents(c.s, c.steps, c.step_size, c.l2, c.z0)


def _one_or_all(c: Chunk, blocks: Iterable[Array]) -> list[Array]:
    return [block if len(block) <= 1 else repeated(block, c.count) for block in blocks]


def solve_filter(c: Chunk) -> None:
    fill_filters(c, _descents(c), c.values, c.status, c.stable_step)


def _in_parts(c: Chunk, chunk: Descents) -> Iterator[tuple[slice, Array]]:
    """The filters, for a part of each spectrum at a time. The chunk's status is left alone."""
    size, status = max(_HELD // (c.count * c.K), 4 * LANES), np.empty(c.count, np.int8)
    for first in range(0, chunk.s.shape[1], size):
        part = slice(first, first + size)
        own = chunk._replace(s=frozen(chunk.s[:, part]), z0=frozen(chunk.z0[:, part]))
        z = np.empty((c.count, c.K, own.s.shape[1]))
        fill_filters(c, own, z, status, np.empty(c.count))
        yield part, z


def _momentum_across_instances(c: Chunk) -> None:
    def solve(steps: Array) -> None:
        betas, *blocks = _one_or_all(c, (betas_of(c), *_descents(c)._replace(steps=steps)))
        work = momentum.momentum_workspace(c.r)
        momentum.conditions_with_momentum(Descents(*blocks), betas, c.values, work, c.control)

    in_rising_order(c.steps, c.values, solve)
    _check(c, _descents(c), c.values, c.status, c.stable_step)


@np.errstate(all="ignore")
def _momentum_from_filters(c: Chunk) -> None:
    chunk = _descents(c)
    if c.weak_strong:
        s, z0 = repeated(c.s, c.count), repeated(c.z0, c.count)
        ends = np.stack([abs(s).argmin(axis=1), abs(s).argmax(axis=1)], axis=1)
        s, z0 = (frozen(np.take_along_axis(a, ends, 1)) if a.size else a for a in (s, z0))
        ((_, z),) = _in_parts(c, chunk._replace(s=s, z0=z0))
        c.values[:] = z[..., 0] / z[..., 1]
    else:
        high, low = np.zeros(c.values.shape), np.full(c.values.shape, np.inf)
        for _, z in _in_parts(c, chunk):
            high, low = np.maximum(high, abs(z).max(axis=2)), np.minimum(low, abs(z).min(axis=2))
        c.values[:] = np.where(low == 0, np.inf, high / low)
    _check(c, chunk, c.values, c.status, c.stable_step)


def _across_instances(c: Chunk) -> None:
    blocks = Descents(*_one_or_all(c, _descents(c)))
    work = conditions.condition_workspace(c.r, c.K)
    conditions.across_instances(blocks, c.weak_strong, c.status, c.stable_step, c.values, work)


def _from_filters(c: Chunk) -> None:
    z = np.empty((c.count, c.K, c.r))
    filter_chunk(_descents(c), c.status, c.stable_step, z, filter_workspace(c.r))
    conditions.from_filters(c.s, z, c.weak_strong, c.values)


def _across_steps(c: Chunk) -> None:
    work = conditions.condition_workspace(c.r, 0)
    conditions.across_steps(_descents(c), c.weak_strong, c.status, c.stable_step, c.values, work)


CONDITIONS = Routes(
    across_instances=Route(
        _across_instances,
        able=lambda c: len(c.steps) == 1,
        pays=lambda c: c.K < _SOME_STEPS and c.batch_count >= LANES,
    ),
    from_filters=Route(_from_filters, pays=lambda c: c.K < _FEW_STEPS),
    across_steps=Route(_across_steps),
)
MOMENTUM_CONDITIONS = Routes(
    across_instances=Route(
        _momentum_across_instances,
        able=lambda c: len(c.steps) == 1 and not c.weak_strong,
        pays=lambda c: c.batch_count >= LANES or c.r <= 4,
    ),
    from_filters=Route(_momentum_from_filters),
)


def solve_condition(c: Chunk) -> None:
    (MOMENTUM_CONDITIONS if c.has_momentum else CONDITIONS)(c)


@np.errstate(all="ignore")
def solve_descent_risk(c: Chunk) -> None:
    if not c.has_momentum:
        return _risk(c, c.steps, c.step_size, c.l2, c.stable_step)
    chunk, sums = Descents(c.s, c.steps, c.step_size, c.l2, ABSENT), np.zeros((2, c.count, c.K))
    s, signal = (repeated(block, c.count)[:, None].astype(float) for block in (c.s, c.signal))
    weights = s if c.prediction else np.ones_like(s)
    for part, z in _in_parts(c, chunk):
        sizes = (weights * signal)[..., part]
        missed = np.where(sizes == 0, 0, (1 - s[..., part] * z) * sizes)  # even if z has diverged
        passed = z * weights[..., part]
        sums += np.vecdot(missed, missed), np.vecdot(passed, passed)
    sums[1] *= repeated(c.noise, c.count)[:, None] ** 2
    _check(c, chunk._replace(z0=c.signal), sums.swapaxes(0, 1), c.status, c.stable_step)
    c.bias2[:], c.variance[:], c.total[:] = *sums, sums.sum(axis=0)


def solve_ridge_risk(c: Chunk) -> None:
    _risk(c, c.l2s, _NO_SCALAR, _NO_SCALAR, np.empty(c.count))


def _risk(c: Chunk, path: Array, step_size: Array, l2: Array, stable_step: Array) -> None:
    model = risk.Model(c.s, c.signal, c.noise, path, step_size, l2)
    RISKS(c, model, risk.Curves(c.bias2, c.variance, c.total, c.status, stable_step))


def _risks_across_instances(c: Chunk, model: risk.Model, out: risk.Curves) -> None:
    model, work = risk.Model(*_one_or_all(c, model)), risk.risk_workspace(1, c.K)
    risk.risk_across_instances(model, c.prediction, out, work)


def _risks_one_by_one(c: Chunk, model: risk.Model, out: risk.Curves) -> None:
    risk.risk_chunk(model, c.prediction, out, risk.risk_workspace(c.r, 0))


RISKS = Routes(
    across_instances=Route(
        _risks_across_instances,
        able=lambda c, model, *_: len(model.path) == 1,
        pays=lambda c, *_: (c.K + 2) * c.r <= _FEW_TERMS and c.batch_count >= LANES,
    ),
    one_by_one=Route(_risks_one_by_one),
)
