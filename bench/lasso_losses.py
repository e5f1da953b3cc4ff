"""L1 fits with other losses. A peer need only come within 1e-6 of the optimal objective."""

import numpy as np
from scipy.special import expit, huber, kl_div

import fastreg as fr

from .lasso_loss_peers import DELTA, PEERS
from .rows import OURS, Row, regression

SECTION = "Lasso with other losses"
LOSSES = {"logistic": "logistic", "poisson": "poisson", "Huber": fr.losses.Huber(DELTA)}
PEERS_OF = {
    "logistic": ("liblinear", "JAX FISTA", "skglm"),
    "poisson": ("JAX FISTA", "skglm", "glmnet"),
    "Huber": ("JAX FISTA", "skglm"),
}
EXCESS, MOST_EFFORT = 1e-6, 30
#: Instances that are checked, and on which a peer's effort is chosen; and that a loop solves.
CHECKED, LOOPED = 20, 50


def draw(loss, count, n, p, k, rho, shared):
    """Columns of variance 1, and k effects of 2/√k; a quarter of that for counts."""
    rng = np.random.default_rng(1)
    X = np.sqrt(n) * regression(count, n, p, shared=shared, rho=rho)[0]
    w = rng.permuted(rng.choice([-2, 2], (count, p)) / np.sqrt(k) * (np.arange(p) < k), axis=1)
    eta = np.matvec(X, w)
    if loss == "logistic":
        return X, 1.0 * (rng.random(eta.shape) < expit(eta))
    return X, 1.0 * rng.poisson(np.exp(eta / 4)) if loss == "poisson" else eta + rng.standard_t(
        3, eta.shape
    )


def value_and_slope(loss, eta, y):
    if loss == "logistic":
        return np.logaddexp(0, eta) - y * eta, expit(eta) - y
    if loss == "poisson":
        return kl_div(y, np.exp(eta)), np.exp(eta) - y
    return huber(DELTA, eta - y), np.clip(eta - y, -DELTA, DELTA)


def excess(loss, X, y, l1, w):
    """The most by which fits `w` exceed an optimum, whose own conditions are checked here."""
    X, y = (X[:, None] if X.ndim == 3 else X, y[:, None]) if l1.ndim == 2 else (X, y)
    best = fr.lasso(X, y, l1, loss=LOSSES[loss], tol=1e-10).coef
    pull = -np.vecmat(value_and_slope(loss, np.matvec(X, best), y)[1], X) / l1[..., None]
    assert np.where(best, abs(pull - np.sign(best)), abs(pull) - 1).max() < 1e-6
    found, least = (
        value_and_slope(loss, np.matvec(X, v), y)[0].sum(-1) + l1 * abs(v).sum(-1)
        for v in (w, best)
    )
    return (found / least).max() - 1


def loss_row(loss, name, target, count, n, p, k, rho, fraction, peers=(), shared=False, **options):
    """`fraction` may be a path; with `folds` it is cross-validated."""
    peers, path = peers or PEERS_OF[loss], np.ndim(fraction) > 0
    fewer = {peer: min(count, 1000 if peer == "JAX FISTA" else LOOPED) for peer in peers}

    def make():
        X, y = draw(loss, count, n, p, k, rho, shared)
        return X, y, np.multiply.outer(fr.l1_max(X, y, loss=LOSSES[loss]), fraction)

    def first(data, size):
        return data[0] if shared else data[0][:size], data[1][:size], data[2][:size]

    def error(data, answer):
        answer = answer() if callable(answer) else answer
        return excess(loss, *first(data, CHECKED), np.asarray(answer[:CHECKED]))

    def ours(data):
        function = fr.lasso_cv if options else fr.lasso_path if path else fr.lasso
        return lambda: function(*data, loss=LOSSES[loss], **options)

    def peer(name):
        def prepare(data):
            for effort in range(MOST_EFFORT):
                if error(data, PEERS[name](loss, *first(data, CHECKED), effort)()) <= EXCESS:
                    break
            return PEERS[name](loss, *first(data, fewer[name]), effort, **options)

        return prepare

    def check(data, answer, contender):
        if contender == OURS and options:
            data = (*data[:2], answer.l1)
        assert error(data, answer.coef if contender == OURS else answer) <= EXCESS

    contenders = {OURS: ours} | {name: peer(name) for name in peers}
    return Row(SECTION, f"{loss}, {name}", make, contenders, check, target, count, fewer)


#: name: (the target for the logistic loss, count, n, p, k, ρ, l1 as a fraction of l1_max)
BATCHES = {
    "own 64×8": (5, 10_000, 64, 8, 3, 0.5, 0.05),
    "own 200×30": (8, 2000, 200, 30, 6, 0.5, 0.05),
    "own 100×300": (5, 500, 100, 300, 10, 0, 0.2),
    "shared 300×40": (3, 2000, 300, 40, 6, 0.5, 0.05),
}
PATH = 50, 100, 200, 10, 0.5, np.geomspace(1, 0.01, 50), ("glmnet",)
ROWS = [
    *(
        loss_row(loss, name, target if loss == "logistic" else 3, *shape, shared="shared" in name)
        for loss in LOSSES
        for name, (target, *shape) in BATCHES.items()
    ),
    loss_row(
        "logistic",
        "one 1000×5000",
        2,
        1,
        1000,
        5000,
        50,
        0.5,
        0.1,
        ("liblinear", "skglm", "glmnet"),
    ),
    loss_row("logistic", "path", 4, *PATH),
    loss_row("logistic", "cv", 5, *PATH, folds=np.arange(100) % 5),
]
