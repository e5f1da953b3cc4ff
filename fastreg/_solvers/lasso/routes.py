"""Which kernel solves a chunk of lasso problems, and what that costs."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._batch import ABSENT, Chunk, c_ordered, frozen, repeated
from ..._inputs.containers import Array
from ..._inputs.terms import check_targets
from ...kernels.lasso_solver.basis import AFFORDABLE_ORDER, wants_whole_gram
from ...kernels.lasso_solver.lockstep.batch import Batch, Fits
from ...kernels.lasso_solver.lockstep.designs import lockstep_chunk, lockstep_words
from ...kernels.lasso_solver.lockstep.simplex import Simplex
from ...kernels.lasso_solver.lockstep.state import MOST_MOVES, MOST_SLOTS
from ...kernels.lasso_solver.lockstep.tiny import tiny_chunk, tiny_words
from ...kernels.lasso_solver.paths import Inputs, Outputs, Task, lasso_words, path_chunk
from ...kernels.lasso_solver.problem import PENALTY, Settings, default_tol, lower_bound
from ...kernels.lasso_solver.sparse_paths import sparse_lasso_words, sparse_path_chunk
from ...kernels.lasso_solver.structures import PLAIN, Limits
from ...kernels.lasso_solver.top import TARGETS, rounded_up, top_chunk, top_workspace
from ...kernels.losses import Custom
from ...kernels.newton.lasso import lasso_in_lanes, lasso_lanes_words
from ...kernels.newton.proximal import MOST_STEPS
from ...kernels.penalties import L1, Group, LassoPenalty
from ...kernels.simd import LANES
from ...kernels.status import PENDING
from ..newton import problems_of
from ..routes import Route, Routes
from ..sparse import product_cost
from .rescue import rescue
from .separation import find_separations

_NO_GRID, _FIRST = np.empty((0, 0)), np.zeros((1, 1), np.intp)
# Fewer instances than this leave too many lanes empty.
_LEAST_FOR_LANES = 4
# Up to this n·p², a Gram matrix is too small to fill the registers by itself.
_TINY_WORK = 4096
# Beyond this, the rows of the Gram matrix that a register's worth of supports use leave the cache.
_LOCKSTEP_COLUMNS = 512
# Each move on the simplex rewrites a whole matrix in lanes, which beyond this is too slow.
_SIMPLEX_COLUMNS = 24
# Beyond these, Newton steps in lanes lose to those that skip the columns outside the support.
_NEWTON_COLUMNS, _NEWTON_SIZE = 16, 2000
# For l1_max the Gram matrix is idle, but its route takes Xᵀy for a block of targets at once.
_COLUMNS_A_TARGET = 4


class Request(NamedTuple):
    l1s: Array  # (m, A); empty for the default grid
    l2s: Array  # with one column, or one for each of l1s
    w0: Array = ABSENT
    min_ratio: float = 0.0  # where the default grid ends; 0 leaves that to the data
    penalty: LassoPenalty = PENALTY


def cost(c: Chunk, penalties: int = 1) -> float:
    """Rough nanoseconds for one path."""
    if c.sparse_x:
        return product_cost(c) * (2 + penalties) * (2 if c.loss.is_squared() else 8)
    support = min(c.n, c.p, 10 + c.p // 20)
    each = 200 + 0.02 * c.n * c.p + 0.05 * c.p * support**2 + penalties * (50 + 0.1 * c.p * support)
    each *= 1 if isinstance(c.penalty, L1) else 4
    if not c.loss.is_squared():
        return 4 * each + c.n * (c.p + (1 + penalties / 2) * (20 + support + 0.1 * support**2))
    if wants_whole_gram(c.n, c.p, c.per_design, penalties, True):
        return each + c.n * c.p * (0.5 + 0.01 * c.p) / c.per_design
    return each + c.n * c.p * (1 + 0.2 * penalties)


def top_cost(c: Chunk) -> float:
    if c.sparse_x:
        return product_cost(c)
    each = 30 if c.loss.is_squared() else 100 + 5 * c.n
    return each + c.n * c.p * (0.03 + 0.2 / c.per_design)


def least_top_chunk(c: Chunk) -> int:
    return min(c.per_design, TARGETS)


def _settings(c: Chunk) -> Settings:
    tol = default_tol(c.dtype.itemsize) if c.tol is None else c.tol
    return Settings(lower_bound(c.positive), c.centre, c.standardize, tol, c.max_iter)


def _structure(c: Chunk) -> Any:
    if c.low.size or c.high.size or c.total.size:
        return Limits(c.low, c.high, c.total)
    return c.penalty if isinstance(c.penalty, Group) else PLAIN


def _is_plain(c: Chunk) -> bool:
    arrays = c.weights.size or c.offset.size or c.penalty_factor.size or _structure(c) is not PLAIN
    return c.loss.is_squared() and not (arrays or c.sparse_x or c.centre or c.standardize)


def _by_rows(
    whole: bool, c: Chunk, out: Outputs, request: Request, only_unsolved: bool = False
) -> None:
    order = _FIRST if out.status.shape[1] == 1 else (-request.l1s).argsort(stable=True)
    penalties = frozen(request.l1s), order, frozen(request.l2s), c.penalty_factor
    inputs = Inputs(frozen(c.weights), c.y, c.offset, *penalties, request.w0, _structure(c))
    if c.sparse_x:
        kernel, X, plain = sparse_path_chunk, c.X.lines, not (c.weights.size or c.centre)
        for_x, for_rest = sparse_lasso_words(c.loss, inputs.structure, X, c.per_design, plain)
    else:
        kernel, X = path_chunk, c.X
        for_x, for_rest = lasso_words(c.loss, inputs.structure, c.n, c.p, c.per_design, whole)
    work, settings = np.empty(for_rest), _settings(c)

    def solve(out: Outputs, basis: Array, loaded: bool) -> None:
        task = Task(c.per_design, whole, request.min_ratio, loaded, only_unsolved)
        kernel(c.loss, request.penalty, X, inputs, settings, task, out, basis, work, c.control)

    c.with_design(solve, out, for_x, key=whole)
    if (failed := np.count_nonzero(out.status)) and not c.loss.is_squared():
        check_targets(c.loss, c.y, c.weights)
    if not c.loss.is_squared():
        find_separations(c, inputs, out)
    elif failed and not c.sparse_x and request.penalty.is_convex() and inputs.structure is PLAIN:
        rescue(c, inputs, settings, out)


def _gram_pays(c: Chunk, out: Outputs, *_: Any) -> bool:
    if not out.coef.size:
        return c.loss.is_squared() and c.p <= _COLUMNS_A_TARGET * c.per_design
    return wants_whole_gram(c.n, c.p, c.per_design, out.status.shape[1], c.loss.is_squared())


def _lockstep_kind(c: Chunk) -> LassoPenalty | Simplex | None:
    """None if the lanes have no method for the chunk's structure."""
    if (structure := _structure(c)) is PLAIN:
        return c.penalty
    if isinstance(structure, Group):
        suits = structure.l1_share < 1 and c.p <= MOST_SLOTS and not c.penalty_factor.size
        return structure if suits else None
    simplex = (
        c.positive and not (c.low.size or c.high.size) and len(c.total) == 1 and c.total[0] > 0
    )
    suits = simplex and c.p <= _SIMPLEX_COLUMNS and not c.standardize
    return Simplex(float(c.total[0])) if suits else None


