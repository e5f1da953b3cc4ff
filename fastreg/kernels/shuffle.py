"""Random permutations that are the same on every thread and machine."""

import numpy as np

from .compiler.jit import Array, inline

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def _scrambled(x: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser (Steele, Lea and Flood, 2014)."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inline
def random_order(seed: int, draw: int, out: Array) -> None:
    """A permutation of range(len(out)) that depends on nothing but its two integers."""
    state = _scrambled(np.uint64(seed) + _GOLDEN)
    state = _scrambled(_scrambled(state) + np.uint64(draw))
    for i in range(len(out)):
        state += _GOLDEN
        j = ((_scrambled(state) >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        out[i] = out[j]
        out[j] = i
