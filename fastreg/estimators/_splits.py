"""Any of scikit-learn's splitters, as row weights on one X."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .. import Fit
from .._batch import frozen
from .._inputs.containers import Array, is_sparse
from .._inputs.sparse import SparseX
from .._selection.folds import path_errors

# Splits and targets are solved in groups of about this many numbers, but enough to fill threads.
_GROUP, _LEAST_SPLITS = 2**20, 10


class SplitWeights(NamedTuple):
    """The weight of each row in training, and in the test."""

    kept: Array
    held: Array


def weighted_splits(splits: Iterable[Any], n: int, weights: Array | None) -> Iterator[SplitWeights]:
    """Those whose training and test rows both have weight. A repeated row counts again."""
    rows, weights = np.arange(n), np.ones(n) if weights is None else weights
    usable = False
    for sides in splits:
        split = SplitWeights(*(weights * np.bincount(rows[side], minlength=n) for side in sides))
        if split.kept.any() and split.held.any():
            usable = True
            yield split
    if not usable:
        raise ValueError("cv must give a split whose training and test rows both have weight")


def in_groups(splits: Iterable[SplitWeights], numbers_each: int) -> Iterator[list[SplitWeights]]:
    splits = iter(splits)
    while group := list(islice(splits, max(_GROUP // numbers_each, _LEAST_SPLITS))):
        yield group


def squared_errors(
    X: Array,
    y: Array,
    splits: Iterable[SplitWeights],
    points: int,
    fit: Callable[[slice, Array], Fit],
) -> Iterator[tuple[SplitWeights, Array]]:
    """Each split, with the mean squared error, (targets, points), of each target's path.

    `fit(targets, kept)` fits `y[targets]` with weights (splits, 1, n), and gives a batch of
    shape (splits, targets, ...), with so many `points` in all along its last axes.
    """
    path_size = points * sum(X.shape)
    if is_sparse(X):
        design: Array | SparseX = SparseX(X)
    else:
        design = frozen(X.T).T[None] if X.flags.f_contiguous else frozen(X[None])
    for group in in_groups(splits, path_size * len(y)):
        kept = np.array([split.kept for split in group])[:, None]
        errors = np.empty((len(group), len(y), points))
        for first in range(0, len(y), step := math.ceil(_GROUP / path_size)):
            targets = slice(first, first + step)
            paths, observed = fit(targets, kept), frozen(y[targets])
            for k, (_, held) in enumerate(group):
                coef = np.ascontiguousarray(paths.coef[k]).reshape(len(observed), points, -1)
                intercept = np.ascontiguousarray(paths.intercept[k]).reshape(-1, points)
                shares = frozen(held[None] / held.sum())
                errors[k, targets] = path_errors(design, observed, shares, coef, intercept)
        yield from zip(group, errors, strict=True)
