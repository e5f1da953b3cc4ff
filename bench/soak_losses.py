"""Random L1 fits with every other loss, each judged with NumPy and SciPy alone."""

import warnings
from collections import Counter
from functools import partial

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import expit, huber, kl_div, log_expit, xlogy

import fastreg as fr

from .soak_problems import KINDS

LOSSES = ("logistic", "poisson", "Huber")


def draw(seed, number, dtypes=(float, float, float, np.float32)):
    """The keywords of one call of `lasso`."""
    rng = np.random.default_rng([seed, number])
    n, p = (
        int(rng.integers(1, most + 1)) for most in ((30, 6), (200, 40), (60, 150))[rng.integers(3)]
    )
    X = KINDS[rng.choice(list(KINDS))](rng, rng.standard_normal((n, p)), 4)
    eta = X @ (rng.standard_normal(p) * (rng.random(p) < 3 / p))
    eta = eta / (abs(eta).max() or 1) * rng.choice([1, 4, 12]) + rng.choice([0, 0, -3])
    options = {name: rng.random() < 0.4 for name in ("intercept", "standardize")}
    options["positive"] = rng.random() < 0.2
    if rng.random() < 0.3:
        options["offset"] = rng.standard_normal(n) * rng.choice([0.5, 3])
        eta = eta + options["offset"]
    if rng.random() < 0.3:
        weights = (rng.poisson(1, n), 10 ** rng.uniform(-2, 2, n))[rng.integers(2)]
        options["weights"] = (weights + (np.arange(n) == 0)) * rng.choice([1, 1e-6, 1e6])
    if rng.random() < 0.3:
        options["penalty_factor"] = rng.choice([0, 0.01, 1, 1, 1, 3], p)
    if (loss := LOSSES[number % 3]) == "logistic":
        y = rng.binomial(trials := rng.choice([1, 1, 5]), expit(eta)) / trials
    elif loss == "poisson":
        y = 1.0 * rng.poisson(np.exp(eta) * rng.choice([1, 1, 1e3]))
    else:
        units = 10.0 ** rng.choice([0, 0, -30, 30] if "offset" not in options else [0])
        y = units * (eta + rng.choice([0, 0.1, 1]) * rng.standard_cauchy(n))
        loss = fr.losses.Huber(units * rng.choice([0.01, 1, 10]))
    if rng.random() < 0.3:
        X = (X + 100 * options["intercept"] * rng.random(p)) * 2.0 ** rng.integers(-10, 10, p)
    dtype = dtypes[int(rng.random() * len(dtypes))]
    dtype = dtype if 1e-9 < abs(y).max() < 1e9 else float
    arguments = {"X": X.astype(dtype), "y": y.astype(dtype), "loss": loss, **options}
    form = Form(**arguments, l1=1.0)
    top = (abs(form.gradient(np.zeros(form.A.shape[1])))[:p] * form.norms / form.scales).max()
    arguments["l1"] = top * rng.choice([0, 1e-5, 1e-3, 0.03, 0.03, 0.3, 1])
    if rng.random() < 0.2:
        arguments["l2"] = rng.choice([1e-4, 1]) * np.median(form.norms / form.scales) ** 2 / n
    if rng.random() < 0.2:
        arguments["w0"] = rng.standard_normal(p) / form.norms * 10 ** rng.uniform(-2, 3)
    if rng.random() < 0.1:
        arguments["max_iter"] = int(rng.integers(1, 30))
    return arguments


