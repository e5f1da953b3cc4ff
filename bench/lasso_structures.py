"""Groups, bounds and the simplex. A peer need only come within 1e-6 of the optimal objective."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

import fastreg as fr

from .lasso_loss_peers import tolerance
from .lasso_losses import CHECKED, EXCESS, LOOPED, MOST_EFFORT
from .rows import OURS, SHAPES, Row, regression

SECTION = "Groups, bounds and the simplex"
BOUND = 0.1
# Instances in one pass of FISTA: few enough for the cache, and enough to hide Python.
OWN_BLOCK, SHARED_BLOCK = 100, 1000


class Kind(NamedTuple):
    name: str
    size: int = 1  # of a group

    def options(self, p):
        if self.name == "groups":
            return {"penalty": fr.penalties.Group(np.arange(p) // self.size)}
        return (
            {"bounds": (-BOUND, BOUND)} if self.name == "bounds" else {"positive": True, "total": 1}
        )

    def prox(self, xp, z, threshold):
        if self.name == "bounds":
            return xp.clip(z, -BOUND, BOUND)
        if self.name == "simplex":
            levels = (xp.cumsum(-xp.sort(-z, axis=1), axis=1) - 1) / xp.arange(1, z.shape[1] + 1)
            return xp.maximum(z - levels.max(1, keepdims=True), 0)
        groups = z.reshape(len(z), -1, self.size)
        norms = xp.sqrt(xp.einsum("igk,igk->ig", groups, groups))
        kept = 1 - threshold * self.size**0.5 / xp.maximum(norms, threshold * self.size**0.5)
        return (groups * kept[..., None]).reshape(z.shape)

    def objective(self, X, y, l1, w):
        norms = np.linalg.norm(w.reshape(len(w), -1, self.size), axis=2).sum(1)
        return ((y - np.matvec(X, w)) ** 2).sum(1) / 2 + l1 * self.size**0.5 * norms


def _fista(xp, repeat, kind, X, y, l1, steps):
    """On the Gram matrix where that is the smaller, with restarts and no stopping test."""

    def times(A, v):
        return v @ A.T if A.ndim == 2 else (A @ v[..., None])[..., 0]

    tall = X.shape[-1] <= X.shape[-2]
    gram, correlation = X.mT @ X if tall else X @ X.mT, times(X.mT, y)
    square = gram @ gram
    step = ((square @ square) ** 2).sum((-2, -1))[..., None] ** -0.125

    def advance(_, state):
        w, point, t = state
        fit = times(gram, point) if tall else times(X.mT, times(X, point))
        new = kind.prox(xp, point + step * (correlation - fit), step * l1[:, None])
        t = xp.where(xp.einsum("ij,ij->i", point - new, new - w)[:, None] > 0, 1, t)
        following = (1 + xp.sqrt(1 + 4 * t * t)) / 2
        return new, new + (t - 1) / following * (new - w), following

    return repeat(0, steps, advance, (0 * correlation, 0 * correlation, 1 + 0 * l1[:, None]))[0]


def _repeat(first, last, advance, state):
    for k in range(first, last):
        state = advance(k, state)
    return state


@cache
def _compiled(kind):
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax.jit(partial(_fista, jax.numpy, jax.lax.fori_loop, kind))


def fista(library, kind, X, y, l1, effort):
    solve = _compiled(kind) if library == "JAX" else partial(_fista, np, _repeat, kind)
    size, steps = SHARED_BLOCK if X.ndim == 2 else OWN_BLOCK, int(12 * 1.25**effort)
    parts = [slice(i, i + size) for i in range(0, len(y), size)]
    return lambda: np.concatenate(
        [solve(X if X.ndim == 2 else X[s], y[s], l1[s], steps) for s in parts]
    )


def spams(kind, X, y, l1, effort):
    import spams

    def groups(A, targets, penalty):
        start = np.zeros((A.shape[1], len(targets)), order="F")
        scaled = np.asfortranarray((targets / penalty[:, None]).T)  # it takes one penalty for all
        options = {"loss": "square", "regul": "group-lasso-l2", "size_group": kind.size, "it0": 5}
        options |= {"lambda1": kind.size**0.5, "tol": tolerance(effort), "compute_gram": True}
        found = spams.fistaFlat(scaled, np.asfortranarray(A), start, numThreads=1, **options)
        return found.T * penalty[:, None]

    if kind.name == "simplex":
        A = np.asfortranarray(X)
        return lambda: spams.decompSimplex(y.T, A, computeXtX=True, numThreads=1).toarray().T
    if X.ndim == 2:
        return lambda: groups(X, y, l1)
    return lambda: np.concatenate([groups(A, y[i : i + 1], l1[i : i + 1]) for i, A in enumerate(X)])


def lsq_linear(kind, X, y, l1, effort):
    from scipy.optimize import lsq_linear

    solve = partial(lsq_linear, bounds=(-BOUND, BOUND), method="bvls", tol=tolerance(effort))
    return lambda: np.array([solve(A, b).x for A, b in zip(X, y, strict=True)])


PEERS = {
    "NumPy FISTA": partial(fista, "NumPy"),
    "JAX FISTA": partial(fista, "JAX"),
    "SPAMS": spams,
    "lsq_linear": lsq_linear,
}


def structure_row(name, target, kind, peers, count, n, p, fraction=0.0, shared=False, **recipe):
    options, looped = kind.options(p), min(count, 1000 if shared else LOOPED)
    fewer = {peer: min(count, 2000) if "FISTA" in peer else looped for peer in peers}

    def make():
        X, y = regression(count, n, p, shared=shared, **recipe)
        if kind.name == "simplex":  # mixtures of positive spectra
            rng = np.random.default_rng(1)
            X = abs(X)
            y = np.matvec(X, rng.dirichlet(np.full(p, 0.3), count)) + 0.05 * y
        return X, y, fraction * fr.l1_max(X, y, **options) if fraction else np.zeros(count)

    def first(data, size):
        return data[0] if shared else data[0][:size], data[1][:size], data[2][:size]

    def error(data, answer):
        data, w = first(data, CHECKED), np.asarray(answer[:CHECKED])
        best = fista("NumPy", kind, *data, effort=18)()
        # The projections move a fit that breaks a constraint, which then counts against it.
        slip = 0 if fraction else abs(kind.prox(np, w, 0) - w).max()
        return (kind.objective(*data, w) / kind.objective(*data, best)).max() - 1 + slip

    def peer(name, data):
        for effort in range(MOST_EFFORT):
            if error(data, PEERS[name](kind, *first(data, CHECKED), effort)()) <= EXCESS:
                break
        return PEERS[name](kind, *first(data, fewer[name]), effort)

    def check(data, answer, _):
        assert error(data, answer) <= EXCESS

    contenders = {OURS: lambda data: lambda: fr.lasso(*data, **options).coef}
    contenders |= {name: partial(peer, name) for name in peers}
    return Row(SECTION, name, make, contenders, check, target, count, fewer)


FIVES, BOUNDS, SIMPLEX = Kind("groups", 5), Kind("bounds"), Kind("simplex")
FISTAS, SMALL = ("NumPy FISTA", "JAX FISTA"), SHAPES["small"] | {"fraction": 0}
EVERY = (*FISTAS, "SPAMS")
ROWS = [
    structure_row("groups of 5, small", 4, FIVES, EVERY, **SHAPES["small"]),
    structure_row("groups of 5, voxel", 4, FIVES, EVERY, **SHAPES["voxel"] | {"count": 20_000}),
    structure_row("groups of 3, 70×210", 1, Kind("groups", 3), EVERY, 500, 70, 210, 0.1),
    structure_row(
        "groups of 10, one 1000×3000", 1, Kind("groups", 10), EVERY, 1, 1000, 3000, 0.1, k=30
    ),
    structure_row("bounds, small, against lsq_linear", 50, BOUNDS, ["lsq_linear"], **SMALL),
    structure_row("bounds, small, against FISTA", 1, BOUNDS, FISTAS, **SMALL),
    structure_row("bounds, 450×90", 1, BOUNDS, (*FISTAS, "lsq_linear"), 500, 450, 90, k=20),
    structure_row("simplex, shared 200×12", 8, SIMPLEX, EVERY, 50_000, 200, 12, shared=True),
    structure_row("simplex, shared 90×37", 1, SIMPLEX, EVERY, 10_000, 90, 37, shared=True),
]
