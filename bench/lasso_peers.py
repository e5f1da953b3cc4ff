"""Other lasso solvers, each driven in the fastest way that we know.

Each takes X of shape (n, p) or (count, n, p), y of (count, n) and l1 of (count,), and need only
reach a duality gap of `gap_for(X)`·½‖y‖².
"""

from functools import cache, partial
from importlib import import_module

import numpy as np

GAP = 1e-6
MAX_ITER = 100_000
_RANDOM = np.random.RandomState(0)


def gap_for(X):
    """In float32, rounding can keep a solver from ever proving GAP."""
    return GAP if X.dtype == np.float64 else 50 * GAP


def each(X, y, l1):
    return zip([X] * len(y) if X.ndim == 2 else X, y, l1, strict=True)


def estimator_loop(library, X, y, l1, positive):
    Lasso, n, gap = import_module(library).Lasso, y.shape[1], gap_for(X)

    def fit(A, b, penalty):
        # skglm stops on its optimality conditions, in units of the gradient divided by n; celer's
        # own dual point is better than the one that checks it.
        tol = {"skglm": 3 * gap * penalty / n, "celer": gap / 20}.get(library, gap / 2)
        extra = {"max_iter": MAX_ITER} if library.startswith("sklearn") else {}
        model = Lasso(alpha=penalty / n, fit_intercept=False, tol=tol, positive=positive, **extra)
        return model.fit(A, b).coef_

    return np.array([fit(*problem) for problem in each(X, y, l1)])


def sklearn_kernel(X, y, l1, positive):
    """scikit-learn's compiled coordinate descent, without its checks."""
    from sklearn.linear_model import _cd_fast

    n, p = X.shape[-2:]
    w = np.zeros((len(y), p), X.dtype)
    options = MAX_ITER, gap_for(X) / 2, _RANDOM, False, positive
    if p <= n or (X.ndim == 2 and len(y) > p / 8):
        correlations = y @ X if X.ndim == 2 else (y[:, None] @ X)[:, 0]
        for i, (G, b, penalty) in enumerate(each(X.swapaxes(-1, -2) @ X, y, l1)):
            _cd_fast.enet_coordinate_descent_gram(w[i], penalty, 0, G, correlations[i], b, *options)
    else:
        for i, (A, b, penalty) in enumerate(
            each(np.asfortranarray(X) if X.ndim == 2 else X, y, l1)
        ):
            _cd_fast.enet_coordinate_descent(w[i], penalty, 0, np.asfortranarray(A), b, *options)
    return w


def spams_lars(X, y, l1, positive):
    import spams

    solve = partial(spams.lasso, pos=positive, numThreads=1)
    if X.ndim == 2 and np.ptp(l1) == 0:
        return solve(y.T, np.asfortranarray(X), lambda1=float(l1[0])).T.toarray()
    # SPAMS returns sparse matrices; making them dense is left out of its time.
    return [
        solve(b[:, None], np.asfortranarray(A), lambda1=float(penalty))
        for A, b, penalty in each(X, y, l1)
    ]


def sklearn_path(A, b, grid, gap=None):
    """One problem along a descending grid, by warm starts of the compiled coordinate descent."""
    from sklearn.linear_model import _cd_fast

    w, path = np.zeros(A.shape[1], A.dtype), np.empty((len(grid), A.shape[1]), A.dtype)
    options = MAX_ITER, (gap or gap_for(A)) / 2, _RANDOM, False, False
    if A.shape[1] <= len(A):
        solve, data = _cd_fast.enet_coordinate_descent_gram, (A.T @ A, b @ A, b)
    else:
        solve, data = _cd_fast.enet_coordinate_descent, (np.asfortranarray(A), b)
    for out, l1 in zip(path, grid, strict=True):
        solve(w, l1, 0, *data, *options)
        out[:] = w
    return path


def spams_path(A, b, grid):
    """The same by interpolating between the knots of LARS, which is exact."""
    import spams

    # By default SPAMS clears room for far more knots than any of these paths has.
    options = {"return_reg_path": True, "numThreads": 1, "max_length_path": 3 * min(A.shape)}
    knots = spams.lasso(b[:, None], np.asfortranarray(A), lambda1=float(grid[-1]), **options)[1]
    knots = np.vstack([np.zeros_like(knots[:, 0]), knots.T[knots.any(0)]])
    l1s = abs((b - knots @ A.T) @ A).max(1)
    place = np.interp(-grid, -l1s, np.arange(len(knots)))
    before, share = place.astype(int), place[:, None] % 1
    return (1 - share) * knots[before] + share * knots[np.minimum(before + 1, len(knots) - 1)]


