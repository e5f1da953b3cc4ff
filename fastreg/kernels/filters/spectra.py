"""A chunk of spectra under gradient descent, and the table from which filters are evaluated."""

from typing import NamedTuple

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import fill
from ..linalg.magnitudes import peak
from ..simd import LANES, Vector, load, load_first, splat, store, zeros
from ..simd.views import shaped
from ..status import Status
from .descent import Rate, filter_at, powers_of, rate_of, stability

#: Rows of the table: what is placed there, the `Rate`, and the recursion that makes one hop.
S, STEP_SIZE, L2, Z0, DECAY, LOG, LIMIT, POWER, GAIN, ROWS = range(10)
#: Steps that are evaluated at once: four registers, as one would wait on its own results.
STRIP = 4 * LANES


class Descents(NamedTuple):
    """Blocks of a chunk. Rows of `z0` are empty for a start from 0."""

    s: Array
    steps: Array
    step_size: Array
    l2: Array
    z0: Array


@inline
def table_shape(size: int) -> tuple[int, int]:
    return ROWS, (size + LANES - 1 & -LANES) + STRIP


@kernel
def check_spectra(
    s: Array, step_size: Array, l2: Array, z0: Array, status: Array, stable_step: Array
) -> None:
    """Fill in `status`, and `stable_step` if some instance fails."""
    count = len(status)
    worst = peak(shaped(s, (s.size,))) + 0 * peak(shaped(z0, (z0.size,)))
    if stability(worst, peak(step_size), peak(l2))[0] == Status.CONVERGED:
        fill(status, Status.CONVERGED)
        return
    for i in range(count):
        status[i], stable_step[i] = stability(
            peak(s[row(s, i, count)]) + 0 * peak(z0[row(z0, i, count)]),
            step_size[row(step_size, i, count)],
            l2[row(l2, i, count)],
        )


@helper
def spacing(steps: Array) -> float:
    """The common difference of rising, evenly spaced steps, or else 0."""
    gap = steps[1] - steps[0] if len(steps) > 2 else 0.0
    if not 0 < gap * (len(steps) - 1) == steps[-1] - steps[0]:
        return 0.0
    uneven = 0
    for k in range(2, len(steps)):
        uneven += steps[k] - steps[k - 1] != gap
    return 0.0 if uneven else gap


@inline
def of_lanes(zero: Vector, block: Array, i: int) -> Vector:
    """The values of instances from i on, from a block with one for each or one for all."""
    return load_first(zero, block, i, len(block) - i) if len(block) > 1 else zero + block[0]


@inline
def place(table: Array, copies: int, chunk: Descents, i: int, count: int, part: slice) -> None:
    """Repeat part of instance i's spectrum. It spills past its end, so place instances in order."""
    s, z0 = chunk.s[row(chunk.s, i, count)][part], chunk.z0[row(chunk.z0, i, count)][part]
    zero = zeros(table)
    step_size = splat(zero, chunk.step_size[row(chunk.step_size, i, count)])
    l2 = splat(zero, chunk.l2[row(chunk.l2, i, count)])
    for j in range(0, copies * len(s), LANES):
        store(step_size, table, (STEP_SIZE, j))
        store(l2, table, (L2, j))
    for copy in range(copies):
        for j in range(0, len(s), LANES):
            store(load_first(zero, s, j, len(s) - j), table, (S, copy * len(s) + j))
            store(load_first(zero, z0, j, len(z0) - j), table, (Z0, copy * len(s) + j))


@helper
def tabulate_rates(table: Array, size: int, hop: float) -> None:
    """Fill in the rates, and the recursion that advances by `hop` steps."""
    zero = zeros(table)
    for i in range(0, size, LANES):
        step_size, l2 = load(zero, table, (STEP_SIZE, i)), load(zero, table, (L2, i))
        rate = rate_of(load(zero, table, (S, i)), step_size, l2)
        store(rate.decay, table, (DECAY, i))
        store(rate.log, table, (LOG, i))
        store(rate.limit, table, (LIMIT, i))
        if hop:
            power, gain = powers_of(rate, splat(zero, hop))
            store(power, table, (POWER, i))
            store(gain, table, (GAIN, i))


@inline
def evaluate_strip(table: Array, steps: Vector, z: Array) -> None:
    """Row j of z gets element j of the table's filter, at a strip of steps."""
    for j in range(len(z)):
        decay, log = splat(steps, table[DECAY, j]), splat(steps, table[LOG, j])
        rate = Rate(decay, log, splat(steps, table[LIMIT, j]))
        store(filter_at(rate, splat(steps, table[Z0, j]), steps), z, (j, 0))