def _for_lockstep(c: Chunk, y: Array, out: Outputs, request: Request) -> tuple[Batch, Fits]:
    out.status.fill(PENDING)
    batch = Batch(
        frozen(c.weights),
        y,
        frozen(request.l1s),
        frozen(request.l2s),
        c.penalty_factor,
        _lockstep_kind(c),
    )
    return batch, Fits(
        out.coef[:, 0], out.intercept[:, 0], out.gap[:, 0], out.n_iter[:, 0], out.status[:, 0]
    )


def _tiny_in_lockstep(c: Chunk, out: Outputs, request: Request) -> None:
    batch, fits = _for_lockstep(c, repeated(c.y, c.count), out, request)
    if tiny_chunk(*c_ordered(c.X), batch, _settings(c), fits, np.empty(tiny_words(c.n, c.p))):
        _by_rows(True, c, out, request, only_unsolved=True)


def _in_lockstep(c: Chunk, out: Outputs, request: Request) -> None:
    (batch, fits), settings = _for_lockstep(c, c.y, out, request), _settings(c)
    for_x, for_rest = lockstep_words(c.n, c.p, max(len(c.X), len(c.weights)))
    work = np.empty(for_rest)

    def solve(fits: Fits, basis: Array, loaded: bool) -> None:
        lockstep_chunk(c.X, batch, settings, c.per_design, loaded, fits, basis, work, c.control)

    c.with_design(solve, fits, for_x, key=True)  # the basis that `_by_rows` would load
    if np.count_nonzero(fits.status):
        _by_rows(True, c, out, request, only_unsolved=True)


def _newton_in_lanes(c: Chunk, out: Outputs, request: Request) -> None:
    (batch, fits), work = _for_lockstep(c, c.y, out, request), np.empty(lasso_lanes_words(c.n, c.p))
    problems = problems_of(c, batch.l2, ABSENT, ABSENT)
    lasso_in_lanes(c.loss, *problems, batch.l1, batch.factors, _settings(c), fits, work)
    if np.count_nonzero(fits.status):
        _by_rows(_gram_pays(c, out), c, out, request, only_unsolved=True)


def _fits_newton_lanes(c: Chunk, out: Outputs, request: Request) -> bool:
    loss = not (c.loss.is_squared() or isinstance(c.loss, Custom))
    lasso = isinstance(request.penalty, L1) and _structure(c) is PLAIN and not c.sparse_x
    from_zero = request.l1s.shape[1] == 1 and not request.w0.size
    return loss and lasso and from_zero and c.max_iter >= MOST_STEPS and c.penalty_factor.all()


