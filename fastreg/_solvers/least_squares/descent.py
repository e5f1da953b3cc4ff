"""The iterates of gradient descent, in closed form."""

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.containers import Array
from ...kernels.filters.paths import filter_chunk, filter_workspace
from ...kernels.status import Status
from ..designs import Designs
from . import spectra
from .products import multiplied, times

_FROM_ZERO, _NO_WEIGHTS = (frozen(np.empty((1, 0))),) * 2


def _spectra(c: Chunk) -> spectra.Spectra:
    # From this many steps on, it costs less to form the singular vectors than to do without.
    use = spectra.Use.of(c, factors=min(c.n, c.p) < c.K)
    svd = spectra.SPECTRA(Designs(c.X, _NO_WEIGHTS, False, False, c.precision), use)
    if c.per_design > 1:
        svd.u, svd.v = (tuple(a.astype(c.dtype, copy=False) for a in f) for f in (svd.u, svd.v))
    return svd


def _filters(c: Chunk, s: Array) -> Array:
    """z (m, K, r), and the chunk's status and stable step as far as they depend on it."""
    count = max(map(len, (s, c.steps, c.step_size, c.l2)))
    s, l2 = repeated(s, count), repeated(c.l2, count)
    # In these units nothing overflows, and the default step is 1.
    unit = np.hypot(s[:, 0], np.sqrt(l2))
    unit[unit == 0] = 1
    step_size = repeated(c.step_size, count) * unit * unit if c.step_size.size else np.ones(1)
    s, step_size, l2 = frozen(s / unit[:, None]), frozen(step_size), frozen(l2 / unit / unit)

    z = np.empty((count, c.K, s.shape[1]))
    status, stable = np.empty(count, np.int8), np.empty(count)
    blocks, work = (s, c.steps, step_size, l2, _FROM_ZERO), filter_workspace(s.shape[1])
    filter_chunk(blocks, status, stable, z, work)
    c.status.reshape(count, -1)[:] = status[:, None]
    c.stable_step.reshape(count, -1)[:] = (stable / unit / unit)[:, None]
    z *= (1 / unit)[:, None, None]
    return z


@np.errstate(all="ignore")
def solve(c: Chunk) -> None:
    svd = c.shared(lambda: _spectra(c))
    designs, r = svd.s.shape
    coordinates = repeated(svd.coordinates(repeated(c.y, designs)), c.count)
    z = _filters(c, svd.s).astype(coordinates.dtype, copy=False)
    if c.count > 4 * r * len(z):  # the filters cost less applied to v than to each target
        paths = z.mT[..., None] * repeated(multiplied(svd.v), len(z))[:, :, None]
        times(coordinates, paths.reshape(len(z), r, -1), c.values.reshape(c.count, -1))
    else:
        filtered = z[:, None] * coordinates.reshape(len(z), -1, 1, r)
        svd.combine(filtered.reshape(-1, r), c.values.reshape(-1, c.p))
    if not np.isfinite(coordinates).all():
        failed = ~np.isfinite(coordinates).all(axis=1)
        c.status[failed], c.values[failed] = Status.NOT_FINITE, np.nan


def cost(c: Chunk) -> float:
    return spectra.cost(c) + c.K * c.p * (3 + 0.03 * min(c.n, c.p))


def least_chunk(c: Chunk) -> int:
    return -(-spectra.least_chunk(c) // max(c.K // 16, 1))
