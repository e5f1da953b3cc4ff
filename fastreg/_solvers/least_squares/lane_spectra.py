"""Spectra for small designs with one target each, which need no singular vectors to be formed."""

import numpy as np

from ..._batch import Chunk, c_ordered
from ..._inputs.checks import Array
from ..._selection.choice import rows_for
from ...kernels.linalg import gram_spectra
from ...kernels.linalg.lane_eigen import eigen_words
from ...kernels.simd import LANES
from ...kernels.simd.workspace import buffer
from ..designs import Designs, times
from .spectrum import Spectra, stable_spectrum

# Up to this condition number, a Gram matrix gives errors of about 1e-12 at most.
_WELL_CONDITIONED = 100.0
# Beyond this, a register's worth of Gram matrices leaves the second-level cache.
_MOST_COLUMNS = 100


def _suits_lanes(c: Chunk) -> bool:
    tall = c.p <= _MOST_COLUMNS and c.n > 1.2 * c.p
    return tall and c.per_design == 1 and c.batch_count >= LANES // 2


def spectra_of(c: Chunk, designs: Designs) -> Spectra:
    lanes = _suits_lanes(c) and len(designs.matrices) == c.count
    return (LaneSpectra if lanes else Spectra)(designs, c.per_design)


class LaneSpectra(Spectra):
    """From Gram matrices; `u` and `v` hold only the SVDs of designs for which that is unsound."""

    def __init__(self, designs: Designs, targets: int) -> None:
        count, _, p = designs.matrices.shape
        self.designs, self.s = designs, np.empty((count, p))
        self._work = buffer(p * p * LANES)
        self._store = np.empty((-(-count // LANES), eigen_words(p)))
        gram_spectra.sorted_spectra(
            *c_ordered(designs.matrices), _WELL_CONDITIONED, self._store, self.s, self._work
        )
        self._unsound = np.flatnonzero(~(self.s[:, -1] > designs.worst * self.s[:, 0]))
        if len(self._unsound):
            self.u, self.s[self._unsound], self.v = stable_spectrum(
                designs.matrices[self._unsound], rows_for(designs.blur, self._unsound, count), LANES
            )

    def coordinates(self, y: Array) -> Array:
        rows = times(y, self.designs.matrices)
        gram_spectra.rotate(self._store, rows, True, self._work)
        rows /= self.s
        if len(self._unsound):
            rows[self._unsound] = times(y[self._unsound], self.u.mT)
        return rows

    def combine(self, weights: Array) -> Array:
        rows = weights.copy()
        gram_spectra.rotate(self._store, rows, False, self._work)
        if len(self._unsound):
            rows[self._unsound] = times(weights[self._unsound], self.v)
        return rows

    def fitted(self, coordinates: Array) -> Array:
        rows = times(self.combine(coordinates / self.s), self.designs.matrices.mT)
        if len(self._unsound):
            rows[self._unsound] = times(coordinates[self._unsound], self.u)
        return rows
