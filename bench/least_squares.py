"""Least squares, conditioning and early stopping against NumPy, SciPy and EarlyStoppingPy."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from scipy import linalg

import fastreg as fr

from .core import in_best_chunks
from .rows import OURS, Row, regression, sample

SECTION = "Least squares and early stopping"
L2, STEPS, L2S = 0.1, np.array([1, 10, 100, 1000]), np.geomspace(1e-4, 1e2, 20)
# Elements of X in a chunk that stays in the second-level cache.
_CACHED = 2**16


def in_chunks(solve, X, y):
    """`solve(X, y)` over a batch, in pieces that stay in cache."""
    size = max(1, _CACHED // X[0].size)
    return np.concatenate([solve(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)])


def _row(name, shape, target, ours, peers, check, *, shared=False, dtype=np.float64, fewer=None):
    """Contenders are functions of (X, y). For a shared X, y is (count, n)."""
    count, n, p = shape
    kind = ", shared X" * shared + ", float32" * (dtype == np.float32)

    def timed(solve):
        return lambda data: partial(solve, *data)

    def checked(data, answer, contender):
        (X, y), size = data, min(len(answer), 20)
        X = np.broadcast_to(X, (count, n, p))[:size].astype(float)
        check(X, y[:size].astype(float), answer[:size], np.sqrt(np.finfo(dtype).eps))

    return Row(
        SECTION,
        f"{name}, {count:,} × ({n}×{p}){kind}",
        partial(regression, count, n, p, shared=shared, dtype=dtype),
        {key: timed(solve) for key, solve in {OURS: ours, **peers}.items()},
        checked,
        target,
        count,
        fewer,
    )


def _agrees(answer, expected, tolerance):
    assert_allclose(answer, expected, rtol=0, atol=10 * tolerance * abs(expected).max())


def _vectors(matrices, rows):
    """Each row times its own matrix, or all times one."""
    return rows @ matrices if matrices.ndim == 2 else (rows[:, None] @ matrices)[:, 0]


def _system(X, l2):
    G = X.mT @ X if X.shape[-2] >= X.shape[-1] else X @ X.mT
    np.einsum("...ii->...i", G)[...] += l2
    return G


def _normal_equations(X, y, solve, l2):
    if X.shape[-2] >= X.shape[-1]:
        return solve(_system(X, l2), _vectors(X, y))
    return _vectors(X, solve(_system(X, l2), y))


def _solve_all(G, rows):
    return np.linalg.solve(G, rows[..., None])[..., 0]


def _cholesky(G, rows):
    factor = linalg.cho_factor(G.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, rows.T, check_finite=False).T


def _ridge_operator(X, y, l2):
    G = _system(X, l2)
    return y @ (_cholesky(G, X) if len(X) >= X.shape[1] else _cholesky(G, X.T).T)


def _solvers(count, shared, l2):
    """The normal equations, which are accurate on these well-conditioned problems."""
    scipy = partial(_normal_equations, solve=_cholesky, l2=l2)
    if shared:
        return {"SciPy, Cholesky": scipy, "SciPy, one operator": partial(_ridge_operator, l2=l2)}
    batched = partial(in_chunks, partial(_normal_equations, solve=_solve_all, l2=l2))
    return {"NumPy, batched solve": batched} | (
        {"SciPy, Cholesky": partial(_each, scipy)} if count <= 200 else {}
    )


def _by_svd(X, y):
    """s, the right singular vectors as rows, and the coordinates of y; and u on demand."""
    u, s, v = np.linalg.svd(X, full_matrices=False)
    return s, v, _vectors(u, y), lambda: u


def _by_eigh(X, y):
    """As `_by_svd`, from the Gram matrix of a tall, well-conditioned X."""
    values, vectors = np.linalg.eigh(X.mT @ X)
    s, v = np.sqrt(values[..., ::-1]), np.ascontiguousarray(vectors.mT[..., ::-1, :])
    scaled = v.mT / s[..., None, :]
    c = y @ (X @ scaled) if X.ndim == 2 else _vectors(scaled, _vectors(X, y))
    return s, v, c, lambda: X @ scaled


def _spectral(solve, n, p, shared):
    """Squaring X is accurate only if it is well conditioned, as these are unless nearly square."""
    ways = {"NumPy, SVD": _by_svd} | ({"NumPy, eigh": _by_eigh} if n >= 1.5 * p else {})
    return {name: _batched(partial(solve, factor=way), shared) for name, way in ways.items()}


def _ridge_by_svd(X, y, l2):
    u, s, v = np.linalg.svd(X, full_matrices=False)
    return _vectors(v, _vectors(u, y) * (s / (s * s + l2)))


def _each(solve, X, y):
    return np.array([solve(A, b) for A, b in zip(X, y, strict=False)])


def _batched(solve, shared):
    return solve if shared else partial(in_chunks, solve)


def ridge_row(count, n, p, target=4.0, *, shared=False, **options):
    return _row(
        "ridge",
        (count, n, p),
        target,
        lambda X, y: fr.ridge(X, y, L2, threads=1).coef,
        _solvers(count, shared, L2),
        lambda X, y, coef, tolerance: _agrees(coef, _ridge_by_svd(X, y, L2), tolerance),
        shared=shared,
        **options,
    )


def ols_row(count, n, p, target=4.0, *, shared=False, **options):
    if max(n, p) >= 1.5 * min(n, p):
        peers = _solvers(count, shared, 0.0)
    else:  # too ill-conditioned for the normal equations
        peers = {"NumPy, pinv": _batched(lambda X, y: _vectors(np.linalg.pinv(X).mT, y), shared)}
        peers |= (
            {"NumPy, batched solve": partial(in_chunks, _solve_all)}
            if n == p and not shared
            else {}
        )
    return _row(
        "ols",
        (count, n, p),
        target,
        lambda X, y: fr.ols(X, y, threads=1).coef,
        peers,
        lambda X, y, coef, tolerance: _agrees(coef, _each(_lstsq, X, y), tolerance),
        shared=shared,
        **options,
    )


def _lstsq(X, y):
    return np.linalg.lstsq(X, y)[0]


def _by_outer_products(data):
    """Each system is the mask times the products of X's columns, in pairs."""
    X, y, present = data
    p, out = X.shape[1], np.empty((len(y), X.shape[1]))
    upper, place = np.triu_indices(p), np.zeros((p, p), int)
    place[upper] = place.T[upper] = np.arange(len(upper[0]))
    pairs = X[:, upper[0]] * X[:, upper[1]]

    def solve(part):
        weights = present[part].astype(float)
        out[part] = _solve_all((weights @ pairs)[:, place], (weights * y[part]) @ X)

    solve_all = in_best_chunks(solve, len(y))
    return lambda: solve_all() or out


