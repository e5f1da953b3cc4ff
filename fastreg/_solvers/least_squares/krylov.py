"""The iterates of conjugate gradients."""

from functools import partial

import numpy as np

from ..._batch import Chunk, c_ordered
from ..._inputs.containers import Array
from ...kernels.least_squares.conjugate_gradient import gram_pays, krylov_chunk, krylov_words
from ...kernels.least_squares.conjugate_lanes import krylov_in_lanes, krylov_lanes_workspace
from ...kernels.simd import LANES
from ...kernels.status import PENDING
from ..designs import plain_rounding
from ..filters import in_rising_order
from ..routes import Route, Routes

# Beyond this, a register's worth of Gram matrices and gradients leaves the second-level cache.
_LANES_COLUMNS = 56
# Up to this, lanes win even for one step.
_FEW_COLUMNS = 32


def _one_by_one(c: Chunk, steps: Array, gram: bool = False) -> None:
    rounding, most = plain_rounding(c.precision, c.p)[0][0], float(steps.max())
    blocks, work = (c.y, c.l2, steps, rounding), np.empty(krylov_words(c.n, c.p, most, gram))
    krylov_chunk(*c_ordered(c.X), blocks, most, gram, c.values, c.status, work, c.control)


def _in_lanes(c: Chunk, steps: Array) -> None:
    work = krylov_lanes_workspace(c.p)
    krylov_in_lanes(*c_ordered(c.X), c.y, c.l2, steps[0], c.values, c.status, work)
    if c.status.any():
        _one_by_one(c, steps)


def _gram_pays(c: Chunk, _: Array) -> bool:
    return gram_pays(c.n, c.p, min(c.longest, c.p) * min(c.per_design, c.count))


def _lanes_pay(c: Chunk, steps: Array) -> bool:
    narrow = c.p <= _FEW_COLUMNS and min(c.longest, c.p) < c.n
    fits = c.p <= _LANES_COLUMNS and c.batch_count >= LANES // 2
    return fits and (narrow or _gram_pays(c, steps))


ROUTES = Routes(
    lanes=Route(_in_lanes, able=lambda c, steps: len(steps) == 1, pays=_lanes_pay),
    gram=Route(partial(_one_by_one, gram=True), able=lambda c, _: c.p <= c.n, pays=_gram_pays),
    matrix=Route(_one_by_one),
)


def solve(c: Chunk) -> None:
    c.status.fill(PENDING)
    in_rising_order(c.steps, c.values, partial(ROUTES, c))


def cost(c: Chunk) -> float:
    steps = min(c.longest, c.n, c.p)
    if c.p <= c.n:
        return 0.02 * c.n * c.p * (8 + min(c.p, 16 * steps) / c.per_design) + steps * (
            5 + 0.04 * c.p**2
        )
    return 100 + steps * (50 + 0.2 * c.n * c.p)
