"""Judging a batch of fits with NumPy and SciPy alone.

Each check returns, for every instance, its error over what is allowed: above 1 is a fault.
"""

import numpy as np
from scipy.optimize import nnls

from fastreg import Status

EPS = np.finfo(np.float64).eps
DEFAULT_TOL = {"float64": 1e-8, "float32": 1e-6}
#: Roundings allowed to least squares, whose normal equations serve up to a condition number of 30.
ROUNDINGS = {"float64": 2000, "float32": 300}


def _length(a, axis=-1):
    return np.sqrt((a * a).sum(axis))


def _precision(fit):
    return ROUNDINGS[fit.coef.dtype.name] * np.finfo(fit.coef.dtype).eps


def _or_one(a):
    return np.where(a > 0, a, 1)


class UnitForm:
    """Problems as min ½‖b − Au‖² + Σ l1ⱼ|uⱼ| + ½ Σ l2ⱼuⱼ², with b and columns of length 1."""

    def __init__(self, X, y, weights=None, intercept=False, standardize=False, **rest):
        weights = np.ones((1, 1, X.shape[-2])) if weights is None else weights
        self._weights, self._centred = weights[..., None], intercept
        self.total = _or_one(weights.sum(-1, keepdims=True))
        self.A, self.norms, self.means, x_usable = self._unit_columns(X)
        b, length, y_mean, y_usable = self._unit_columns(y[..., None])
        self.b, self.length, self.y_mean = b[..., 0], length[..., 0], y_mean[..., 0]
        self.usable = x_usable & y_usable & weights.any(-1)
        #: How a penalty on w weighs on each uⱼ.
        self.share = np.ones_like(self.norms) / (self.total**0.5 if standardize else self.norms)
        l1, l2 = (np.asarray(rest.get(name, 0.0))[..., None] for name in ("l1", "l2"))
        self.l1 = l1 / self.length[..., None] * self.share * rest.get("penalty_factor", 1)
        self.l2 = l2 * self.share**2

    def _unit_columns(self, X):
        X = np.where(self._weights > 0, X.astype(np.float64), 0)
        usable = np.isfinite(X).all((-2, -1))
        X, means = np.where(usable[..., None, None], X, 0), np.zeros(1)
        if self._centred:
            heaviest = self._weights.argmax(-2, keepdims=True)
            origin = np.take_along_axis(X, heaviest, -2)
            shift = self._weights.mT @ (X - origin) / self.total[..., None]
            X, means = X - origin - shift, (origin + shift)[..., 0, :]
        X = X * np.sqrt(self._weights)
        norms = _or_one(_length(X, -2))
        return X / norms[..., None, :], norms, means, usable

    def blur(self):
        """By how much centring has magnified the rounding of X."""
        offsets = abs(self.means) * np.sqrt(self.total) / self.norms
        return 1 + np.where(self.A.any(-2), offsets, 0).max(-1)

    def point(self, fit):
        return np.where(self.usable[..., None], fit.coef * self.norms / self.length[..., None], 0)

    def residual(self, u):
        return self.b - (self.A @ u[..., None])[..., 0]

    def correlations(self, residual):
        return (residual[..., None, :] @ self.A)[..., 0, :]

    def objective(self, u):
        penalty = (self.l1 * abs(u) + 0.5 * self.l2 * u * u).sum(-1)
        return 0.5 * _length(self.residual(u)) ** 2 + penalty

    def augmented(self):
        """A with the L2 term as further rows, and the factor that keeps each column's length 1."""
        if not self.l2.any():
            return self.A, np.ones(1)
        shrink = 1 / np.sqrt(1 + self.l2)
        below = np.eye(self.A.shape[-1]) * (np.sqrt(self.l2) * shrink)[..., None, :]
        return np.concatenate([self.A * shrink[..., None, :], below], -2), shrink


def check_intercept(form, fit):
    terms = form.means * fit.coef
    size = abs(form.y_mean) + abs(terms).sum(-1)
    size = size + form.length * (1 + abs(form.point(fit)).sum(-1)) / form.total[..., 0] ** 0.5
    error = abs(fit.intercept - form.y_mean + terms.sum(-1))
    return {"wrong intercept": error / (_precision(fit) * size)}


def beyond_precision(form, fit):
    """The instances that may end in PRECISION_LIMIT under defaults, of those that do."""
    u, stalled = form.point(fit), fit.status == Status.PRECISION_LIMIT
    # Rounding the coefficients to their dtype may cost more than the tolerance.
    cost = (np.finfo(fit.coef.dtype).eps * abs(u).sum(-1)) ** 2
    too_coarse = cost > 0.1 * DEFAULT_TOL[fit.coef.dtype.name] * form.objective(u)
    # A Gram matrix loses a faint direction, which matters if no L1 term keeps it out.
    faint = stalled & (form.l1.min(-1) < 1e-7)
    s = np.linalg.svdvals(np.broadcast_to(form.A, faint.shape + form.A.shape[2:])[faint])
    faint[faint] = ((s > 8 * EPS) & (s < 1e-6 * s[:, :1])).any(-1)
    return stalled & (too_coarse | faint)


