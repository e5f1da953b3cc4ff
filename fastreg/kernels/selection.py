"""Grids and random splits, for choosing a penalty or a stopping step."""

import numpy as np

from .compiler.jit import Array, inline, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def _scrambled(x: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser (Steele, Lea and Flood, 2014)."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inline
def _random_order(seed: int, draw: int, out: Array) -> None:
    """A permutation of range(len(out)) that depends on nothing but its two integers."""
    state = _scrambled(np.uint64(seed) + _GOLDEN)
    state = _scrambled(_scrambled(state) + np.uint64(draw))
    for i in range(len(out)):
        state += _GOLDEN
        j = ((_scrambled(state) >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        out[i] = out[j]
        out[j] = i


@inline
def log_grid(top: float, ratio: float, out: Array) -> None:
    """Log-spaced values from `top` down to ratio·top."""
    factor, value = ratio ** (1 / max(len(out) - 1, 1)), top
    for k in range(len(out)):
        out[k] = value
        value *= factor


@inline
def at_edge(grid: Array, best: int) -> bool:
    """Whether grid[best] is the least or the greatest value of a grid in any order."""
    below = above = False
    for k in range(len(grid)):
        below |= grid[k] < grid[best]
        above |= grid[k] > grid[best]
    return not (below and above)


@kernel
def deal(weights: Array, seed: int, first: int, order: Array, out: Array) -> None:
    """Give each row of positive weight its place in each shuffle of those rows, and others -1.

    So rows of weight 0 change nothing, as if they had been dropped.
    """
    for d in range(len(weights)):
        present = 0
        for weight in weights[d]:
            present += weight > 0
        for draw in range(out.shape[1]):
            _random_order(seed, first + draw, order[:present])
            seen = 0
            for i in range(weights.shape[1]):
                out[d, draw, i] = order[seen] if weights[d, i] > 0 else -1
                seen += weights[d, i] > 0
