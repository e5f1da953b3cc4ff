"""The lasso beside its peers. Every answer's duality gap is checked here, independently."""

import os
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import fastreg as fr
from fastreg._selection.splits import shuffled

from .lasso_peers import GAP, PATH_PEERS, PEERS, sklearn_path
from .rows import OURS, SHAPES, Row, regression, sample

SECTION = "Lasso"
LOOPS = ("scikit-learn", "celer", "skglm")
USUAL = ("scikit-learn kernel", "SPAMS", "scikit-learn")
EVERY = (*USUAL, "celer", "skglm", "NumPy FISTA", "JAX FISTA")


def plain(X, y, weights=None, intercept=False, positive=False):
    """The problem without weights or intercept, for peers that have neither."""
    if intercept:
        X, y = X - X.mean(-2, keepdims=True), y - y.mean(-1, keepdims=True)
    if weights is not None:
        root = np.sqrt(weights)
        X, y = X * root[..., None], y * root
    return X, y


def assert_solved(X, y, l1, w, positive=False):
    limit = GAP if X.dtype == np.float64 else 1e-4
    w = w.toarray().ravel() if hasattr(w, "toarray") else w
    X, y, w = X.astype(float), np.asarray(y, float), np.asarray(w, float)
    r = y - X @ w
    g = X.T @ r
    worst = (g if positive else abs(g)).max()
    scale = 1 if worst <= l1 + 1e-12 else l1 / worst
    gap = l1 * abs(w).sum() - scale * w @ g + (1 - scale) ** 2 * (r @ r) / 2
    assert gap <= 1.01 * limit * (y @ y) / 2, f"the gap is {2 * gap / (y @ y):.2g} of ½‖y‖²"
    assert not (positive and w.min() < 0)


def lasso_row(
    name, target, count, draw, fraction, peers=USUAL, weighted=False, loops=LOOPS, **options
):
    """`draw()` gives X, shared or not, and y of shape (count, n). `loops` solve 100 instances."""
    slow = (*loops, "NumPy FISTA", *["JAX FISTA"] * (count < 10**5))
    fewer = {peer: min(count, 100 if peer in loops else 2000) for peer in peers if peer in slow}
    positive = options.get("positive", False)

    def make():
        X, y = draw()
        weights = np.random.default_rng(1).uniform(0.5, 2, y.shape) if weighted else None
        l1 = fraction * fr.l1_max(X, y, weights=weights, **options)
        return X, y, np.full_like(l1, np.median(l1)) if X.ndim == 2 else l1, weights

    def first(data, size):
        X, y, l1, weights = data
        return (
            X if X.ndim == 2 else X[:size],
            y[:size],
            l1[:size],
            weights[:size] if weighted else None,
        )

    def peer(name):
        def prepare(data):
            library, solve = PEERS[name]
            import_module(library)
            X, y, l1, weights = first(data, fewer.get(name, count))
            if name == "skglm":  # compiles on its first call
                solve(X[..., :9, :9], y[:, :9], l1 / 1000, positive)
            return lambda: solve(*plain(X, y, weights, **options), l1, positive)

        return prepare

    def check(data, answer, contender):
        for i in sample(len(answer), 40):
            X, y, l1, weights = data
            own = plain(
                X if X.ndim == 2 else X[i], y[i], weights[i] if weighted else None, **options
            )
            assert_solved(*own, l1[i], answer[i], positive)

    ours = {OURS: lambda data: lambda: fr.lasso(*data[:3], weights=data[3], **options).coef}
    contenders = ours | {name: peer(name) for name in peers}
    return Row(SECTION, name, make, contenders, check, target, count, fewer)


def generated(name, target, count, fraction, n, p, **choices):
    keys = "shared", "k", "rho", "dtype", "order"
    draw = partial(regression, count, n, p, **{k: choices.pop(k) for k in keys if k in choices})
    return lasso_row(name, target, count, draw, fraction, **choices)


def eye_bootstraps():
    data = np.load(Path(os.environ["FASTREG_DATA"]) / "eyedata" / "eyedata.npz")
    rows = np.random.default_rng(0).integers(0, 120, (300, 120))
    return data["X"][rows], data["y"][rows]


