"""Other solvers for L1 fits with a logistic, Poisson or Huber loss.

Each `peer(loss, X, y, l1, effort)` returns the call to time. `effort` counts up from 0, and the
benchmark takes the least that comes near enough to the optimum.
"""

from functools import cache

import numpy as np

from .lasso_peers import each
from .r import session

DELTA = 1.0


def tolerance(effort):
    return 10 ** (-1 - effort / 2)


def liblinear(loss, X, y, l1, effort):
    """scikit-learn's compiled core, without its checks."""
    from sklearn.svm import _liblinear

    _liblinear.set_verbosity_wrap(0)
    classes, rows, tol = np.ones(2), np.ones(y.shape[1]), tolerance(effort)

    def fit(A, b, penalty):
        return _liblinear.train_wrap(A, b, False, 6, tol, -1, 1 / penalty, classes, 999, 0, 0, rows)

    return lambda: np.array([fit(*problem)[0][0] for problem in each(X, y, l1)])


def skglm(loss, X, y, l1, effort):
    from skglm import datafits, penalties, solvers

    n, Huber = y.shape[1], lambda: datafits.Huber(DELTA)
    datafit = {"logistic": datafits.Logistic, "poisson": datafits.Poisson, "Huber": Huber}[loss]()
    solver = solvers.AndersonCD if loss == "Huber" else solvers.ProxNewton

    def fit(A, b, penalty):
        A, b = np.asfortranarray(A), 2 * b - 1 if loss == "logistic" else b
        method = solver(tol=tolerance(effort) * penalty / n, fit_intercept=False)
        return method.solve(A, b, datafit, penalties.L1(penalty / n))[0]

    return lambda: np.array([fit(*problem) for problem in each(X, y, l1)])


@cache
def _jax_fista(loss, shared):
    import jax
    import jax.numpy as xp

    jax.config.update("jax_enable_x64", True)

    def slope(eta, y):
        if loss == "Huber":
            return xp.clip(eta - y, -DELTA, DELTA)
        return (jax.nn.sigmoid(eta) if loss == "logistic" else xp.exp(eta)) - y

    def one(X, y, l1, steps):
        square = xp.linalg.matrix_power(X.T @ X if X.shape[1] <= len(X) else X @ X.T, 4)
        curvature = {"logistic": 0.25, "poisson": y.max() / 2, "Huber": 1}[loss]
        L = curvature * (square * square).sum() ** 0.125

        def step(_, state):
            w, point, t = state
            z = point - slope(X @ point, y) @ X / L
            new = z - xp.clip(z, -l1 / L, l1 / L)
            t = xp.where((point - new) @ (new - w) > 0, 1, t)
            following = (1 + xp.sqrt(1 + 4 * t * t)) / 2
            return new, new + (t - 1) / following * (new - w), following

        return jax.lax.fori_loop(0, steps, step, (*xp.zeros((2, X.shape[1])), 1.0))[0]

    return jax.jit(jax.vmap(one, (None if shared else 0, 0, 0, None)))


def jax_fista(loss, X, y, l1, effort):
    """With restarts, for a fixed number of steps, which spares it a stopping test."""
    solve, size = _jax_fista(loss, X.ndim == 2), 50
    parts, steps = [slice(i, i + size) for i in range(0, len(y), size)], int(12 * 1.25**effort)
    return lambda: np.concatenate(
        [solve(X if X.ndim == 2 else X[s], y[s], l1[s], steps) for s in parts]
    )


def glmnet(loss, X, y, l1, effort, folds=None):
    """`l1` may hold a path for each instance. The call returns a function that fetches the fits."""
    r, (count, n), p = session("glmnet"), y.shape, X.shape[-1]
    r.run("glmnet.control(fdev = 0, devmax = 1)")
    r.send("X", np.broadcast_to(X, (count, n, p)))
    r.send("y", y)
    r.send("l", l1.reshape(count, -1) / n)
    family = "binomial" if loss == "logistic" else loss
    options = f"family = '{family}', standardize = FALSE, intercept = FALSE"
    options += f", lambda = c(l[[i]]), thresh = {tolerance(effort + 6)}"
    if folds is not None:
        options += f", foldid = c({', '.join(map(str, folds + 1))})"
    function = "glmnet" if folds is None else "cv.glmnet"
    beta = "f$beta" if folds is None else "f$glmnet.fit$beta"

    def fetch():
        return r.fetch(f"lapply(fits, function(f) c(as.matrix({beta})))").reshape(*l1.shape, p)

    line = f"fits <- lapply(1:{count}, function(i) {function}(X[[i]], c(y[[i]]), {options}))"
    return lambda: r.run(line) or fetch


PEERS = {"liblinear": liblinear, "JAX FISTA": jax_fista, "skglm": skglm, "glmnet": glmnet}