def gaps_row(count, n, p, target):
    def make():
        present = np.random.default_rng(1).random((count, n)) > 0.2
        return *regression(count, n, p, shared=True), present

    def check(data, coef, contender):
        X, y, present = data
        for i in sample(count):
            _agrees(coef[i], _lstsq(X[present[i]], y[i, present[i]]), 1e-10)

    contenders = {
        OURS: lambda data: lambda: fr.ols(*data[:2], weights=data[2], threads=1).coef,
        "NumPy, outer products": _by_outer_products,
    }
    name = f"ols, {count:,} × ({n}×{p}), shared X, 20% of y missing"
    return Row(SECTION, name, make, contenders, check, target, count)


def _cond_by_eigh(X, y):
    values = np.linalg.eigvalsh(_system(X, 0.0))
    return np.sqrt(values[:, -1] / values[:, 0])


def cond_row(count, n, p, target=3.0, **options):
    return _row(
        "cond",
        (count, n, p),
        target,
        lambda X, y: fr.cond(X, threads=1),
        {"NumPy, batched cond": lambda X, y: np.linalg.cond(X)}
        | (
            {"NumPy, eigvalsh": partial(in_chunks, _cond_by_eigh)}
            if max(n, p) >= 1.5 * min(n, p)
            else {}
        ),
        lambda X, y, answer, tolerance: _agrees(answer, np.linalg.cond(X), tolerance),
        **options,
    )


def _descent(X, y, factor=_by_svd):
    s, v, c, _ = factor(X, y)
    s = s[..., None, :]
    with np.errstate(divide="ignore"):
        z = -np.expm1(STEPS[:, None].astype(s.dtype) * np.log1p(-((s / s[..., :1]) ** 2))) / s
    filtered = z * c[:, None]
    if v.ndim == 2:
        return (filtered.reshape(-1, len(v)) @ v).reshape(len(y), len(STEPS), -1)
    return filtered @ v


def descent_row(count, n, p, target=3.0, *, shared=False, **options):
    return _row(
        "gradient_descent",
        (count, n, p),
        target,
        lambda X, y: fr.gradient_descent(X, y, STEPS, threads=1),
        _spectral(_descent, n, p, shared),
        lambda X, y, path, tolerance: _agrees(path, _descent(X, y), tolerance),
        shared=shared,
        **options,
    )