def digit_codes():
    """Code 1,500 digits by 297 others."""
    from sklearn.datasets import load_digits

    images = np.ascontiguousarray(load_digits().data)
    return images[1500:].T / np.linalg.norm(images[1500:], axis=1), images[:1500]


def path_row(name, target, count, n, p, cv, penalties=50, ratio=0.01, **recipe):
    """For `cv`, every contender gets the same five folds, and must choose as well as the best."""
    labels, few = np.arange(n) % 5, min(count, 20)

    def make():
        X, y = regression(count, n, p, **recipe)
        grid = fr.l1_max(X, y)[:, None] * np.geomspace(1, ratio, penalties)
        return X, y, list(zip(np.broadcast_to(X, (count, n, p)), y, grid, strict=True))

    def ours(data):
        def run():
            grid = {"n_l1s": penalties, "min_ratio": ratio}
            if not cv:
                return fr.lasso_path(*data[:2], **grid).coef
            with warnings.catch_warnings(action="ignore"):  # the peers' grid stops as early
                fit = fr.lasso_cv(*data[:2], folds=labels, **grid)
            return fit.l1, fit.coef

        return run

    def scores(path, A, b, grid):
        squares = 0
        for held in labels == np.arange(5)[:, None]:
            w = path(A[~held], b[~held], grid * np.mean(~held))
            squares += np.square(w @ A[held].T - b[held]).sum(1)
        return squares

    def chosen(path, A, b, grid):
        grid = grid[: scores(path, A, b, grid).argmin() + 1]
        return grid[-1], path(A, b, grid)[-1]

    def peer(library, path):
        def prepare(data):
            import_module(library)
            if cv:
                return lambda: [*zip(*(chosen(path, *one) for one in data[2][:few]), strict=True)]
            return lambda: [path(*one) for one in data[2][:few]]

        return prepare

    def check(data, answer, _):
        for i in sample(len(answer[0] if cv else answer), 5):
            A, b, grid = data[2][i]
            for l1, w in (
                [(answer[0][i], answer[1][i])] if cv else zip(grid, answer[i], strict=True)
            ):
                assert_solved(A, b, l1, w)
            if cv:
                exact = scores(
                    partial(sklearn_path, gap=1e-12), A.astype(float), b.astype(float), grid
                )
                assert exact[abs(grid - answer[0][i]).argmin()] <= 1.001 * exact.min()

    contenders = {OURS: ours} | {name: peer(*entry) for name, entry in PATH_PEERS.items()}
    return Row(
        SECTION, name, make, contenders, check, target, count, dict.fromkeys(PATH_PEERS, few)
    )


