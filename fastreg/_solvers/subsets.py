"""Which kernel chooses the columns for a chunk, and what that costs."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._batch import Chunk, frozen
from .._inputs.containers import Array
from ..kernels.lasso_solver.problem import lower_bound
from ..kernels.subsets.basis_pursuit import Costs, basis_pursuit_chunk
from ..kernels.subsets.best_subset import Limits, best_subset_chunk, best_subset_words
from ..kernels.subsets.greedy import Rule, Steps, greedy_chunk
from ..kernels.subsets.instances import Data, Outputs, Task
from ..kernels.subsets.pursuit import pursuit_words
from .routes import Route, Routes

# A whole Gram matrix, being symmetric, is cheaper than the rows that a fit would ask for, up to
# so many columns and so many more for each step.
_FEW_COLUMNS, _COLUMNS_A_STEP = 40, 2
# A Gram matrix of this order, 128 MiB, is allowed however small X is: each target repays it.
_LARGEST_GRAM = 4096
# A search makes about e to the power of this share of the columns in nodes.
_GROWTH = 0.3


def _capacity(c: Chunk) -> int:
    return int(min(c.n, c.p, c.largest))


def _sizes(c: Chunk) -> Array:
    return c.sizes.reshape(len(c.sizes), -1)


def _likely_steps(c: Chunk) -> float:
    """A fit that runs until the residual is small is taken to be sparse."""
    return _capacity(c) if c.largest < math.inf else 1 + _capacity(c) / 4


def _gram_fits(c: Chunk, *_: Any) -> bool:
    return c.p <= max(c.n, _LARGEST_GRAM)


def _gram_pays(c: Chunk, *_: Any) -> bool:
    return c.p <= _FEW_COLUMNS + _COLUMNS_A_STEP * _likely_steps(c) * c.per_design


def pursuit_cost(c: Chunk) -> float:
    steps, cells = _likely_steps(c), c.n * c.p
    each = 200 + 0.03 * cells + 0.5 * c.p * getattr(c, "K", 1) + 0.5 * cells / c.per_design
    if _gram_fits(c) and _gram_pays(c):
        return each + steps * (50 + 0.05 * steps * c.p) + 0.01 * cells * c.p / c.per_design
    return each + steps * (200 + 0.1 * cells)


def search_cost(c: Chunk) -> float:
    if c.largest <= 1:
        return pursuit_cost(c)
    side = min(c.n, c.p)
    subsets = min(_GROWTH * c.p if c.p <= c.n else math.inf, (_capacity(c) - 1) * math.log(c.p))
    nodes = math.exp(min(subsets, math.log(c.max_nodes)))
    return (
        2000
        + c.n * c.p * (0.2 + 0.05 * side / c.per_design)
        + (nodes + side) * (100 + side * c.p / 4)
    )


def _outputs(c: Chunk, effort: str = "") -> Outputs:
    """With an axis of sizes, and scratch for the fields that this result lacks."""
    shape = c.count, c.status.size // c.count
    gap, work = (
        (c.gap, getattr(c, effort)) if effort else (np.empty_like(c.rss), c.n_nonzero.copy())
    )
    fields = (field.reshape(shape) for field in (c.intercept, c.rss, c.n_nonzero, gap, work))
    return Outputs(c.coef.reshape(*shape, c.p), *fields, c.status.reshape(shape))  # type: ignore[call-arg]


def _run(words: Any, whole: bool, c: Chunk, kernel: Any, inputs: Any, out: Outputs) -> None:
    column_eps, target_eps = c.precisions
    data = Data(c.X, c.y, c.weights, c.centre, np.full(c.p, column_eps), target_eps)
    task = Task(_capacity(c), c.per_design, whole, False)
    for_x, for_rest = words(c.n, c.p, task)
    work = np.empty(for_rest)

    def solve(out: Outputs, design: Array, loaded: bool) -> None:
        kernel(data, inputs, task._replace(loaded=loaded), out, design, work, c.control)

    c.with_design(solve, out, for_x)


#: Called with a chunk, a kernel, its own inputs and the `Outputs`.
PURSUITS: Routes[None] = Routes(
    gram=Route(partial(_run, pursuit_words, True), _gram_fits, _gram_pays),
    gram_rows=Route(partial(_run, pursuit_words, False)),
)


def solve_greedily(c: Chunk) -> None:
    steps = Steps(int(c.rule), _sizes(c), _sizes(c).argsort(), frozen(c.noise))
    PURSUITS(c, greedy_chunk, steps, _outputs(c))


def solve_basis_pursuit(c: Chunk) -> None:
    data_eps = float(max(map(np.max, c.precisions)))
    costs = Costs(c.penalty_factor, lower_bound(c.positive), c.max_iter, data_eps)
    PURSUITS(c, basis_pursuit_chunk, costs, _outputs(c, "n_iter"))


def solve_best_subset(c: Chunk) -> None:
    if c.largest <= 1:  # the first step of forward stepwise tries every column, and factors nothing
        c.rule, c.noise = Rule.GAIN, np.empty(0)
        solve_greedily(c)
        c.gap[:], c.n_nodes[:] = np.where(c.status, np.nan, 0), c.status == 0
        return
    limits = Limits(_sizes(c), c.max_nodes)
    _run(best_subset_words, False, c, best_subset_chunk, limits, _outputs(c, "n_nodes"))
