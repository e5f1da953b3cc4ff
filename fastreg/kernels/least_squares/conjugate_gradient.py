"""Conjugate gradients on the normal equations, or CGLS (Hestenes and Stiefel, 1952).

Each gradient is orthogonalised against all before it, so the iterates are those of exact arithmetic
and end with the rank. Steps on the Gram matrix are cheaper; those on X are accurate at any
conditioning.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..chunks import interrupted, row
from ..compiler.jit import Array, allocating, formula, helper, inline, kernel
from ..design.dense import column_norms
from ..design.sparse import sparse_design_of
from ..design.staging import rounding_of
from ..linalg.arrays import EPS, copy, copy_matrix, dot, fill, norm
from ..linalg.column_gram import gram_in_any_order
from ..linalg.magnitudes import is_squarable, peak
from ..linalg.products import matvec
from ..linalg.sparse_matrix import Lines, sparse_variant
from ..linalg.sparse_products import sparse_matvec
from ..simd import LANES, any_lane, load, load_first, store, store_first, total, zeros
from ..simd.views import operand, oriented, shaped
from ..simd.workspace import (
    Arena,
    arena,
    measuring_arena,
    overflowed,
    stack,
    take,
    words_needed,
)
from ..status import PENDING, Status

#: Up to this condition number, as the steps reveal it, a Gram matrix gives errors of about 1e-10.
GRAM_CONDITION = 1e6
# A gradient that orthogonalising shortens to below this share needs it a second time.
_CANCELLED = 0.5


class Krylov(NamedTuple):
    """Vectors of length p are padded with zeros to whole registers."""

    coef: Array
    gradient: Array
    direction: Array  # over the length of the gradient
    noise: Array  # the gradient that rounding explains, for a residual of length 1
    basis: Array  # the gradients so far, of length 1
    overlaps: Array
    residual: Array
    image: Array


class Progress(NamedTuple):
    steps: int
    length: float  # of the gradient; 0 once nothing is left to fit
    #: The filter's slope at s = 0, which is the total size of plain steps that act alike.
    time: float
    pace: float  # the same slope for the direction


@inline
def take_krylov(memory: Arena, n: int, p: int, steps: float) -> Krylov:
    depth, width = int(min(steps, n, p)) + 1, (p + LANES - 1) & -LANES
    columns, rows = take(memory, (4, width)), take(memory, (2, max(n, p) + LANES))
    basis, overlaps = take(memory, (depth, width)), take(memory, depth)
    return Krylov(columns[0], columns[1], columns[2], columns[3], basis, overlaps, rows[0], rows[1])


@inline
def _times(A: Array, x: Array, out: Array) -> None:
    """A vector stands for a diagonal matrix."""
    if A.ndim == 2:
        matvec(A, x, out)
    else:
        for j in range(0, len(A), LANES):
            zero, left = zeros(out), len(A) - j
            store(load_first(zero, A, j, left) * load_first(zero, x, j, left), out, j)


sparse_variant(_times)(sparse_matvec)


@inline
def _add(factor: float, x: Array, out: Array, size: int) -> None:
    zero = zeros(out)
    for j in range(0, size, LANES):
        store(load(zero, out, j) + factor * load_first(zero, x, j, size - j), out, j)


@inline
def start(cg: Krylov, A: Array, y: Array) -> Progress:
    for j in range(0, len(cg.coef), LANES):
        for vector in cg.coef, cg.gradient, cg.direction:
            store(zeros(cg.coef), vector, j)
    copy(y, cg.residual)
    _times(A.T, cg.residual, cg.gradient)
    return _turn(cg, Progress(0, np.inf, 0.0, 0.0))


@helper
def step(cg: Krylov, A: Array, l2: float, progress: Progress) -> Progress:
    n, p, zero = len(A), A.shape[-1], zeros(cg.coef)
    _times(A, cg.direction, cg.image)
    curvature = dot(cg.image[:n], cg.image) + l2 * dot(cg.direction, cg.direction)
    _add(progress.length / curvature, cg.direction, cg.coef, p)
    _add(-progress.length / curvature, cg.image, cg.residual, n)
    _times(A.T, cg.residual, cg.gradient)
    _add(-l2, cg.coef, cg.gradient, p)
    progress, size, left = _turn(cg, _later(progress, curvature)), norm(cg.residual[:n]), False
    for j in range(0, p, LANES):
        left |= any_lane(
            abs(load(zero, cg.gradient, j)) > size * load_first(zero, cg.noise, j, p - j)
        )
    return progress if left and progress.steps < min(n, p) else _finished(progress)


@inline
def _step_on_gram(cg: Krylov, G: Array, l2: float, least: float, progress: Progress) -> Progress:
    zero = curvatures = zeros(G)
    for j in range(0, len(cg.coef), LANES):
        even, odd = l2 * load(zero, cg.direction, j), zero
        for i in range(0, len(G) - 1, 2):
            even += cg.direction[np.uintp(i)] * load(zero, G, (i, j))
            odd += cg.direction[np.uintp(i + 1)] * load(zero, G, (i + 1, j))
        if len(G) & 1:
            odd += cg.direction[len(G) - 1] * load(zero, G, (len(G) - 1, j))
        store(even + odd, cg.image, j)
        curvatures += (even + odd) * load(zero, cg.direction, j)
    curvature = total(curvatures)
    _add(progress.length / curvature, cg.direction, cg.coef, len(cg.coef))
    _add(-progress.length / curvature, cg.image, cg.gradient, len(cg.coef))
    progress = _turn(cg, _later(progress, curvature if curvature > 0 else 0.0))
    return progress if progress.length > least and progress.steps < len(G) else _finished(progress)


@inline
def _later(progress: Progress, curvature: float) -> Progress:
    steps, length, time, pace = progress
    return Progress(steps + 1, length, time + pace / curvature, pace)


@inline
def _finished(progress: Progress) -> Progress:
    return Progress(progress.steps, 0.0, progress.time, progress.pace)


@helper
def _turn(cg: Krylov, progress: Progress) -> Progress:
    """From a new gradient to the next direction."""
    known, zero = cg.basis[: progress.steps], zeros(cg.coef)
    for _ in range(2):
        matvec(known, cg.gradient, cg.overlaps)
        for j in range(0, len(cg.coef), LANES):
            rest = load(zero, cg.gradient, j)
            for k in range(len(known)):
                rest -= cg.overlaps[k] * load(zero, known, (k, j))
            store(rest, cg.gradient, j)
        length = norm(cg.gradient)
        if dot(cg.overlaps[: len(known)], cg.overlaps) < (_CANCELLED * length) ** 2:
            break
    ratio = length / progress.length
    for j in range(0, len(cg.coef), LANES):
        unit = load(zero, cg.gradient, j) * (1 / length)
        store(unit, cg.basis, (progress.steps, j))
        store(unit + ratio * load(zero, cg.direction, j), cg.direction, j)
    return Progress(progress.steps, length, progress.time, 1 + ratio * ratio * progress.pace)


@formula
def gram_pays(n: int, p: int, steps: float) -> bool:
    """For so many steps in all on one X. A Gram matrix costs about as much as p / 16 steps on X."""
    return p <= n and 16 * steps > p + 32


@helper
def _iterates(
    cg: Krylov, X: Array, G: Array, y: Array, l2: float, steps: Array, out: Array, control: Array
) -> bool:
    """Fill out, (K, p), for rising steps. Unless empty G is used, and may prove too inaccurate."""
    progress, size = start(cg, X, y), l2
    least = EPS * progress.length
    for j in range(len(G)):
        size = max(size, G[j, j])
    for k in range(len(steps)):
        while progress.length > 0 and progress.steps < steps[k] and not interrupted(control):
            if len(G):
                progress = _step_on_gram(cg, G, l2, least, progress)
                if not progress.time * size < GRAM_CONDITION:
                    return False
            else:
                progress = step(cg, X, l2, progress)
        for j in range(0, out.shape[1], LANES):
            store_first(load(zeros(cg.coef), cg.coef, j), out, (k, j), out.shape[1] - j)
    return progress.length < np.inf


@helper
def solve_instance(
    cg: Krylov,
    X: Array,
    G: Array,
    rounding: Array,
    y: Array,
    l2: float,
    steps: Array,
    out: Array,
    control: Array,
) -> Status:
    """`rounding` is each column's relative error."""
    trace = 0.0
    for j in range(len(G)):
        trace += G[j, j]
    solved = (
        trace > 0
        and is_squarable(math.sqrt(trace))
        and _iterates(cg, X, G, y, l2, steps, out, control)
    )
    if not solved and column_norms(X, cg.noise) and is_squarable(peak(cg.noise[: X.shape[1]])):
        for j in range(X.shape[1]):
            cg.noise[j] *= rounding[min(j, len(rounding) - 1)] + 16 * EPS
        solved = _iterates(cg, X, G[:0], y, l2, steps, out, control)
    if solved and peak(shaped(out, (out.size,))) >= 0:
        return Status.CONVERGED
    fill(shaped(out, (out.size,)), np.nan)
    return Status.NOT_FINITE


