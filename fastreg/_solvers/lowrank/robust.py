"""Robust principal component analysis."""

import math

import numpy as np

from ..._batch import Chunk, repeated, row_of
from ..._inputs.containers import Array
from ...kernels.lowrank import decompose, splitting
from ...kernels.lowrank.decompose import Split, Stack
from ...kernels.status import Status
from ..routes import Route, Routes
from .instances import Tick, is_small, share_of, svt_cost
from .noise import estimate_noise, noise_penalty
from .storage import Dense
from .survey import blank_unlinked, with_scales

# Cells this many times the median's size would cost the others their precision.
_HUGE = 1e4
# Under this relief, float32 arithmetic has too few digits for what stands on the offsets.
_FAINT = 1e-4

_NO_NOISE = np.zeros(1)


def cost(c: Chunk) -> float:
    return (150 if c.tol else 15) * (4 if c.auto else 1) * svt_cost(c.m, c.n)


def split_of(c: Chunk, parts: tuple[str, str] = ("low_rank", "sparse")) -> Split:
    """Where a chunk keeps its results, with the two parts as stacks of matrices."""
    low_rank, sparse = (getattr(c, name) for name in parts)
    low_rank, sparse = (part.reshape(*part.shape[:2], -1) for part in (low_rank, sparse))
    return Split(low_rank, sparse, c.rank, c.gap, c.n_iter, c.status)


def instance_of(split: Split, i: int) -> Split:
    return Split(*(field[i : i + 1] for field in split))


def standard_weight(m: int, n: int) -> Array:
    return np.array([1 / math.sqrt(max(m, n))])


def _in_one_kernel(stack: Stack, state: splitting.State, out: Split, c: Chunk, _: Tick) -> None:
    work = decompose.decomposition_workspace(*stack.M.shape[1:])
    decompose.robust_pca_chunk(state, stack, out, work, c.control)


def _through_blas(stack: Stack, state: splitting.State, out: Split, c: Chunk, tick: Tick) -> None:
    count = len(out.status)
    for i in range(count):
        M, state.bound, penalty, _, _, state.relief = (row_of(a, i, count)[0] for a in stack)
        solver = Dense(M if state.relief > _FAINT else M.astype(float, copy=False), state)
        splitting.set_penalty(state, float(penalty) / solver.unit)
        solver.solve(share_of(tick, i / count, 1 / count))
        solver.write(out.low_rank[i])
        solver.write_sparse(out.sparse[i])
        out.rank[i], out.gap[i], out.n_iter[i] = state.rank, state.gap, state.n_iter
        out.status[i] = state.status


ROUTES = Routes[None](
    kernel=Route(_in_one_kernel, pays=lambda stack, *_: is_small(stack.M.shape)),
    blas=Route(_through_blas),
)


def split_matrices(
    c: Chunk, M: Array, weight: Array, out: Split, settled: float = 0, penalty: Array = _NO_NOISE
) -> None:
    """Robust PCA of a stack of matrices, with the chunk's options."""
    stack, count = with_scales(M, weight, penalty), len(out.status)
    state = splitting.new_state(M.shape[1:], c.tol, c.max_iter)
    state.settled, state.data_eps = settled or state.settled, np.finfo(M.dtype).eps
    if (stack.peak / _HUGE < stack.typical).all():
        ROUTES(stack, state, out, c, c.tick)
    else:
        for i in range(count):
            one = Stack(*(row_of(block, i, count) for block in stack))
            tick = share_of(c.tick, i / count, 1 / count)
            _split_clipped(one, state, instance_of(out, i), c, tick)
    out.status[blank_unlinked(repeated(M, count), out.low_rank)] = Status.NOT_FINITE


def _split_clipped(one: Stack, state: splitting.State, out: Split, c: Chunk, tick: Tick) -> None:
    """Only an outlier's sign matters to L, so huge cells are clipped if L stays clear of them."""
    cut = float(one.weight[0]) * float(one.penalty[0])
    M, peak, level = one.M, float(one.peak[0]), _HUGE * max(float(one.typical[0]), cut)
    if peak == math.inf:
        out.low_rank[:] = out.sparse[:] = out.gap[:] = math.nan
        out.rank[:], out.n_iter[:], out.status[:] = 0, 0, Status.NOT_FINITE
        return
    while level < peak:
        ROUTES(with_scales(M.clip(-level, level), one.weight, one.penalty), state, out, c, tick)
        huge = np.abs(M) > level
        if not (np.abs(out.low_rank[huge]) > level / 2).any():
            out.sparse[huge] = M[huge] - out.low_rank[huge] - np.copysign(cut, M[huge])
            return
        level = _HUGE * float(np.quantile(np.abs(M[huge]), 0.5, method="lower"))
    ROUTES(one, state, out, c, tick)


def solve(c: Chunk) -> None:
    weight = c.sparse_weight if len(c.sparse_weight) else standard_weight(c.m, c.n)
    M, out = c.M, split_of(c)
    if c.auto:
        split_matrices(c, M, weight, out)
        c.noise[:] = estimate_noise(repeated(M, c.count), c.low_rank, c.heed_interrupt)
    else:
        c.noise[:] = repeated(c.given_noise, c.count) if len(c.given_noise) else 0
    penalty = noise_penalty(repeated(M, c.count), c.noise) if c.noise.any() else _NO_NOISE
    split_matrices(c, M, weight, out, penalty=penalty)