def _leave_one_out(y, s, c, u):
    """The summed squared errors at each penalty."""
    l2s, squares = L2S.astype(s.dtype), s[..., None, :] ** 2
    kept = squares / (squares + l2s[:, None])
    inflation = 1 / (1 - kept @ (u * u).mT)
    scores = np.empty((len(y), len(l2s)))
    size = max(1, _CACHED // inflation.size) if u.ndim == 2 else len(y)
    for i in range(0, len(y), size):
        fitted = kept * c[i : i + size, None]
        errors = (fitted.reshape(-1, len(s)) if u.ndim == 2 else fitted) @ u.mT
        errors = errors.reshape(-1, len(l2s), y.shape[1])
        errors -= y[i : i + size, None]
        errors *= inflation
        scores[i : i + size] = np.vecdot(errors, errors)
    return scores


def _best_ridge(X, y, factor):
    s, v, c, left = factor(X, y)
    best = _leave_one_out(y, s, c, left()).argmin(axis=1)
    return _vectors(v, c * s / (s * s + L2S.astype(s.dtype)[best, None]))


def _check_cv(X, y, coef, tolerance):
    """Each answer must be ridge at a penalty whose score is the best, but for rounding."""
    s, _, c, left = _by_svd(X, y)
    scores = _leave_one_out(y, s, c, left())
    fits = np.stack([_ridge_by_svd(X, y, l2) for l2 in L2S], axis=1)
    matches = abs(fits - coef[:, None]).max(axis=2) <= 10 * tolerance * abs(fits).max()
    assert (matches & (scores <= (1 + 10 * tolerance) * scores.min(axis=1)[:, None])).any(1).all()


def ridge_cv_row(count, n, p, target=3.0, *, shared=False, **options):
    return _row(
        "ridge_cv",
        (count, n, p),
        target,
        lambda X, y: fr.ridge_cv(X, y, L2S, threads=1).coef,
        _spectral(_best_ridge, n, p, shared),
        _check_cv,
        shared=shared,
        **options,
    )


def noise_level(X):
    """Half as much again as the data has, so that every instance meets the rule."""
    n, p = X.shape[-2:]
    return 0.15 * np.sqrt(min(5, p) / n)


def _landweber(X, y):
    from EarlyStopping import Landweber

    solver = Landweber(X, y, learning_rate=1 / np.linalg.norm(X, 2) ** 2)
    stop = solver.get_discrepancy_stop(len(y) * noise_level(X) ** 2, 100_000)
    return solver.get_estimate(stop)


def _discrepancy(X, y, factor=_by_svd):
    """Doubling and then bisection on the step, for the whole batch at once."""
    s, v, c, _ = factor(X, y)
    log_t = np.log(np.maximum(1 - (s / s[..., :1]) ** 2, 1e-30))
    squares = c * c
    room = y.shape[1] * noise_level(X) ** 2 - np.vecdot(y, y) + squares.sum(axis=1)

    def met(k):
        return np.vecdot(squares, np.exp(2 * k[:, None] * log_t)) <= room

    low, high = np.full(len(y), -1, s.dtype), np.ones(len(y), s.dtype)
    while not (done := met(high) | (high > 1e6)).all():
        low, high = np.where(done, low, high), np.where(done, high, 2 * high)
    while (high - low > 1).any():
        done = met(middle := np.ceil((low + high) / 2))
        low, high = np.where(done, low, middle), np.where(done, middle, high)
    return _vectors(v, -np.expm1(high[:, None] * log_t) / s * c)


def early_stop_row(count, n, p, target=3.0, *, shared=False, **options):
    peers, fewer = _spectral(_discrepancy, n, p, shared), None
    if not shared and n * p <= 10_000:  # it walks every step, with n × n matrices
        fewer = {"EarlyStoppingPy": min(count, 100)}
        peers["EarlyStoppingPy"] = lambda X, y: _each(_landweber, X, y[:100])
    return _row(
        "early_stop",
        (count, n, p),
        target,
        lambda X, y: fr.early_stop(X, y, rule="discrepancy", noise=noise_level(X), threads=1).coef,
        peers,
        lambda X, y, coef, tolerance: _agrees(coef, _discrepancy(X, y), tolerance),
        shared=shared,
        fewer=fewer,
        **options,
    )


_TINY, _SMALL, _LARGE, _SHARED = (32, 8), (100, 30), (1, 4000, 500), (50_000, 300, 40)

ROWS = [
    *(
        row
        for make in (ridge_row, ols_row)
        for row in (make(100_000, *_TINY), make(10_000, *_SMALL))
    ),
    *(
        row
        for make in (cond_row, descent_row, ridge_cv_row)
        for row in (make(20_000, *_TINY), make(2000, *_SMALL))
    ),
    early_stop_row(2000, *_SMALL),
    gaps_row(20_000, 300, 8, 3),
    gaps_row(2000, 700, 21, 1),
    *(
        make(*_LARGE, 0.9)
        for make in (ridge_row, ols_row, cond_row, descent_row, ridge_cv_row, early_stop_row)
    ),
    *(
        make(*_SHARED, 0.9, shared=True)
        for make in (ridge_row, ols_row, descent_row, ridge_cv_row, early_stop_row)
    ),
]
