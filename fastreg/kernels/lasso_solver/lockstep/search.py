"""Each instance's next entrant, by a pass over the rows of the Gram matrix that it uses."""

import numpy as np

from ...compiler.jit import inline
from ...linalg.lane_algebra import Upcoming, fetch
from ...linalg.row_sums import by_strips
from ...simd import LANES, Vector, iota, largest, load, maximum, tag_of, tagged
from ..problem import HUGE, pull
from .state import State, row_start


@inline
def _search_strip(zero: Vector, j: int, state: State, k: int, lane: int, low: float) -> bool:
    problems, supports, _, standing = state
    d, correlation = problems.design[lane], load(zero, problems.correlation, (lane, j))
    for slot in range(np.uintp(k)):
        row = load(zero, problems.gram, (d, supports.column[slot, lane], j))
        correlation -= supports.w[slot, lane] * row
    l1 = problems.l1[0, lane] * load(zero, problems.l1_share, (d, j))
    excess = tagged(maximum(pull(correlation, low) - l1, -HUGE), iota(zero) + (2.0**52 + j))
    standing.excess[0, lane] = maximum(largest(excess), standing.excess[0, lane])
    return False


_search_strips = by_strips(_search_strip)


@inline
def search(state: State, k: int, live: int, low: float, upcoming: Upcoming, lines: int) -> None:
    """In each `live` lane, put the outsider that most ought to move in slot k, if there is one.

    Each pass also fetches so many `lines` of what is upcoming.
    """
    (problems, supports, _, standing), new = state, np.uintp(k)
    for lane in range(np.uintp(LANES)):
        supports.column[new, lane] = 0
        if live >> lane & 1:
            fetch(upcoming, lines)
            standing.excess[0, lane] = -np.inf
            _search_strips(problems.correlation[lane], (state, k, lane, low))
    # Apart, or these loads would fill the processor's queues while they wait for the column.
    entries = supports.gram[row_start(k) :]
    for lane in range(np.uintp(LANES)):
        if live >> lane & 1 and standing.excess[0, lane] > standing.slack[0, lane]:
            d, j = problems.design[lane], np.uintp(tag_of(standing.excess[0, lane]))
            supports.column[new, lane] = j
            supports.target[new, lane] = problems.correlation[lane, j]
            supports.l1[new, lane] = problems.l1_share[d, j]
            supports.l2[new, lane] = problems.l2_root[d, j]
            problems.correlation[lane, j], row = np.nan, problems.gram[d, j]
            for slot in range(np.uintp(k + 1)):
                entries[slot, lane] = row[supports.column[slot, lane]]
