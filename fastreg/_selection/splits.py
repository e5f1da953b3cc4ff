"""Random splits of the rows, for cross-validation, subsamples and hold-out."""

import numpy as np

from .._batch import Chunk, frozen, repeated
from .._inputs.containers import Array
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


def shuffled_rows(c: Chunk, draws: range, by_class: bool) -> Array:
    """As `shuffled`. `by_class` puts the zeros of y first, then the shares, then the ones.

    So evenly spaced places keep the classes' shares.
    """
    places = shuffled(row_weights(c), c.seed, draws)
    if not by_class:
        return places
    places = repeated(places, len(c.y))
    y = repeated(c.y, len(places))[:, None]
    keys = np.where(places < 0, 3 * c.n, places + c.n * (y > 0) + c.n * (y >= 1))
    return np.where(places < 0, -1, keys.argsort().argsort())


def subsamples(c: Chunk, draws: range, by_class: bool) -> Array:
    """The row weights of random subsamples of a `fraction` of the rows, (m, draws, n)."""
    places = shuffled_rows(c, draws, by_class)
    weights = repeated(row_weights(c), len(places))[:, None]
    present = np.count_nonzero(weights, axis=2, keepdims=True).clip(1)
    size = np.floor(c.fraction * present).clip(1).astype(np.intp)
    return weights * ((places + 1) * size % present < size if by_class else places < size)


def hold_out(weights: Array, share: float, seed: int) -> Array:
    """Mark a share of the rows with weight, leaving one at least on each side if there are two."""
    places, present = shuffled(weights, seed, range(1))[:, 0], (weights > 0).sum(1, keepdims=True)
    return (places >= 0) & (places < np.minimum(np.round(share * present).clip(1), present - 1))
