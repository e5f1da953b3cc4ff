"""Where a fit in a box starts, and where an infinite l1 takes it."""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.jit import Array, helper, inline
from ..problem import Problem, slack
from .box_descent import shortfall

# Prices this near are equal but for rounding.
_TIE = 1e-12
# So many columns are chosen, at a pass over all for each. Any others follow in their order.
_CHOSEN = 32
# Each pass finds the pair of columns that the last l1 holds worst; a handful are enough.
_MOST_PASSES = 100


class Offer(NamedTuple):
    """What a coefficient's move one way brings, for each unit that it adds to the sum."""

    net: float  # the gain less the price at the present l1
    gain: float
    price: float  # for an l1 of 1


@inline
def _nearest_zero(box: Any, j: int) -> float:
    return min(max(0.0, box.low[j]), box.high[j])


@inline
def _missing_near_zero(box: Any) -> float:
    """What the total lacks with each coefficient as near 0 as it may be."""
    missing = box.shared.sum[0].total
    for j in range(len(box.rate)):
        missing -= box.rate[j] * _nearest_zero(box, j)
    return missing * box.shared.sum[0].fixed


@helper
def meet_total(box: Any, full: Problem) -> float:
    """Clip w, and give what the total lacks to the columns that take it at the least cost."""
    size, forced = len(full.w), _missing_near_zero(box) ** 2
    for j in range(size):
        full.w[j] = min(max(full.w[j], box.low[j]), box.high[j])
        forced += _nearest_zero(box, j) ** 2
    for _ in range(_CHOSEN):
        (missing, rounding), best, least = shortfall(box, full.w, size), -1, np.inf
        if not abs(missing) > rounding:
            return forced
        for j in range(size):
            if full.w[j] < box.high[j] if missing > 0 else full.w[j] > box.low[j]:
                move = missing / box.rate[j]
                cost = move * (0.5 * move - full.correlation[j]) + full.l1[j] * abs(move)
                best, least = (j, cost) if cost < least or best < 0 else (best, least)
        if best < 0:
            return forced
        _give(box, full.w, best, missing)
    for _ in range(2):  # the second pass mends the rounding of the first
        missing, rounding = shortfall(box, full.w, size)
        for j in range(size):
            if box.rate[j] and abs(missing) > rounding:
                missing -= _give(box, full.w, j, missing)
    return forced


@inline
def _give(box: Any, w: Array, j: int, missing: float) -> float:
    """Returns how much of what is missing the column takes."""
    old, w[j] = w[j], min(max(w[j] + missing / box.rate[j], box.low[j]), box.high[j])
    return box.rate[j] * (w[j] - old)


@helper
def confine_to_cheapest(box: Any, l1_share: Array) -> None:
    """Narrow the box to the points whose L1 term is least: the cheapest columns fill the total."""
    missing = _missing_near_zero(box)
    ends = box.high if missing > 0 else box.low
    # Bisect the columns' prices, from 0, for the least at which they have the room.
    too_low, trial, price = -1.0, 0.0, np.inf
    while True:
        room = dearest = 0.0
        for j in range(len(ends)):
            if l1_share[j] <= trial * (1 + _TIE) * box.rate[j] and box.rate[j]:
                room += box.rate[j] * abs(ends[j] - _nearest_zero(box, j))
                dearest = max(l1_share[j] / box.rate[j], dearest)
        too_low, price = (too_low, dearest) if room >= abs(missing) else (trial, price)
        sum_between = between = 0.0
        for j in range(len(ends)):
            if too_low * (1 + _TIE) < l1_share[j] / box.rate[j] < price * (1 - 2 * _TIE):
                sum_between, between = sum_between + l1_share[j] / box.rate[j], between + 1
        if not between:
            break
        trial = sum_between / between
    for j in range(len(ends)):
        near, far = _nearest_zero(box, j), ends[j]
        if l1_share[j] > price * (1 + _TIE) * box.rate[j]:
            box.low[j] = box.high[j] = near
        elif l1_share[j] < price * (1 - _TIE) * box.rate[j]:
            box.low[j] = box.high[j] = far
        elif price:
            box.low[j], box.high[j] = min(near, far), max(near, far)


@helper
def releasing_penalty(box: Any, full: Problem, l1_share: Array) -> float:
    """The least l1 at which no coefficient gains by rising, or with a total, as another falls.

    That is the largest ratio of a gain to its price, found by Dinkelbach's (1967) iteration.
    """
    l1, allowance = 0.0, slack(full)
    for _ in range(_MOST_PASSES):
        rise = fall = Offer(-np.inf, 0.0, 0.0)
        for j in range(len(full.w)):
            w, share, rate = full.w[j], l1_share[j], box.rate[j]
            gain = full.correlation[j] - full.l2[j] * w
            if w < box.high[j] and (share or box.shared.sum[0].fixed):
                rise = _better(rise, gain, share if w >= 0 else -share, l1, allowance, rate)
            if w > box.low[j] and (share or box.shared.sum[0].fixed):
                fall = _better(fall, -gain, share if w <= 0 else -share, l1, allowance, rate)
        net, gain, price = rise if rise.net > fall.net else fall
        if box.shared.sum[0].fixed:
            net, gain, price = rise.net + fall.net, rise.gain + fall.gain, rise.price + fall.price
        if not (
            net > 0 and price > _TIE * min(abs(rise.price), abs(fall.price)) and gain / price > l1
        ):
            break
        l1 = gain / price
    return l1


@inline
def _better(
    best: Offer, gain: float, price: float, l1: float, allowance: float, rate: float
) -> Offer:
    net = (gain - allowance - l1 * price) / rate
    return Offer(net, gain / rate, price / rate) if net > best.net else best