def stability_row(count, n, p, resamples=50, **recipe):
    """The peers are handed our subsamples, so that frequencies differ only by near ties."""
    places = shuffled(np.ones((1, n)), 0, range(resamples))[0]
    rows = places.argsort()[:, : n // 2]

    def make():
        X, y = regression(count, n, p, **recipe)
        return X, y, 0.2 * fr.l1_max(X, y)[:, None]

    def ours(data):
        X, y, l1 = data
        l1 = l1.reshape(*y.shape[:-1], 1)
        return lambda: fr.stability_selection(X, y, l1, n_resamples=resamples).frequency[..., 0, :]

    def frequency(solve, A, b, l1):
        w = solve(A[rows], b[rows], np.repeat(l1 * (n // 2) / n, resamples), False)
        if isinstance(w, list):
            return np.bincount(np.concatenate([one.indices for one in w]), minlength=p) / resamples
        return (w != 0).mean(0)

    def peer(name, data, most=count):
        library, solve = PEERS[name]
        import_module(library)
        X, y, l1 = np.broadcast_to(data[0], (count, n, p)), *data[1:]
        return lambda: [frequency(solve, X[i], y[i], l1[i]) for i in range(min(count, most))]

    def check(data, answer, _):
        expected = peer("scikit-learn kernel", data, 3)()
        assert abs(np.subtract(answer[:3], expected)).sum() <= 0.01 * np.sum(expected)

    contenders = {OURS: ours} | {name: partial(peer, name) for name in USUAL[:2]}
    return Row(SECTION, f"stability, {count} × ({n}×{p})", make, contenders, check, count=count)


def mcp_row(count, n, p, fraction, **recipe):
    """Columns have length 1, where both define MCP alike. Each must end at a stationary point."""
    gamma, few = 3, min(count, 100)

    def make():
        X, y = regression(count, n, p, **recipe)
        X /= np.linalg.norm(X, axis=-2, keepdims=True)
        return X, y, fraction * fr.l1_max(X, y)

    def skglm(data):
        from skglm import datafits, penalties, solvers

        def fit(A, b, l1):
            solver = solvers.AndersonCD(tol=3 * GAP * l1 / n, fit_intercept=False)
            penalty = penalties.MCPenalty(l1 / n, gamma * n)
            return solver.solve(np.asfortranarray(A), b, datafits.Quadratic(), penalty)[0]

        return lambda: np.array([fit(*(part[i] for part in data)) for i in range(few)])

    def check(data, answer, _):
        X, y, l1 = (part[:few] for part in data)
        w, l1 = answer[:few], l1[:, None]
        pull, slope = np.vecmat(y - np.matvec(X, w), X), (l1 - abs(w) / gamma).clip(0)
        assert (np.where(w, abs(pull - slope * np.sign(w)), abs(pull) - l1) / l1).max() < 1e-5

    penalty = fr.penalties.MCP(gamma)
    contenders = {OURS: lambda data: lambda: fr.lasso(*data, penalty=penalty).coef, "skglm": skglm}
    return Row(SECTION, "small, MCP", make, contenders, check, 50, count, {"skglm": few})


BATCH_ROWS = ("tiny", "small", "wide", "correlated", "coding", "voxel")
# On correlated columns, celer stops short of the gap whatever its tolerance.
_PEERS_OF = {"wide": EVERY[:5], "correlated": [peer for peer in EVERY if peer != "celer"]}
LARGE = SHAPES["large"] | {"peers": LOOPS}


def variant(name, label, **changes):
    shape = SHAPES[name] | {"count": SHAPES[name]["count"] // 4} | changes
    if name == "tiny" and "peers" not in changes:
        shape |= {"peers": (*USUAL, "JAX FISTA"), "count": SHAPES[name]["count"]}
    return generated(f"{name}, {label}", 1, **shape)


def _slow_if_dense(name):
    """On a wide X, coordinate descent then takes milliseconds for each instance."""
    return (*LOOPS, *["scikit-learn kernel"] * (SHAPES[name]["p"] > SHAPES[name]["n"]))


ROWS = [
    *(generated(name, 5, peers=_PEERS_OF.get(name, EVERY), **SHAPES[name]) for name in BATCH_ROWS),
    generated("large", 2.5, **LARGE),
    generated("large, Fortran order", 1, order="F", **LARGE),
    generated("large, intercept", 1, intercept=True, **LARGE),
    generated("large, float32", 2, dtype=np.float32, **LARGE),
    path_row("path", 3, 200, 100, 200, cv=False, k=10),
    path_row("cv", 15, 200, 100, 200, cv=True, k=10),
    path_row("path, one 500×3000", 1, 1, 500, 3000, cv=False, k=30),
    *(variant(name, "dense", fraction=1e-3, loops=_slow_if_dense(name)) for name in BATCH_ROWS),
    *(variant(name, "float32", dtype=np.float32) for name in BATCH_ROWS),
    *(variant(name, "weights", weighted=True, count=2000) for name in ("small", "wide", "voxel")),
    *(variant(name, "intercept", intercept=True) for name in ("small", "wide", "voxel")),
    *(variant(name, "positive", positive=True) for name in ("small", "wide", "voxel")),
    *(
        variant(name, "NNLS", positive=True, fraction=0, peers=("SciPy nnls",), count=2000)
        for name in ("tiny", "small", "voxel")
    ),
    mcp_row(**SHAPES["small"]),
    generated("57×21", 1, 10_000, 0.05, 57, 21),
    generated("shared 170×23", 1, 30_000, 0.03, 170, 23, k=8, shared=True),
    generated("150×91", 1, 1000, 0.03, 150, 91, k=15),
    generated("one 3000×700, dense", 1.2, 1, 1e-3, 3000, 700, k=300, shared=True),
    lasso_row("digits", 1, 1500, digit_codes, 0.05),
]
if "FASTREG_DATA" in os.environ:
    ROWS.append(lasso_row("eyedata bootstraps", 1, 300, eye_bootstraps, 0.05, intercept=True))
