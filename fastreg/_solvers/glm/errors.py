"""Fits with standard errors, of any size, rank and loss."""

from functools import reduce

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.containers import Array
from ...kernels.losses import NAMED
from ...kernels.newton.errors import EXACT_FIT
from ...kernels.newton.lanes import CLASSICAL, HC3
from ...kernels.status import Status
from ..least_squares.products import Chain, over, times
from .general import fit_generally, null_deviance, sum_deviance
from .information import Information

# A difference of squares below this share of them has lost too many digits.
_CANCELLED = 1e-4


def _least_squares(c: Chunk, information: Information) -> bool:
    """The fit, its deviances and y's `squares` from the factor at hand. False if doubtful."""
    designs, W = information.designs, information.whitener
    y, means = designs.targets(c.y)
    y = repeated(y, c.count)
    chain: Chain = designs.matrices, W.mT
    if c.per_design > c.p:
        chain = (c.shared(lambda: designs.matrices @ W.mT, "basis"),)
    coordinates = reduce(times, chain[1:], times(y, chain[0], squares=c.null_deviance))
    c.status[:], c.n_iter[:], c.rank[:] = Status.CONVERGED, 1, c.p
    designs.restore(c, times(coordinates, W, c.coef if designs.plain else None, c.deviance), means)
    c.squares = c.null_deviance + repeated(information.weight, c.count) * repeated(
        means**2, c.count
    )
    np.subtract(c.null_deviance, c.deviance, out=c.deviance)
    return not (c.deviance < _CANCELLED * c.null_deviance).any()


def _unit_variances(c: Chunk, information: Information) -> tuple[Array, Array]:
    """For each contrast and last the intercept: its whitened form, and its aᵀH⁻¹a or NaN."""
    contrasts = c.contrasts if c.contrasts.size else np.eye(c.p)[None]
    count = max(len(contrasts), len(information.means))
    rows = np.c_["1", repeated(contrasts, count), -repeated(information.means, count)[:, None]]
    if c.support.size:
        rows = rows * repeated(c.support, count)[:, None]
    whitened = information.whitened(rows)
    variances = np.vecdot(whitened, whitened)
    variances[:, -1] += c.centre / repeated(information.weight, count)
    return whitened, np.where(information.determines(rows) & (variances > 0), variances, np.nan)


def _sandwich(c: Chunk, information: Information, whitened: Array, scores: Array) -> Array:
    """Each row's influence on each contrast, squared and summed."""
    count = len(whitened)
    weights = repeated(
        information.weights if information.weights.size else np.ones((1, c.n)), count
    )
    present = repeated(c.weights > 0, count) if c.weights.size else np.full((1, 1), True)
    share = c.centre / repeated(information.weight, count)[:, None]
    centred = repeated(information.X, count) - repeated(information.means, count)[:, None]
    rows = information.whitened(np.where(present[..., None], centred, 0))
    influence = rows @ whitened.mT
    influence[..., -1] += share
    squares = np.square(influence, out=influence)
    room = (1 - weights * (np.vecdot(rows, rows) + share))[..., None]
    # What rests on a row that is fitted exactly has no estimate of its noise.
    exact, parts = room <= EXACT_FIT, squares * weights[..., None]
    unknown = (parts * exact).sum(1) > EXACT_FIT * parts.sum(1)
    squares = np.where(exact, 0, squares / room**2 if c.errors == HC3 else squares)
    squares = np.where(unknown[:, None], np.nan, squares)
    return times(scores * scores, squares)


def _dispersion(c: Chunk, rows: Array | int, scores: Array, curvatures: Array) -> Array:
    """The mean squared slope over the mean curvature (Huber, 1964)."""
    weights = repeated(c.weights, c.count) if c.weights.size else np.ones(1)
    squares, curvature = np.vecdot(scores, over(scores, weights)), over(curvatures, weights).sum(1)
    return squares / c.dof / (curvature / rows)


def _curvature_correction(c: Chunk, rows: Array | int, curvatures: Array) -> Array:
    """A fit draws a row for each unknown to where the loss curves, so those say nothing of noise.

    This is 1 if the loss curves at every row. Without it, errors vanish with Huber's delta.
    """
    curved = np.count_nonzero(curvatures, axis=1)
    spare = curved - (rows - c.dof)
    return np.where(spare > 0, curved / rows * c.dof / spare, np.nan) ** 2


def fit_with_errors(c: Chunk) -> None:
    """Beside the fit, fill in the errors, `dof` and both deviances."""
    squared, classical = c.loss.is_squared(), c.errors == CLASSICAL
    if squared:
        information = c.shared(lambda: Information(c, c.weights), "information")
    direct = squared and information.sound.all() and not c.offset.size
    summed = direct and _least_squares(c, information)
    if not direct:
        fit_generally(c)
    if not (summed and classical):
        scores, curvatures = np.empty((2, c.count, c.n))
        sum_deviance(c, scores, curvatures)
    if not squared:
        information = Information(c, frozen(curvatures))
    if not (direct and (information.holds_constant == c.centre).all()):
        c.null_deviance[:] = null_deviance(c, information.holds_constant)

    rows = repeated(np.count_nonzero(c.weights, axis=1), c.count) if c.weights.size else c.n
    c.dof[:] = rows - c.centre - repeated(information.rank, c.count)
    if squared and len(c.contrasts) == 1:
        key = "variances", c.contrasts.tobytes()  # chunks of one design may differ in contrasts
        whitened, variances = c.shared(lambda: _unit_variances(c, information), key)
    else:
        whitened, variances = _unit_variances(c, information)
    likelihood = not squared and c.loss in NAMED.values()
    if not classical:
        variances = _sandwich(c, information, whitened, scores) + 0 * repeated(variances, c.count)
    if likelihood or not classical:
        dispersion = np.ones(c.count)
    else:
        dispersion = c.deviance / c.dof if squared else _dispersion(c, rows, scores, curvatures)
    estimated = (c.dof > 0) | (likelihood and classical)
    if not (squared or likelihood):
        dispersion = dispersion * _curvature_correction(c, rows, curvatures)
    noise = np.sqrt(np.where(estimated & (c.status == Status.CONVERGED), dispersion, np.nan))
    spreads = np.sqrt(variances)
    times(noise[:, None], spreads[:, None, :-1], c.stderr)
    c.intercept_stderr[:] = (spreads[:, -1:] * noise.reshape(len(spreads), -1)).ravel()
