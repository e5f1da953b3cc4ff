"""The first of the highest scores, found in the pass that computes them a register at a time."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, inline
from ..simd import LANES, Vector, any_lane, iota, largest, maximum, smallest, where, zeros


class Leader(NamedTuple):
    """By lane."""

    score: Vector
    place: Vector
    next_place: Vector


@inline
def no_leader(like: Array) -> Leader:
    return Leader(zeros(like), zeros(like), iota(zeros(like)))


@inline
def challenge(leader: Leader, scores: Vector) -> Leader:
    place = where(scores > leader.score, leader.next_place, leader.place)
    return Leader(maximum(scores, leader.score), place, leader.next_place + LANES)


@inline
def place_of(leader: Leader) -> int:
    """-1 if no score was above 0."""
    if not any_lane(leader.score > 0):
        return -1
    return int(smallest(where(leader.score == largest(leader.score), leader.place, np.inf)))
