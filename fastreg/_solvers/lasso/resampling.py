"""The lasso on folds and subsamples, which are row weights on the same X."""

from copy import copy

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.checks import Array
from ..._selection.splits import row_weights
from ...kernels.chunks import PROGRESS
from ...kernels.lasso_solver.paths import Outputs
from .chunks import new_outputs, solve_paths


def solve_on(c: Chunk, part: Array, l1s: Array) -> Outputs:
    """Paths on each draw of row weights, (m, draws, n), in the order of `by_draw`.

    The penalties are scaled by those rows' share of the weight.
    """
    designs, draws = max(len(c.X), len(part)), part.shape[1]

    def each_draw(block: Array) -> Array:
        if len(block) <= designs or draws == 1:
            return block
        tiled = repeated(block, c.count).reshape(designs, 1, -1).repeat(draws, axis=1)
        return frozen(tiled.reshape(c.count * draws, *block.shape[1:]))

    whole = repeated(row_weights(c).sum(1, keepdims=True), len(part))
    share = part.sum(2) / whole.clip(np.finfo(float).tiny)
    if draws > 1:
        part, share = repeated(part, designs), repeated(share, designs)
    resampled = copy(c)
    resampled.count, resampled.per_design = c.count * draws, c.count // designs
    resampled.y, resampled.penalty_factor = each_draw(c.y), each_draw(c.penalty_factor)
    resampled.weights, share = part.reshape(-1, c.n), repeated(share.ravel(), resampled.count)
    resampled.l2 = share * repeated(each_draw(c.l2), resampled.count)
    # This is only part of the chunk's work, so it heeds Ctrl-C but reports no progress.
    resampled.control = c.control[:PROGRESS]
    out = new_outputs(resampled, c.A)
    solve_paths(resampled, out, share[:, None] * repeated(each_draw(l1s), resampled.count))
    return out


def by_draw(c: Chunk, field: Array) -> Array:
    """A field of `solve_on`, as (designs, draws, targets of a design, ...)."""
    designs = max(len(c.X), len(c.weights))
    return field.reshape(designs, -1, c.count // designs, *field.shape[1:])
