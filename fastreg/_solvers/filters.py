"""Filters, their condition numbers and their risks, for a chunk of spectra."""

import numpy as np

from .._batch import Chunk, frozen, repeated
from .._inputs.containers import Array
from ..kernels.filters import conditions, risk
from ..kernels.filters.paths import filter_chunk, filter_workspace
from ..kernels.simd import LANES
from .routes import Route, Routes

# With fewer steps than these, lanes are better filled with instances, or else with one spectrum.
_SOME_STEPS, _FEW_STEPS = 64, 8
_ABSENT = frozen(np.empty(0))


def _blocks(c: Chunk) -> tuple[Array, ...]:
    return c.s, c.steps, c.step_size, c.l2, c.z0


def solve_filter(c: Chunk) -> None:
    filter_chunk(_blocks(c), c.status, c.stable_step, c.values, filter_workspace(c.r))


def _across_instances(c: Chunk) -> None:
    blocks = tuple(block if len(block) == 1 else repeated(block, c.count) for block in _blocks(c))
    work = conditions.condition_workspace(c.r, c.K)
    conditions.across_instances(blocks, c.weak_strong, c.status, c.stable_step, c.values, work)


def _from_filters(c: Chunk) -> None:
    z = np.empty((c.count, c.K, c.r))
    filter_chunk(_blocks(c), c.status, c.stable_step, z, filter_workspace(c.r))
    conditions.from_filters(c.s, z, c.weak_strong, c.values)


def _across_steps(c: Chunk) -> None:
    work = conditions.condition_workspace(c.r, 0)
    conditions.across_steps(_blocks(c), c.weak_strong, c.status, c.stable_step, c.values, work)


CONDITIONS = Routes(
    across_instances=Route(
        _across_instances,
        able=lambda c: len(c.steps) == 1,
        pays=lambda c: c.K < _SOME_STEPS and c.batch_count >= LANES,
    ),
    from_filters=Route(_from_filters, pays=lambda c: c.K < _FEW_STEPS),
    across_steps=Route(_across_steps),
)


def solve_condition(c: Chunk) -> None:
    CONDITIONS(c)


def solve_descent_risk(c: Chunk) -> None:
    _risk(c, c.steps, c.step_size, c.l2, c.stable_step)


def solve_ridge_risk(c: Chunk) -> None:
    _risk(c, c.l2s, _ABSENT, _ABSENT, np.empty(c.count))


def _risk(c: Chunk, path: Array, step_size: Array, l2: Array, stable_step: Array) -> None:
    model, curves = (c.s, c.signal, c.noise, path, step_size, l2), (c.bias2, c.variance, c.total)
    risk.risk_chunk(model, c.prediction, curves, c.status, stable_step, risk.risk_workspace(c.r))
