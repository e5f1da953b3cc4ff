"""Proximal gradient descent as a plain NumPy loop, against which tests and benchmarks check."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from fastreg import losses, penalties


def slope_of(loss):
    if isinstance(loss, losses.Huber):
        return lambda eta, y: np.clip(eta - y, -loss.delta, loss.delta)
    mean = {"squared": lambda eta: eta, "logistic": expit, "poisson": np.exp}[loss]
    return lambda eta, y: mean(eta) - y


def soft(x, threshold):
    return np.sign(x) * np.maximum(abs(x) - threshold, 0)


def concave_prox(x, step, l1, d, low, high, gamma, knee):
    """The best among the ends and the stationary point of each quadratic piece."""
    start, flat = knee * l1 / d, gamma * l1 / d
    fall = d / (gamma - knee)
    falling = (abs(x) - step * fall * flat) / (1 - step * fall)
    sizes = np.array([0 * x, start, flat, abs(x) - step * l1, falling, abs(x)])
    w = np.clip(np.r_[sizes, -sizes], low, high)
    size = np.minimum(abs(w), flat)
    penalty = l1 * size - fall / 2 * np.maximum(size - start, 0) ** 2
    # Without x²/2, and in extended precision, so that near ties are told apart.
    objective = w.astype(np.longdouble) * (w / 2 - x) + step * penalty
    return np.take_along_axis(w, objective.argmin(0)[None], 0)[0]


def group_prox(x, threshold, low, high):
    def length_at(s):
        return np.linalg.norm(np.clip(x * s / (s + threshold), low, high)) / s - 1

    if threshold == 0:
        return np.clip(x, low, high)
    s = brentq(length_at, 1e-100, 1e6, xtol=1e-15) if length_at(1e-100) > 0 else 0
    return np.clip(x * s / (s + threshold), low, high)


def prox_of(penalty, l1, d, low, high):
    """As a function of (x, step)."""
    if penalty is None:
        return lambda x, step: np.clip(soft(x, step * l1), low, high)
    if isinstance(penalty, penalties.MCP | penalties.SCAD):
        knee = isinstance(penalty, penalties.SCAD)
        return lambda x, step: concave_prox(x, step, l1, d, low, high, penalty.gamma, knee)
    if not isinstance(penalty, penalties.Group):
        return lambda x, step: penalty(x, step * l1[0]) or x

    def prox(x, step):
        w = soft(x, step * penalty.l1_share * l1)
        for j in np.split(penalty.members, penalty.starts[1:-1]):
            threshold = step * (1 - penalty.l1_share) * np.linalg.norm(l1[j])
            w[j] = group_prox(w[j], threshold, low[j], high[j])
        return w

    return prox


def textbook(
    X, y, l1, steps, step_size, *, slope=None, backtrack=False, penalty=None, l2=0, weights=1.0,
    offset=0.0, penalty_factor=1.0, bounds=(-np.inf, np.inf), accelerate=False, w0=0.0,
):  # fmt: skip
    """The iterates at `steps`. `penalty` may be a function like that of `penalties.Custom`."""
    X, slope, zero = X.astype(float), slope or slope_of("squared"), np.zeros(X.shape[1])
    left_out = penalty_factor + zero == np.inf
    low, high = (np.where(left_out, 0, side) for side in bounds)
    l1 = l1 * np.where(left_out, 0, penalty_factor)
    prox = prox_of(penalty, l1, (weights * X.T**2).sum(1), low, high)

    def gradient(w):
        return (weights * slope(X @ w + offset, y)) @ X

    iterates, t = [w := (point := w0 + zero)], 1.0
    for _ in range(max(steps)):
        here, previous = gradient(point), w
        while True:
            w = prox(point - step_size * (here + l2 * point), step_size)
            move = w - point
            with np.errstate(all="ignore"):
                rise = 2 * move @ (gradient(w) - here) + l2 * move @ move if backtrack else 0
            if step_size * rise <= move @ move:
                break
            step_size /= 2
        t, before = (1 + np.sqrt(1 + 4 * t * t)) / 2, t
        point = w + accelerate * (before - 1) / t * (w - previous)
        iterates.append(w)
    return np.array(iterates)[steps]
