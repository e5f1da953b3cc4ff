"""The iterates of gradient descent, in closed form."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, repeated, values
from ..._batch.regression import REGRESSION_INPUTS
from ..._inputs.checks import NON_NEGATIVE, POSITIVE, STEPS, Array
from ..._results.base import Iterates
from ...kernels.filters.paths import filter_chunk, filter_workspace
from ...kernels.simd import LANES
from ...kernels.status import Status
from ..designs import plain_blur, precision_of, times
from .spectrum import least_chunk, spectral_cost, spectrum
from .svd import Svd

_FROM_ZERO = frozen(np.empty((1, 0)))


def _factors(c: Chunk) -> Svd:
    u, s, v = spectrum(c.X, plain_blur(c.precision, c.p)[0])
    return Svd(u.astype(c.dtype, copy=False), s, v.astype(c.dtype, copy=False))


def _filters(c: Chunk, s: Array) -> Array:
    """z (m, K, r), and the chunk's status and stable step as far as they depend on it."""
    count = max(map(len, (s, c.steps, c.step_size, c.l2)))
    s, l2 = repeated(s, count), repeated(c.l2, count)
    # In these units nothing overflows, and the default step is 1.
    unit = np.hypot(s[:, 0], np.sqrt(l2))
    unit[unit == 0] = 1
    step_size = repeated(c.step_size, count) * unit * unit if c.step_size.size else np.ones(1)
    s, step_size, l2 = frozen(s / unit[:, None]), frozen(step_size), frozen(l2 / unit / unit)

    z, status, stable = (
        np.empty((count, c.K, s.shape[1])),
        np.empty(count, np.int8),
        np.empty(count),
    )
    blocks, work = (s, c.steps, step_size, l2, _FROM_ZERO), filter_workspace(s.shape[1])
    filter_chunk(blocks, status, stable, z, work)
    c.status.reshape(count, -1)[:] = status[:, None]
    c.stable_step.reshape(count, -1)[:] = (stable / unit / unit)[:, None]
    z *= (1 / unit)[:, None, None]
    return z


@np.errstate(all="ignore")
def _solve(c: Chunk) -> None:
    u, s, v = c.shared(lambda: _factors(c))
    coordinates = repeated(times(repeated(c.y, len(u)), u.mT), c.count)
    z, r = _filters(c, s).astype(c.dtype, copy=False), s.shape[1]
    if c.count > 4 * r * len(z):  # the filters cost less applied to v than to each target
        paths = (z.mT[..., None] * repeated(v, len(z))[:, :, None]).reshape(len(z), r, -1)
        times(coordinates, paths, c.values.reshape(c.count, -1))
    else:
        filtered = z[:, None] * coordinates.reshape(len(z), -1, 1, r)
        times(filtered.reshape(-1, r), v, c.values.reshape(-1, c.p))
    if not np.isfinite(coordinates).all():
        failed = ~np.isfinite(coordinates).all(axis=1)
        c.status[failed], c.values[failed] = Status.NOT_FINITE, np.nan


_DESCENT = Job(
    inputs={
        "X": REGRESSION_INPUTS["X"],
        "y": REGRESSION_INPUTS["y"],
        "steps": Spec("K?", float, STEPS),
        "step_size": Spec("", float, POSITIVE, optional=True),
        "l2": Spec("", float, NON_NEGATIVE),
    },
    outputs={"values": Spec("K p"), "stable_step": Spec("", float)},
    result=Iterates,
    solve=_solve,
    cost=lambda c: spectral_cost(c, c.K * c.p * (3 + 0.03 * min(c.n, c.p))),
    design=("X",),
    grain=LANES,
    least_chunk=lambda c: -(-least_chunk(c) // max(c.K // 16, 1)),
)


def gradient_descent(
    X: ArrayLike,
    y: ArrayLike,
    steps: ArrayLike,
    *,
    step_size: ArrayLike | None = None,
    l2: ArrayLike = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The iterates of gradient descent on ½‖y − Xw‖² + ½·l2·‖w‖² from w = 0 (Landweber, 1951).

    X is (..., n, p), y is (..., n), and `steps` is (..., K) or a scalar. Returns (..., K, p), at a
    cost that does not grow with the steps. The default step size is 1 / (‖X‖₂² + l2).
    """
    arguments = {"X": X, "y": y, "steps": steps, "step_size": step_size, "l2": l2}
    return values(_DESCENT, arguments, threads, progress, precision=precision_of(X))
