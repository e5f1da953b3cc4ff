"""Which kernel solves a chunk of lasso problems."""

from typing import Any

import numpy as np

from ..._batch import Chunk, c_ordered, repeated
from ..._inputs.checks import Array
from ...kernels.lasso_solver import lanes
from ...kernels.lasso_solver.top import rounded_up, top_chunk, top_workspace
from ...kernels.status import PENDING
from .chunks import new_outputs, outputs, settings_of, solve_paths


def solve_at(c: Chunk, l1: Array, **task: Any) -> None:
    out = outputs(
        c.coef[:, None], c.intercept[:, None], c.gap[:, None], c.n_iter[:, None], c.status[:, None]
    )
    solve_paths(c, out, l1[:, None], **task)


def _has_options(c: Chunk) -> bool:
    return bool(c.weights.size or c.penalty_factor.size or c.centre or c.standardize)


def _suits_lanes(c: Chunk) -> bool:
    small = c.p <= min(c.n, lanes.MOST_COLUMNS) and c.n * c.p <= lanes.MOST_ELEMENTS
    if not (
        small and c.batch_count > 3 and c.per_design == 1 and c.max_iter >= lanes.MOST_ITERATIONS
    ):
        return False
    return not (_has_options(c) or c.w0.size) and len(c.y) == c.count


def _solve_in_lanes(c: Chunk) -> None:
    c.status[:], c.intercept[:] = PENDING, 0
    out, work = (c.coef, c.gap, c.n_iter, c.status), lanes.lanes_workspace(c.n, c.p)
    if lanes.lanes_chunk(*c_ordered(c.X), c.y, c.l1, c.l2, settings_of(c), *out, work):
        solve_at(c, c.l1, only_unsolved=True)


def solve_lasso(c: Chunk) -> None:
    if _suits_lanes(c):
        _solve_in_lanes(c)
    else:
        solve_at(c, c.l1, w0=c.w0)


def find_top(c: Chunk, **grid: Array) -> Array:
    """Each instance's l1_max and its status. A `grid` is filled with the default penalties."""
    top = np.empty((c.count, 2))
    solve_paths(c, new_outputs(c, 0)._replace(top=top, **grid))
    return top


def solve_top(c: Chunk) -> None:
    if _has_options(c):
        top, c.status[:] = find_top(c).T
        c.values[:] = rounded_up(top, c.values)
    else:
        c.flag_nan(top_chunk(c.X, c.y, c.positive, c.values, top_workspace(c.n, c.p, c.count)))


def solve_path(c: Chunk) -> None:
    out = outputs(c.coef, c.intercept, c.gap, c.n_iter, c.status)
    if c.given_l1s.size:
        c.l1s[:] = repeated(c.given_l1s, c.count)
        solve_paths(c, out, c.given_l1s, w0=c.w0)
    else:
        solve_paths(c, out._replace(top=np.empty((c.count, 2)), grid=c.l1s))