@inline
def _take_all(memory: Arena, n: int, p: int, steps: float, gram: bool) -> tuple[Krylov, Array]:
    cg = take_krylov(memory, n, p, steps)
    return cg, take(memory, (p if gram else 0, len(cg.coef)))


@kernel
def krylov_words(n: int, p: int, steps: float, gram: bool) -> int:
    measured = measuring_arena()
    _take_all(measured, n, p, steps, gram)
    return words_needed(measured)


@kernel
def krylov_chunk(
    X: Array,
    transposed: bool,
    blocks: tuple,
    longest: float,
    gram: bool,
    out: Array,
    status: Array,
    work: Array,
    control: Array,
) -> None:
    """Fill out, (count, K, p), for rising steps up to the `longest`, where it is PENDING."""
    (y, l2, steps, rounding), (count, _, p), formed = blocks, out.shape, -1
    cg, G = _take_all(arena(work), y.shape[1], p, longest, gram)
    for i in range(count):
        if status[i] != PENDING:
            continue
        d = row(X, i, count)
        A, own = oriented(X[d], transposed), operand(y[row(y, i, count)])
        if gram and d != formed:
            gram_in_any_order(A, G)
            formed = d
        penalty, wanted = l2[row(l2, i, count)], operand(steps[row(steps, i, count)])
        status[i] = solve_instance(cg, A, G, rounding, own, penalty, wanted, out[i], control)