def scipy_nnls(X, y, l1, positive):
    from scipy.optimize import nnls

    return np.array([nnls(A, b)[0] for A, b, _ in each(X, y, l1)])


def fista_round(xp, multiply, c, squares, l1, L, positive, state):
    """Ten steps of FISTA with restart on a batch, and whether every gap is then small enough."""
    w, point, t = state
    for _ in range(10):
        z = point + (c - multiply(point)) / L
        new = xp.maximum(z - l1 / L, 0) if positive else z - xp.clip(z, -l1 / L, l1 / L)
        t = xp.where(((point - new) * (new - w)).sum(-1, keepdims=True) > 0, 1, t)
        following = (1 + xp.sqrt(1 + 4 * t * t)) / 2
        w, point, t = new, new + (t - 1) / following * (new - w), following
    g = c - multiply(w)
    scale = l1 / xp.maximum(l1, (g if positive else abs(g)).max(-1, keepdims=True))
    residual = squares - (w * (c + g)).sum(-1, keepdims=True)
    gap = (l1 * abs(w) - scale * w * g).sum(-1, keepdims=True) + (1 - scale) ** 2 * residual / 2
    return (w, point, t), (gap <= gap_for(c) / 2 * squares).all()


def fista_terms(xp, X, y, l1):
    G = X.swapaxes(-1, -2) @ X
    square = xp.linalg.matrix_power(G, 4)
    L = ((square * square).sum((-1, -2)) ** 0.125)[..., None]
    c = y @ X if X.ndim == 2 else (y[:, None] @ X)[:, 0]
    multiply = (lambda w: w @ G) if X.ndim == 2 else (lambda w: (G @ w[..., None])[..., 0])
    state = xp.zeros_like(c), xp.zeros_like(c), xp.ones_like(c[..., :1])
    return (multiply, c, (y * y).sum(-1, keepdims=True), l1[..., None], L), state


def in_chunks(solve, size, X, y, l1, positive):
    parts = (slice(start, start + size) for start in range(0, len(y), size))
    return np.concatenate([solve(X if X.ndim == 2 else X[s], y[s], l1[s], positive) for s in parts])


def _numpy_fista(X, y, l1, positive):
    terms, state = fista_terms(np, X, y, l1)
    for _ in range(MAX_ITER // 10):
        state, done = fista_round(np, *terms, positive, state)
        if done:
            break
    return state[0]


@cache
def _jax_fista():
    import jax

    jax.config.update("jax_enable_x64", True)

    def one(X, y, l1, positive):
        terms, state = fista_terms(jax.numpy, X, y, l1)
        return jax.lax.while_loop(
            lambda carried: ~carried[1] & (carried[2] < MAX_ITER),
            lambda carried: (
                *fista_round(jax.numpy, *terms, positive, carried[0]),
                carried[2] + 10,
            ),
            (state, False, 0),
        )[0][0]

    def batch(X, y, l1, positive):
        return jax.vmap(one, (None if X.ndim == 2 else 0, 0, 0, None))(X, y, l1, positive)

    return jax.jit(batch, static_argnums=3)


#: name: (library, solver)
PEERS = {
    "scikit-learn": ("sklearn", partial(estimator_loop, "sklearn.linear_model")),
    "scikit-learn kernel": ("sklearn", sklearn_kernel),
    "SPAMS": ("spams", spams_lars),
    "celer": ("celer", partial(estimator_loop, "celer")),
    "skglm": ("skglm", partial(estimator_loop, "skglm")),
    "NumPy FISTA": ("numpy", partial(in_chunks, _numpy_fista, 250)),
    "JAX FISTA": ("jax", partial(in_chunks, lambda *problem: _jax_fista()(*problem), 250)),
    "SciPy nnls": ("scipy", scipy_nnls),
}
PATH_PEERS = {"scikit-learn kernel": ("sklearn", sklearn_path), "SPAMS": ("spams", spams_path)}
