"""`pgd` with other losses and penalties, and with FISTA, beside NumPy. Nothing here leaps."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg import losses, penalties

from .core import in_best_chunks, numpy_lipschitz
from .rows import OURS, SHAPES, Row, regression, sample
from .textbook import slope_of, textbook

SECTION = "Proximal descent with other losses and penalties"
STEPS, GROUP, GAMMA, BOX = 100, 2, 3.0, (-0.5, 1.0)


class Layout(NamedTuple):
    """How a chunk holds its vectors: with the batch first, or last."""

    batch_last: bool

    def vectors(self, a):
        return np.ascontiguousarray(a.T) if self.batch_last else a

    def each(self, values):
        return values if self.batch_last or not np.ndim(values) else values[:, None]

    def dot(self, a, b):
        return self.each(np.einsum("ib,ib->b", a, b) if self.batch_last else np.vecdot(a, b))

    def product(self, A):
        """A function (x, out) that multiplies each vector by its matrix."""
        if A.ndim == 2:
            A = np.ascontiguousarray(A)
            if self.batch_last:
                return lambda x, out: np.matmul(A, x, out=out)
            return lambda x, out: np.matmul(x, A.T, out=out)
        if self.batch_last:
            A = np.moveaxis(A, 0, -1).copy()
            return lambda x, out: np.einsum("ijb,jb->ib", A, x, out=out)
        return lambda x, out: np.matmul(A, x[..., None], out=out[..., None])


def numpy_prox(name, layout, threshold, concavity):
    """A function (z, w) that writes the proximal step of z to w, and may spoil z."""
    below = -threshold

    def l1(z, w):
        np.subtract(z, np.minimum(np.maximum(z, below, out=w), threshold, out=w), out=w)

    def bounds(z, w):
        l1(z, w)
        np.minimum(np.maximum(w, BOX[0], out=w), BOX[1], out=w)

    def mcp(z, w):
        np.subtract(size := abs(z), threshold, out=w)
        np.maximum(np.multiply(w, gain, out=w), 0, out=w)
        np.copysign(np.minimum(w, size, out=w), z, out=w)

    def groups(z, w):
        if layout.batch_last:
            z, w = (a.reshape(-1, GROUP, a.shape[1]) for a in (z, w))
            length = np.einsum("gib,gib->gb", z, z)[:, None]
        else:
            length = np.square(z, out=w) @ together
        np.divide(weight, np.sqrt(length, out=length), out=length)
        np.multiply(z, np.maximum(np.subtract(1, length, out=length), 0, out=length), out=w)

    if name == "MCP":
        gain = 1 / (1 - concavity / GAMMA)
    if name == "groups":
        labels = np.arange(concavity.shape[not layout.batch_last]) // GROUP
        together, weight = 1.0 * (labels == labels[:, None]), math.sqrt(GROUP) * threshold
        weight = weight[0] if layout.batch_last else weight
    return {"L1": l1, "bounds": bounds, "MCP": mcp, "groups": groups, "custom": l1}[name]


def numpy_gradient(loss, layout, X, y, step):
    """A function (w, out) that gives step·gradient. What is linear is folded into the matrices."""
    eta, scaled = layout.vectors(np.empty_like(y)), X.mT * np.reshape(step, (*np.shape(step), 1, 1))
    half = 0.5 if loss == "logistic" else 1.0  # the logistic function is (1 + tanh(η/2)) / 2
    forward, back = layout.product(half * X), layout.product(half * scaled)
    origin = layout.vectors(np.matvec(scaled, y - 0.5 * (loss == "logistic")))
    y, spare = layout.vectors(y), np.empty_like(eta)

    def gradient(w, out):
        forward(w, eta)
        if loss in ("logistic", "poisson"):
            back((np.tanh if loss == "logistic" else np.exp)(eta, out=eta), out)
            out -= origin
            return
        np.subtract(eta, y, out=eta)
        if loss == "Huber":
            np.clip(eta, -HUBER.delta, HUBER.delta, out=eta)
        else:
            np.add(np.square(eta, out=spare), 1, out=spare)
            np.divide(eta, np.sqrt(spare, out=spare), out=eta)
        back(eta, out)

    return gradient


def numpy_steps(descend, prox, w, accelerate):
    point, z, previous, t = w.copy() if accelerate else w, np.empty_like(w), np.empty_like(w), 1.0
    for _ in range(STEPS):
        descend(point, z)
        if accelerate:
            w, previous = previous, w
        prox(z, w)
        if accelerate:
            t, before = (1 + math.sqrt(1 + 4 * t * t)) / 2, t
            np.multiply(np.subtract(w, previous, out=point), (before - 1) / t, out=point)
            point += w
    return w


def numpy_backtracking(gradient, layout, threshold, w):
    here, ahead, z, trial = np.empty((4, *w.shape))
    share, above, below = np.ones_like(w), threshold.copy(), -threshold
    gradient(w, here)
    for _ in range(STEPS):
        while True:
            np.subtract(w, np.multiply(share, here, out=z), out=z)
            np.subtract(z, np.minimum(np.maximum(z, below, out=trial), above, out=trial), out=trial)
            gradient(trial, ahead)
            move = np.subtract(trial, w, out=z)
            fine = 2 * layout.dot(share * move, ahead - here) <= layout.dot(move, move)
            if fine.all():
                break
            share *= np.where(fine, 1, 0.5)
            above, below = share * threshold, -share * threshold
        w, trial, here, ahead = trial, w, ahead, here
    return w


def numpy_pgd(data, layout, loss, penalty, accelerate):
    X, y, l1 = data
    p, out, bounds = X.shape[-1], np.empty((len(y), X.shape[-1])), np.empty(len(y))

    def solve(part):
        A, w = X if X.ndim == 2 else X[part], layout.vectors(np.zeros_like(out[part]))
        G = A.mT @ A
        bounds[part] = L = numpy_lipschitz(G)
        step = 1 / (CURVATURE[loss] * L)
        threshold = w + layout.each(step * l1[part])
        lengths = layout.vectors(np.diagonal(G, 0, -2, -1) + np.zeros_like(out[part]))
        prox = numpy_prox(penalty, layout, threshold, layout.each(step) * lengths)
        if loss == "squared":
            scale = np.reshape(step, (*np.shape(step), 1, 1))
            product = layout.product(np.eye(p) - scale * G)
            gain = layout.vectors(np.matvec(scale * A.mT, y[part]))

            def descend(w, z):
                product(w, z)
                z += gain
        else:
            gradient = numpy_gradient(loss, layout, A, y[part], step)

            def descend(w, z):
                gradient(w, z)
                np.subtract(w, z, out=z)

        if loss == "poisson":
            w = numpy_backtracking(gradient, layout, threshold, w)
        else:
            w = numpy_steps(descend, prox, w, accelerate)
        out[part] = w.T if layout.batch_last else w

    solve_all = in_best_chunks(solve, len(y))
    return lambda: solve_all() or (out, bounds)


@njit
def soft_threshold_in_place(w, threshold):
    for j in range(len(w)):
        w[j] -= min(max(w[j], -threshold), threshold)


def soft_huber():
    return losses.Custom(
        njit(lambda eta, y: math.sqrt(1 + (eta - y) ** 2)),
        njit(lambda eta, y: (eta - y) / math.sqrt(1 + (eta - y) ** 2)),
        njit(lambda eta, y: (1 + (eta - y) ** 2) ** -1.5),
        max_curvature=1,
    )


def own_logistic():
    return losses.Custom(
        njit(lambda eta, y: math.log1p(math.exp(eta)) - y * eta),
        njit(lambda eta, y: 1 / (1 + math.exp(-eta)) - y),
        njit(lambda eta, y: 1 / (2 + math.exp(eta) + math.exp(-eta))),
        max_curvature=0.25,
    )


HUBER = losses.Huber(1.345)
CURVATURE = {"squared": 1, "logistic": 0.25, "poisson": 1, "Huber": 1, "soft Huber": 1}


def glm_problem(loss, count, n, p, *, k, rho=0.5, fraction=0.05, shared=False, seed=0):
    """Columns of unit variance, k non-zeros of size 2/√k (½/√k for counts), and l1."""
    rng = np.random.default_rng(seed)
    X = math.sqrt(n) * regression(count, n, p, shared=shared, rho=rho, seed=seed)[0]
    size = (0.5 if loss == "poisson" else 2) / math.sqrt(k)
    w = rng.permuted(size * rng.choice([-1, 1], (count, p)) * (np.arange(p) < k), axis=1)
    eta = np.matvec(X, w)
    if loss == "logistic":
        y, at_zero = 1.0 * (eta > rng.logistic(size=eta.shape)), 0.5
    elif loss == "poisson":
        y, at_zero = 1.0 * rng.poisson(np.exp(eta)), 1.0
    else:
        y, at_zero = eta + rng.standard_t(3, eta.shape), 0.0
    pull = y - at_zero if at_zero else y.clip(-1, 1)
    return X, y, fraction * abs(np.vecmat(pull, X)).max(1)


def pgd_row(name, target, count, n, p, loss="squared", penalty="L1", **recipe):
    accelerate, own_loss = recipe.pop("accelerate", False), recipe.pop("own_loss", None)
    options = {"accelerate": accelerate} | {
        "bounds": {"bounds": BOX},
        "MCP": {"penalty": penalties.MCP(GAMMA)},
        "groups": {"penalty": penalties.Group(np.arange(p) // GROUP)},
    }.get(penalty, {})

    def make():
        if loss != "squared":
            return glm_problem(loss, count, n, p, **recipe)
        X, y = regression(count, n, p, **{k: v for k, v in recipe.items() if k != "fraction"})
        return X, y, recipe["fraction"] * fr.l1_max(X, y)

    def ours(data):
        chosen = options | {"loss": own_loss() if own_loss else HUBER if loss == "Huber" else loss}
        if penalty == "custom":
            chosen["penalty"] = penalties.Custom(soft_threshold_in_place)
        return lambda: fr.pgd(*data, STEPS, **chosen)

    def check(data, answer, contender):
        X, y, l1 = data
        w, L = (answer, fr.lipschitz(X) + 0 * l1) if contender == OURS else answer
        if loss == "soft Huber":
            slope = lambda eta, y: (eta - y) / np.hypot(1, eta - y)  # noqa: E731
        else:
            slope = slope_of(HUBER if loss == "Huber" else loss)
        for i in sample(count, 4):
            problem = X if X.ndim == 2 else X[i], y[i], l1[i], [STEPS], 1 / (CURVATURE[loss] * L[i])
            expected = textbook(*problem, slope=slope, backtrack=loss == "poisson", **options)
            assert_allclose(w[i], expected[0], atol=1e-7)

    def peer(batch_last):
        return lambda data: numpy_pgd(data, Layout(batch_last), loss, penalty, accelerate)

    peers = {"NumPy, batch first": peer(False), "NumPy, batch last": peer(True)}
    return Row(SECTION, name, make, {OURS: ours, **peers}, check, target, count)


GLM_SHAPES = {
    "own 64×8": {"count": 4096, "n": 64, "p": 8, "k": 3},
    "own 200×30": {"count": 512, "n": 200, "p": 30, "k": 6},
    "shared 300×40": {"count": 1024, "n": 300, "p": 40, "k": 6, "shared": True},
}
UNTUNED = {
    "own 37×5": {"count": 5000, "n": 37, "p": 5, "k": 2},
    "own 450×13": {"count": 500, "n": 450, "p": 13, "k": 4},
    "own 70×150": {"count": 200, "n": 70, "p": 150, "k": 8},
    "shared 900×75": {"count": 300, "n": 900, "p": 75, "k": 9, "shared": True},
    "one 2000×700": {"count": 1, "n": 2000, "p": 700, "k": 30, "shared": True},
}
FEWER = {name: SHAPES[name] | {"count": SHAPES[name]["count"] // 4} for name in SHAPES}
ROWS = [
    pgd_row(f"{loss}, {name}", 5 if loss == "logistic" and "own" in name else 3, loss=loss, **shape)
    for loss in ("logistic", "poisson", "Huber")
    for name, shape in GLM_SHAPES.items()
]
ROWS += [pgd_row(f"logistic, {name}", 1, loss="logistic", **UNTUNED[name]) for name in UNTUNED]
ROWS += [
    pgd_row(f"{penalty}, {name}", 5, penalty=penalty, **FEWER[name])
    for penalty in ("groups", "bounds", "MCP")
    for name in ("tiny", "small")
]
ROWS += [
    pgd_row(f"FISTA, {name}", 1, accelerate=True, **FEWER[name])
    for name in ("tiny", "small", "voxel")
]
for name in "own 64×8", "own 200×30":
    for loss, own_loss in ("soft Huber", soft_huber), ("logistic", own_logistic):
        row_name = f"custom loss ({loss}), {name}"
        ROWS.append(pgd_row(row_name, 2, loss=loss, own_loss=own_loss, **GLM_SHAPES[name]))
ROWS += [pgd_row(f"custom prox, {k}", 2, penalty="custom", **FEWER[k]) for k in ("tiny", "small")]
