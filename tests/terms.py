"""A loss as a user would write one."""

import math

from numba import njit

from fastreg import losses


@njit
def value(eta, y):
    return math.sqrt(1 + (eta - y) ** 2)


@njit
def slope(eta, y):
    return (eta - y) / math.sqrt(1 + (eta - y) ** 2)


@njit
def curvature(eta, y):
    return (1 + (eta - y) ** 2) ** -1.5


SOFT_HUBER = losses.Custom(value, slope, curvature, 1.0)