def _newton_lanes_pay(c: Chunk, *_: Any) -> bool:
    small = c.p <= _NEWTON_COLUMNS and c.n * (c.p + 4) <= _NEWTON_SIZE
    return small and c.batch_count >= _LEAST_FOR_LANES


def _has_gram(c: Chunk, *_: Any) -> bool:
    return c.p <= max(c.n, AFFORDABLE_ORDER) and not c.sparse_x


def _fits_lockstep(c: Chunk, out: Outputs, request: Request) -> bool:
    lasso = c.loss.is_squared() and c.penalty.is_convex() and _lockstep_kind(c) is not None
    from_zero = request.l1s.shape[1] == 1 and not (c.offset.size or request.w0.size)
    by_design = len(c.penalty_factor) == 1 or (c.per_design == 1 and len(c.X) == c.count)
    return lasso and from_zero and by_design and c.max_iter >= MOST_MOVES and _has_gram(c)


def _lockstep_pays(c: Chunk, out: Outputs, *_: Any) -> bool:
    """Wide problems often drop columns, for which all lanes wait; only a dictionary repays that."""
    most = _LOCKSTEP_COLUMNS if c.per_design >= LANES else min(c.n, _LOCKSTEP_COLUMNS)
    return c.batch_count >= _LEAST_FOR_LANES and c.p <= most and _gram_pays(c, out)


def _fits_tiny(c: Chunk, out: Outputs, request: Request) -> bool:
    own = c.per_design == 1 and len(c.X) == c.count and _structure(c) is PLAIN
    return own and not c.penalty_factor.size and _fits_lockstep(c, out, request)


def _tiny_pays(c: Chunk, *rest: Any) -> bool:
    return c.n * c.p**2 <= _TINY_WORK and _lockstep_pays(c, *rest)


#: Called with a chunk, its `Outputs` and a `Request`.
PATHS: Routes[None] = Routes(
    sparse=Route(partial(_by_rows, False), lambda c, *_: c.sparse_x),
    tiny=Route(_tiny_in_lockstep, _fits_tiny, _tiny_pays),
    lockstep=Route(_in_lockstep, _fits_lockstep, _lockstep_pays),
    newton=Route(_newton_in_lanes, _fits_newton_lanes, _newton_lanes_pay),
    gram=Route(partial(_by_rows, True), _has_gram, _gram_pays),
    working_set=Route(partial(_by_rows, False)),
)


def new_outputs(c: Chunk, A: int, p: int) -> Outputs:
    shape = c.count, A
    reals = np.empty((*shape, p), c.dtype), np.empty(shape, c.dtype), np.empty(shape, c.dtype)
    return Outputs(*reals, np.empty(shape, np.int64), np.empty(shape, np.int8), _NO_GRID)


def solve_at(c: Chunk, l1: Array, w0: Array = ABSENT, penalty: LassoPenalty = PENALTY) -> None:
    fields = c.coef[:, None], c.intercept[:, None], c.gap[:, None], c.n_iter[:, None]
    PATHS(
        c,
        Outputs(*fields, c.status[:, None], _NO_GRID),
        Request(l1[:, None], c.l2[:, None], w0, penalty=penalty),
    )


def solve_lasso(c: Chunk) -> None:
    solve_at(c, c.l1, c.w0, c.penalty)


def solve_path(c: Chunk) -> None:
    out = Outputs(c.coef, c.intercept, c.gap, c.n_iter, c.status, _NO_GRID)
    if c.given_l1s.size:
        c.l1s[:] = repeated(c.given_l1s, c.count)
        PATHS(
            c,
            out,
            Request(c.given_l1s, c.l2s if c.l2s.size else c.l2[:, None], c.w0, penalty=c.penalty),
        )
    else:
        PATHS(
            c,
            out._replace(grid=c.l1s),
            Request(ABSENT, c.l2[:, None], min_ratio=c.min_ratio, penalty=c.penalty),
        )


def find_top(
    c: Chunk, grid: Array, min_ratio: float = 0.0, penalty: LassoPenalty = PENALTY
) -> Array:
    """Fill `grid` with the default penalties, from l1_max down, and return its statuses."""
    out = new_outputs(c, 1, 0)._replace(grid=grid)
    PATHS(c, out, Request(ABSENT, c.l2[:, None], min_ratio=min_ratio, penalty=penalty))
    return out.status[:, 0]


def _top_by_product(c: Chunk) -> None:
    work = top_workspace(c.n, c.p, c.count)
    c.flag_nan(top_chunk(c.X, c.y, lower_bound(c.positive), c.values, work))


def _top_by_path(c: Chunk) -> None:
    c.status[:] = find_top(c, grid := np.empty((c.count, 1)))
    c.values[:] = rounded_up(grid[:, 0], c.values)


TOP: Routes[None] = Routes(product=Route(_top_by_product, _is_plain), path=Route(_top_by_path))


def solve_top(c: Chunk) -> None:
    """A function, since Dask sends a job's solver to its workers by name."""
    TOP(c)
