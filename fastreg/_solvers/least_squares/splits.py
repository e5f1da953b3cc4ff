"""A chunk's rows, split into those that a fit is trained on and those that it is tested on."""

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.containers import Array
from ..designs import Designs
from .products import multiplied
from .spectra import SPECTRA, Use


class Split:
    """`kept` and `held` are blocks of row weights."""

    def __init__(self, c: Chunk, kept: Array, held: Array) -> None:
        designs = Designs(c.X, frozen(kept), c.centre, c.standardize, c.precision)
        self.training, count = SPECTRA(designs, Use.of(c, factors=True)), len(designs.matrices)
        #: Of the weight, that the training rows of each design have.
        self.share = repeated(kept.sum(axis=1) / (kept + held).sum(axis=1), count)
        # The held rows of each design, and then others to make their numbers equal.
        rows = np.argsort(held == 0, stable=True)[:, : max((held > 0).sum(axis=1).max(), 1)]
        self._rows = repeated(rows, count)[:, None]
        self._roots = repeated(np.sqrt(np.take_along_axis(held, rows, 1)), count)[:, None]
        means, factors = designs.columns()
        X = repeated(c.X, count)[np.arange(count)[:, None], self._rows[:, 0]].mT
        X = self._weighted(X - means[..., None]) * factors[..., None]
        #: (m, r, rows): what each right singular vector predicts for the held rows.
        self.images = np.ascontiguousarray(multiplied((*self.training.v, X)))

    def held_targets(self, y: Array, means: Array) -> Array:
        """The held rows of y, given its `means` on the training rows."""
        y = repeated(y, len(means)).reshape(len(self._rows), -1, y.shape[1])
        held = y[..., self._rows[0, 0]] if len(y) == 1 else np.take_along_axis(y, self._rows, 2)
        return frozen(self._weighted(held - means.reshape(len(y), -1, 1)).reshape(len(means), -1))

    def _weighted(self, values: Array) -> Array:
        """Rows that are not held become 0 even if they hold NaN."""
        return np.where(self._roots > 0, values * self._roots, 0)
