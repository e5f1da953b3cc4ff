"""Random splits of the rows, for cross-validation, subsamples and hold-out."""

import numpy as np

from .._batch import Chunk, frozen
from .._inputs.checks import Array
from ..kernels.selection import deal


def row_weights(c: Chunk) -> Array:
    return c.weights if c.weights.size else np.ones((1, c.n))


def shuffled(weights: Array, seed: int, draws: range) -> Array:
    """Each row's place in a shuffle of those with weight, or −1: (len(weights), draws, n).

    The shuffles do not depend on the instance, so that targets of one X still share its factors.
    """
    places = np.empty((len(weights), len(draws), weights.shape[1]), np.intp)
    deal(frozen(weights), seed, draws.start, np.empty(weights.shape[1], np.intp), places)
    return places


def hold_out(weights: Array, share: float, seed: int) -> Array:
    """Mark a share of the rows with weight, leaving one at least on each side if there are two."""
    places, present = shuffled(weights, seed, range(1))[:, 0], (weights > 0).sum(1, keepdims=True)
    return (places >= 0) & (places < np.minimum(np.round(share * present).clip(1), present - 1))
