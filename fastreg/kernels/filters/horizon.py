"""How far a score may lead a path of fits into the weak directions of its design.

A score of predictions is nearly flat there, so chance may put its minimum where noise is magnified
a thousandfold. So each fit is compared with the first that is as good as the best but for chance.
It is safe if it comes soon after that one, or if its score falls faster than its norm grows.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..simd.workspace import Arena, take

#: With fewer degrees of freedom than this, or than a third of the rows, noise is hard to judge.
FEW_ROWS = 10.0
# How many times as long a safe fit may take; or else, how much √score·‖w‖² may grow.
_LONGER, _LARGER = 16.0, 1.5
# Fitting noise lowers n·log(score) by t with a probability of about exp(−0.4·t).
_CHANCE = 24.0


class Path(NamedTuple):
    """Fits from the most regularised to the least."""

    times: Array  # the steps' total size, or 1 / l2, times the largest squared singular value
    scores: Array
    free_rows: Array  # the residual's degrees of freedom
    squares: Array  # ‖w‖², in any unit


@inline
def take_path(arena: Arena, size: int) -> Path:
    return Path(take(arena, size), take(arena, size), take(arena, size), take(arena, size))


@inline
def weakest(s: Array) -> int:
    """The place of the last value above 0 in a descending spectrum, or 0."""
    last = len(s) - 1
    while last and not s[last] > 0:
        last -= 1
    return last


@helper
def safe_range(path: Path, size: int, rank: int, rows: float) -> tuple[int, int]:
    """The places of the first good fit and of the last safe one, among the first `size`."""
    reliable = 1
    while reliable < size and path.free_rows[reliable] >= min(rows / 3, FEW_ROWS):
        reliable += 1
    good = _first_good(path.scores[:reliable], rank, rows)
    while good + 1 < size and path.times[good] < 1:  # until something has been fitted
        good += 1
    latest, most = _LONGER * path.times[good], _LARGER * path.squares[good]
    last = size - 1
    while last > good and path.times[last] > latest:
        if math.sqrt(path.scores[last] / path.scores[good]) * path.squares[last] <= most:
            break
        last -= 1
    return _first_good(path.scores[: last + 1], rank, rows), last


@inline
def _first_good(scores: Array, rank: int, rows: float) -> int:
    """What it gives up is also at most a quarter of what noise costs least squares."""
    least, first = np.inf, 0
    for score in scores:
        least = min(least, score)
    good = least * math.exp(min(_CHANCE, rank / 4) / rows)
    while scores[first] > good and first + 1 < len(scores):
        first += 1
    return first
