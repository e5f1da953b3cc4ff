"""The rules by which held-out cells choose a completion's penalty.

The penalty descends a grid with warm starts, until the error on those cells stops falling.
"""

from ..compiler.jit import Array, formula, kernel
from ..shuffle import random_order
from ..status import Status

#: A fold holds out a tenth of the cells. Folds are added until this many cells are scored.
FOLDS, SCORED_CELLS = 10, 1000
#: The grid starts at the least penalty that gives rank 0, and falls by this factor so many times.
GRID_STEP, GRID_SIZE = 0.5, 18
#: A penalty of 0 is tried for so many iterations.
EXACT_ITERATIONS = 1000

# That is if the best penalty is this low a share of the first.
_NEARLY_EXACT = 4e-3
# It must cut the error to this share, as it does without noise; a narrow win is mostly chance.
_CLEAR_WIN = 0.5
# Each penalty is solved to a gap of a tenth of its share of the first, within these limits.
_LOOSEST, _TIGHTEST = 1e-3, 1e-5
# The descent ends at an error this far above the best, or at a gain this small in two steps.
_NO_BETTER, _FIRST_STEPS = 0.005, 3


@kernel
def shuffle_observed(values: Array, seed: int, index: int, order: Array, cells: Array) -> int:
    """Start `order` with the places of the values that are not NaN; returns their number."""
    count = 0
    for cell in range(len(values)):
        cells[count] = cell
        count += values[cell] == values[cell]
    random_order(seed, index, order[:count])
    for k in range(count):
        order[k] = cells[order[k]]
    return count


@formula
def plan_folds(observed: int) -> tuple[int, int, float]:
    """The number of folds, the cells that each holds out, and the share that it keeps."""
    size = max(observed // FOLDS, 1)
    folds = min(-(-SCORED_CELLS // size), FOLDS, max(observed, 1))
    return folds, min(size, observed), max(1 - size / max(observed, 1), 0.5)


@formula
def trial_tol(share: float, default: float) -> float:
    return min(max(0.1 * share, _TIGHTEST, default), _LOOSEST)


@formula
def has_levelled_off(errors: Array, last: int, best: int) -> bool:
    """Until something has been gained, the first few steps may have fitted only stray cells."""
    rising = errors[last] > (1 + _NO_BETTER) * errors[best]
    if last < _FIRST_STEPS:
        return rising and errors[best] < (1 - _NO_BETTER) * errors[0]
    return rising or errors[last] > (1 - _NO_BETTER) * errors[last - 2]


@formula
def best_share(errors: Array, last: int, best: int) -> float:
    """At the vertex of the parabola through the best point and its neighbours."""
    if not 0 < best < last:
        return GRID_STEP**best
    above, below = errors[best - 1] - errors[best], errors[best + 1] - errors[best]
    return GRID_STEP ** (best + 0.5 * (above - below) / (above + below))


@formula
def is_nearly_exact(best: int) -> bool:
    """With so little noise, centring's own sampling error may be all that is left."""
    return GRID_STEP**best <= _NEARLY_EXACT


@formula
def exact_fit_loses(status: int, error_so_far: float, least_error: float) -> bool:
    return status != Status.CONVERGED.value or error_so_far >= _CLEAR_WIN * least_error
