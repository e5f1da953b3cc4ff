"""Dense noise in robust PCA: what it costs, and how large it is."""

from collections.abc import Callable

import numpy as np

from ..._inputs.containers import Array
from .survey import peaks, quantile_above, units_of

# The noise then takes 1/1.5² of the dual's ‖Y‖₂² ≤ 1. Outliers take up to four times their share
# of the cells, so the rank is clean with up to about an eighth of them.
_PENALTY_OVER_NOISE = 1.5
# At first, a cell is an outlier beyond so many times this quantile of what plain PCA leaves.
_FIRST_CUT, _FIRST_QUANTILE = 6.0, 0.75
# Later, beyond so many standard deviations, which leaves 99.9% of a Gaussian's variance.
_CUT = 4.0
# A singular value is signal if it is this many times the noise's largest.
_SIGNAL = 1.1
# The fit may use up this share of the cells as degrees of freedom.
_MOST_FREEDOM = 2 / 3
# The estimate is final once it moves by this share.
_SETTLED, _MOST_ROUNDS = 0.02, 12


def _noise_norm(seen: Array) -> Array:
    """About ‖Z‖₂ for standard normal noise in these cells: √m + √n if they are all there."""
    return np.sqrt(seen.sum(axis=1).max(axis=1)) + np.sqrt(seen.sum(axis=2).max(axis=1))


def noise_penalty(M: Array, noise: Array) -> Array:
    """The threshold that keeps such noise out of L, for each matrix of a stack."""
    with np.errstate(over="ignore"):
        return _PENALTY_OVER_NOISE * _noise_norm(M == M) * noise


def estimate_noise(M: Array, low_rank: Array, heed_interrupt: Callable[[], None]) -> Array:
    """The standard deviation of what neither low rank nor outliers explain, for each matrix.

    Plain robust PCA's `low_rank` shows the outliers and fills their cells. Then in turn a truncated
    SVD gives the noise, and the noise gives the rank and the outliers, from the highest rank down.
    """
    fit = np.nan_to_num(low_rank).astype(float, copy=False)
    with np.errstate(over="ignore"):  # an outlier may be of any size
        misfit = np.abs(M - fit)
        cut = _FIRST_CUT * quantile_above(misfit.reshape(len(M), -1), -1, _FIRST_QUANTILE)
        clean = misfit <= cut.clip(max=np.finfo(float).max)[:, None, None]
        del misfit  # its memory is needed
        unit = units_of(peaks(np.where(clean, M, fit)), fit.dtype)[:, None, None]
        M, fit = M / unit, fit / unit
    noise = np.zeros(len(M))
    active: Array = np.arange(len(M))
    for _ in range(_MOST_ROUNDS):
        heed_interrupt()
        before = noise[active]
        noise[active] = after = _refit(M, clean, fit, before)
        clean = np.abs(M - fit) <= _CUT * after[:, None, None]
        if not (moving := np.abs(after - before) > _SETTLED * after).any():
            break
        if not moving.all():
            active, M, clean, fit = (array[moving] for array in (active, M, clean, fit))
    return noise * unit.ravel()


def _refit(M: Array, clean: Array, fit: Array, noise: Array) -> Array:
    """Keep in `fit` what stands above this noise, and return the noise that is left."""
    np.copyto(fit, M, where=clean)
    U, values, Vt = np.linalg.svd(fit, full_matrices=False)
    cells, ranks = clean.sum(axis=(1, 2)), np.arange(1, values.shape[1] + 1)
    freedom = ranks * (sum(M.shape[1:]) - ranks)
    kept = values > (_SIGNAL * noise * _noise_norm(clean))[:, None]
    kept &= freedom <= _MOST_FREEDOM * cells[:, None]
    np.matmul(U, (values * kept)[..., None] * Vt, out=fit)
    squares = np.square(np.where(clean, M - fit, 0)).sum(axis=(1, 2))
    return np.sqrt(squares / (cells - (freedom * kept).max(axis=1)).clip(1))