class Form:
    """The problem in coordinates u, for centred columns of length 1 and then the intercept's."""

    def __init__(self, X, y, loss, l1, l2=0.0, positive=False, intercept=False, **rest):
        present = (weights := rest.get("weights", np.ones(len(y)))) > 0
        X, self.y, self.weights = (np.asarray(a, float)[present] for a in (X, y, weights))
        self.offset, self.loss = rest.get("offset", 0.0 * weights)[present], loss
        self.means = intercept * (X[0] + np.average(X - X[0], 0, self.weights))
        X, self.root = X - self.means, np.sqrt(self.weights.sum())
        self.norms = np.sqrt(self.weights @ X**2)
        self.norms[self.norms == 0] = 1
        self.scales = self.norms / self.root if rest.get("standardize") else np.ones(X.shape[1])
        self.A = np.c_[X / self.norms, np.full(len(X), intercept / self.root)]
        share = self.scales / self.norms
        self.l1 = np.r_[l1 * share * rest.get("penalty_factor", 1), 0]
        self.l2, self.positive = np.r_[l2 * share**2, 0], np.r_[[positive] * len(share), False]

    def point(self, fit):
        coef = fit.coef.astype(float)
        return np.r_[coef * self.norms, (fit.intercept + self.means @ coef) * self.root]

    def values_and_slopes(self, u):
        eta, y = self.offset + self.A @ u, self.y
        if self.loss == "logistic":
            value = (
                xlogy(y, y) + xlogy(1 - y, 1 - y) - y * log_expit(eta) - (1 - y) * log_expit(-eta)
            )
            return value, (1 - y) * expit(eta) - y * expit(-eta)
        if self.loss == "poisson":
            mean = np.exp(eta.clip(-700, 300))
            return kl_div(y, mean) + y * (-700 - eta).clip(0), mean - y
        return huber(self.loss.delta, eta - y), np.clip(eta - y, -self.loss.delta, self.loss.delta)

    def objective(self, u):
        return self.weights @ self.values_and_slopes(u)[0] + self.l1 @ abs(u) + self.l2 @ u**2 / 2

    def gradient(self, u):
        return self.weights * self.values_and_slopes(u)[1] @ self.A + self.l2 * u

    def violation(self, u):
        """The worst breach of the optimality conditions, over the length of the slopes."""
        pull = -self.gradient(u)
        breach = np.where(self.positive, pull, abs(pull)) - self.l1
        breach = np.where(u, abs(pull - self.l1 * np.sign(u)), breach)
        slopes = [self.values_and_slopes(v)[1] for v in (u, 0 * u)]
        return breach.max() / (np.sqrt(self.weights @ np.square(slopes).max(0)) or 1)

    def polished(self, u):
        """What L-BFGS-B reaches from u, on its positive and negative parts."""
        size, unit, length = len(u), self.objective(u) or 1, abs(u).max() or 1

        def both(z):
            v, parts = length * (z[:size] - z[size:]), length * (z[:size] + z[size:])
            value, gradient = self.objective(v) + self.l1 @ (parts - abs(v)), self.gradient(v)
            return value / unit, np.r_[self.l1 + gradient, self.l1 - gradient] * length / unit

        bounds = [(0, None)] * size + [(0, 0 if fixed else None) for fixed in self.positive]
        start, limits = np.r_[u, -u].clip(0) / length, {"ftol": 0, "gtol": 0, "maxiter": 30}
        z = minimize(both, start, jac=True, bounds=bounds, method="L-BFGS-B", options=limits).x
        return length * (z[:size] - z[size:])

    def is_unbounded(self):
        """Whether the free columns can move some η towards a loss of 0, and none in another way."""
        if self.loss not in ("logistic", "poisson"):
            return False
        side = 1.0 * (self.y == 1) * (self.loss == "logistic") - (self.y == 0)
        free = (self.l1 == 0) & (self.l2 == 0)
        moves, fixed = side[:, None] * self.A[:, free] * self.root, self.A[side == 0][:, free]
        bounds = [(0 if positive else None, None) for positive in self.positive[free]]
        limits = (
            np.r_[-moves, moves],
            np.repeat([0, 1], len(moves)),
            fixed * self.root,
            np.zeros(len(fixed)),
        )
        return linprog(-moves.sum(0), *limits, bounds).fun < -0.5


def faults_of(arguments, fit):
    form, eps = Form(**arguments), np.finfo(fit.coef.dtype).eps
    cut_short = fit.status == fr.Status.MAX_ITER and "max_iter" in arguments
    if form.is_unbounded():
        return [] if cut_short or fit.status == fr.Status.NO_SOLUTION else ["separation missed"]
    if not (fit.converged or cut_short):
        return ["not converged"]
    u = form.point(fit)
    objective, rival = form.objective(u), form.objective(form.polished(u))
    # The reference's own sums cancel, to within this.
    rounding = 1e-14 * (form.objective(0 * u) + form.weights @ form.y * isinstance(form.loss, str))
    allowed = 1e-3 if "l2" in arguments else 1e-5  # with l2, the gap is of second order in it
    found = {
        "gap too small": objective - rival > fit.gap * (1 + 4 * eps) * objective + rounding,
        "not optimal": fit.converged and eps < 1e-9 and form.violation(u) > allowed,
        "negative coefficient": (u[form.positive] < 0).any(),
    }
    return [fault for fault, present in found.items() if present]


def count_faults(draw, faults_of, kinds, problems, seed):
    """Counts by (kind, fault), where the kinds take turns. Prints each fault."""
    faults = Counter()
    for number in range(problems):
        arguments, copies = draw(seed, number), (1, 4)[number // len(kinds) % 2]  # four take lanes
        with warnings.catch_warnings(action="ignore"):
            fit = fr.lasso(**arguments | {"l1": np.full(copies, arguments["l1"])})[0]
            for fault in faults_of(arguments, fit):
                faults[kinds[number % len(kinds)], fault] += 1
                status = fr.Status(fit.status).name
                print(f"{draw.__module__}.draw({seed}, {number}): {fault}, {status}")
    return faults


soak = partial(count_faults, draw, faults_of, LOSSES)