def lasso_by_nnls(form, positive):
    """The lasso's dual is a least-distance problem, which Lawson and Hanson reduce to NNLS."""
    A, shrink = form.augmented()
    signs = np.array([1.0] if positive else [1.0, -1.0])
    pulls = signs[:, None] * form.correlations(form.b)[..., None, :]
    pulls = ((pulls - form.l1[..., None, :]) * shrink[..., None, :]).reshape(*pulls.shape[:2], -1)
    pulls = np.maximum(pulls, -3)  # beyond -2, a coefficient is 0 in any case
    columns = np.concatenate([sign * A for sign in signs], -1)
    columns = np.broadcast_to(columns, pulls.shape[:2] + columns.shape[2:])
    systems = np.concatenate([columns, pulls[..., None, :]], -2)
    target, z = np.eye(systems.shape[-2])[-1], np.zeros_like(pulls)
    for index in np.ndindex(pulls.shape[:2]):
        z[index] = nnls(systems[index], target, maxiter=100 * pulls.shape[-1])[0]
    z /= np.maximum(1 - (pulls * z).sum(-1, keepdims=True), 0.25)  # at least ½ at a solution
    return shrink * (signs @ z.reshape(*pulls.shape[:2], len(signs), -1))


def check_lasso(form, fit, positive=False, tol=None, **_):
    """Against the objective of another solver, which no gap may fail to reach."""
    u, rival = form.point(fit), lasso_by_nnls(form, positive)
    objective = form.objective(u)
    excess = objective - form.objective(rival)
    # What a few roundings could change, at either point.
    blur = 16 * EPS * (1 + abs(u).sum(-1) + abs(rival).sum(-1))
    rounding = blur * (np.sqrt(2 * objective) + blur)
    tol, eps = tol or DEFAULT_TOL[fit.coef.dtype.name], np.finfo(fit.coef.dtype).eps
    # Far away, the rival may be fitting the very rounding of X, which every solver here ignores.
    rounding += 4 * eps * form.blur() * abs(rival - u).sum(-1) * np.sqrt(2 * objective)
    allowed = tol * objective + 64 * EPS + min(tol, eps)
    gap = fit.gap * (1 + 4 * eps) * objective
    return {
        "not optimal": np.where(fit.converged, excess / (allowed + rounding), 0),
        "gap too small": excess / (gap + rounding),
        "negative coefficient": 2.0 * (positive & (fit.coef < 0).any(-1)),
    }


def check_least_squares(form, fit, **_):
    """By the backward error of Karlson and Waldén (1997), the row space, and the rank."""
    (A, shrink), u = form.augmented(), form.point(fit)
    _, s, Vt = np.linalg.svd(A, full_matrices=False)
    # A direction this faint may be taken for rounding.
    faint = _precision(fit) * form.blur()
    clear, present = s > faint[..., None], s > EPS / 8
    size, residual = np.sqrt(1 + _length(u / shrink) ** 2), form.residual(u)
    misfit = np.sqrt(_length(residual) ** 2 + (form.l2 * u * u).sum(-1)) / size
    gradient = (Vt @ (shrink * (form.correlations(residual) - form.l2 * u))[..., None])[..., 0]
    backward = _length(gradient / _or_one(np.hypot(s, misfit[..., None]))) / size
    allowed = np.where(clear.all(-1), _precision(fit), faint) * np.maximum(s[..., 0], 1)
    if not hasattr(fit, "rank"):
        # Many penalties share one SVD in the caller's units, if it spans less than 1e6.
        allowed = allowed + 4 * EPS * np.minimum(form.share.max(-1) / form.share.min(-1), 1e6)
    if form.l2.any():
        # A penalty makes every direction of A clear, but ridge too drops those that are rounding.
        rounding = 2 * np.sqrt(u.shape[-1]) * np.finfo(fit.coef.dtype).eps * form.blur()
        allowed = allowed + rounding * (np.linalg.svd(form.A, compute_uv=False)[..., -1] < rounding)
    errors = {"not optimal": backward / allowed}
    if not form.l2.any():
        errors["not the shortest"] = _outside_row_space(form, u, s, Vt, clear, faint)
    if hasattr(fit, "rank"):
        errors["wrong rank"] = 2.0 * ((fit.rank < clear.sum(-1)) | (fit.rank > present.sum(-1)))
    return errors


def _outside_row_space(form, u, s, Vt, clear, faint):
    """The shortest solution is a combination of X's rows. Judged where the rank is beyond doubt."""
    metric = np.where(form.A.any(-2), form.share, 0)
    metric = metric / _or_one(metric.max(-1, keepdims=True))
    pull, basis = u * np.where(metric > 0, metric**2, 1), Vt * clear[..., None]
    outside = _length(pull - (basis.mT @ (basis @ pull[..., None]))[..., 0])
    beyond_doubt = (clear | (s < 8 * EPS)).all(-1)
    allowed = faint / np.where(clear, s, 1).min(-1) * (1 + _length(u))
    return np.where(beyond_doubt, outside / allowed, 0)
