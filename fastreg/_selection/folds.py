"""Cross-validation's folds, which are row weights on the same X, and the scores over them."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._batch import ABSENT, Chunk, Spec, frozen, in_groups, repeated
from .._inputs.checks import NON_NEGATIVE, choice, whole_number
from .._inputs.containers import Array, is_lazy, shape_of
from .._inputs.labels import with_labels
from .._inputs.sparse import SparseX
from ..kernels.losses import NAMED, Loss
from ..kernels.selection import average_folds, held_out_errors, scoring_workspace
from ..kernels.sparse_scores import sparse_held_out_errors
from .choice import Scores
from .splits import row_weights, shuffled_rows

FOLDS = Spec("n", float, NON_NEGATIVE, optional=True)


def folds_of(X: Any, folds: Any, rule: Any, seed: Any) -> tuple[Any, dict[str, Any]]:
    """From a caller's arguments to the input `folds`, and the options that go with it."""
    if hasattr(folds, "split") and not isinstance(folds, str):
        raise TypeError(
            "folds must be a number or a label for each row; for a splitter, use fastreg.estimators"
        )
    counted = not is_lazy(folds) and np.ndim(folds) == 0
    if not counted and seed != 0:
        raise ValueError("seed shuffles rows into a number of folds: pass it or labels, not both")
    n_folds, rows = (
        whole_number("folds", folds, 2) if counted else 0,
        shape_of(X)[-2:-1],
    )
    if rows and n_folds > rows[0]:
        raise ValueError(f"folds must be at most the {rows[0]} rows of X, but got {n_folds}")
    one_se = choice("rule", rule, ("min", "1se")) == "1se"
    options = {"n_folds": n_folds, "one_se": one_se, "seed": whole_number("seed", seed, 0)}
    return None if counted else _numbered(folds), options


def _numbered(folds: Any) -> Any:
    if is_lazy(folds):
        return folds
    names, labels = np.unique(folds, return_inverse=True)
    if len(names) < 2 or names[-1] != names[-1]:
        raise ValueError(f"folds must label each row, with at least two labels, but has {names}")
    return with_labels(labels.reshape(np.shape(folds)), folds)


def score_folds(
    c: Chunk,
    fit: Callable[[Array, Array], tuple[Array, Array]],
    by_class: bool = False,
    needs: tuple[float, float] | None = None,
) -> Scores:
    """`fit(kept, held)` trains on row weights, (m, folds, n), and is tested on the other rows.

    It returns the summed held-out errors, (folds, count, A), and each instance's worst status.
    It gets one fold at a time, unless it `needs` a known cost and scratch, as for `in_groups`.
    """
    if c.folds.size:
        labels, names = c.folds, np.unique(c.folds)
    else:
        labels, names = shuffled_rows(c, range(1), by_class)[:, 0] % c.n_folds, np.arange(c.n_folds)
    weights = repeated(row_weights(c), len(labels))[:, None]
    labels, done = repeated(labels, len(weights))[:, None], itertools.count(1)
    groups = (
        in_groups(c, len(names), *needs) if needs else [range(k, k + 1) for k in range(len(names))]
    )

    def score(folds: range) -> tuple[Array, Array, Array]:
        held = weights * (labels == names[folds.start : folds.stop, None])
        errors, status = fit(frozen(weights - held), frozen(held))
        c.tick(next(done) / len(groups))
        return errors, held.sum(2).T, status[None]

    errors, sizes, statuses = map(np.concatenate, zip(*c.map(score, groups), strict=True))
    scores = Scores(np.empty(errors.shape[1:]), np.empty(errors.shape[1:]), statuses.max(0))
    average_folds(frozen(errors), frozen(sizes.T), scores.mean, scores.error)
    return scores


def path_errors(
    X: Array | SparseX,
    y: Array,
    held: Array,
    coef: Array,
    intercept: Array,
    loss: Loss = NAMED["squared"],
    offset: Array = ABSENT,
) -> Array:
    """The summed held-out deviance of paths of linear models, (count, A, p) and (count, A)."""
    errors = np.empty(intercept.shape)
    if isinstance(X, SparseX):
        sparse_held_out_errors(loss, X.lines, y, offset, held, (coef, intercept), errors)
    else:
        work = scoring_workspace(coef.shape[-1])
        held_out_errors(loss, X, y, offset, held, (coef, intercept), errors, work)
    return errors