@kernel
def sparse_krylov_chunk(
    X: Lines, blocks: tuple, longest: float, out: Array, status: Array, work: Array, control: Array
) -> None:
    (y, l2, steps, rounding), (count, _, p), A = blocks, out.shape, sparse_design_of(X)
    cg, G = _take_all(arena(work), len(A), p, longest, False)
    for i in range(count):
        own, wanted = operand(y[row(y, i, count)]), operand(steps[row(steps, i, count)])
        status[i] = solve_instance(
            cg, A, G, rounding, own, l2[row(l2, i, count)], wanted, out[i], control
        )


@inline
def _take_single(memory: Arena, n: int, p: int) -> tuple[Krylov, Array, Array, Array]:
    cg = take_krylov(memory, n, p, np.inf)
    return cg, take(memory, (min(n, p), len(cg.coef))), take(memory, (n, p)), take(memory, (1, p))


@allocating
def conjugate_gradient_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `conjugate_gradient` on any problem up to n × p, of either dtype."""
    measured = measuring_arena()
    _take_single(measured, n, p)
    return np.empty(words_needed(measured))


@kernel
def conjugate_gradient(
    X: Array, y: Array, steps: float, coef: Array, work: Array, l2: float = 0.0
) -> Status:
    """Write to `coef` the iterate after so many `steps` from 0, on ½‖y − Xw‖² + ½·l2·‖w‖²."""
    (n, p), memory, scalars = X.shape, arena(work), stack(2, np.float64)
    cg, G, A, out = _take_single(memory, n, p)
    if (
        overflowed(memory)
        or len(y) != n
        or len(coef) != p
        or not min(n, p)
        or coef.dtype.type(0.5) != 0.5
    ):
        return Status.BAD_SHAPE
    status, scalars[0], scalars[1] = Status.NOT_FINITE, steps, rounding_of(np.finfo(X.dtype).eps, p)
    if steps >= 0 and 0 <= l2 < np.inf:
        copy_matrix(X, A)
        G = G[: p if gram_pays(n, p, steps) else 0]
        if len(G):
            gram_in_any_order(operand(A), G)
        wanted, control = operand(scalars[:1]), scalars[:0]
        status = solve_instance(
            cg, operand(A), G, scalars[1:], operand(y), float(l2), wanted, out, control
        )
    if status == Status.CONVERGED and peak(out[0]) <= np.finfo(coef.dtype).max:
        copy(out[0], coef)
        return status
    fill(coef, np.nan)
    return Status.NOT_FINITE
