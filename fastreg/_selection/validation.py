"""Choosing one fit of each path by its loss on validation rows."""

import numpy as np

from .._batch import Chunk, frozen, repeated
from .._inputs.terms import check_targets
from ..kernels.status import Status
from .folds import path_errors
from .splits import row_weights


def choose_on_validation(c: Chunk) -> None:
    """`path` holds the coefficients. Each other output <name> comes from "path_<name>"."""
    check_targets(c.loss, c.y, c.weights)
    weights = frozen(row_weights(c))
    coef, intercept = (repeated(block, c.count) for block in (c.path, c.path_intercept))
    with np.errstate(invalid="ignore"):
        scores = (
            path_errors(c.X, c.y, weights, coef, intercept, c.loss, c.offset)
            / repeated(weights.sum(1), c.count)[:, None]
        )
    # A fit that failed is passed over, but a gap in the rows must not favour the fits that miss it.
    usable = ~np.isnan(intercept)
    failed = (np.isnan(scores) & usable).any(axis=1) | ~(scores < np.inf).any(axis=1)
    c.index[:] = np.where(usable, scores, np.inf).argmin(axis=1)
    chosen = np.arange(c.count), c.index
    c.score[:], c.coef[:] = scores[chosen], coef[chosen]
    for name in c.carried:
        field = getattr(c, name)
        field[:] = repeated(getattr(c, f"path_{name}"), c.count)[chosen]
        field[failed] = np.nan if field.dtype.kind == "f" else 0
    c.coef[failed] = c.score[failed] = np.nan
    c.status[failed] = Status.NOT_FINITE


def validation_cost(c: Chunk) -> float:
    if c.sparse_x:
        return c.K * (c.p + 2 * c.n + 0.2 * c.X.size)
    return 200 + c.n * c.p / c.per_design + c.K * (20 + c.p + c.n * (0.5 + 0.03 * c.p))
