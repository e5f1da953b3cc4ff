"""Random fits with bounds, totals or groups, each judged with NumPy and SciPy alone."""

from functools import partial

import numpy as np
from scipy.optimize import linprog

import fastreg as fr

from . import soak_losses

KINDS = ("bounds", "total", "groups")
# The breach of the optimality conditions that a converged fit may have, over the slopes' length.
BREACH, BREACH_WITH_L2 = 1e-5, 1e-3
# Where the fit is exact and y is 0, the slopes are rounding; this share of w stands in for them.
EXACT_FIT = 1e-8


def draw(seed, number, losses=("squared", "squared", "squared", "other")):
    """The keywords of one call of `lasso`."""
    rng = np.random.default_rng([seed, number, 1])
    arguments = soak_losses.draw(seed, int(rng.integers(1 << 30)), (float,))
    arguments.pop("max_iter", None)
    p = arguments["X"].shape[1]
    if rng.choice(losses) == "squared":
        arguments["loss"] = "squared"
    if (kind := KINDS[number % 3]) == "groups":
        labels = rng.integers(0, max(p // rng.choice([1, 2, 5, 20]), 1), p)
        return arguments | {"penalty": fr.penalties.Group(labels, rng.choice([0, 0, 0.3, 0.95, 1]))}
    form = Form(**arguments)
    reach = 1 if arguments["loss"] in ("logistic", "poisson") else abs(arguments["y"]).max() or 1
    # A coefficient of this size moves η by about its own size.
    spread = np.maximum(abs(arguments["X"] - form.means).max(0), 1e-4 * abs(form.means))
    size = reach / np.sqrt(p) / np.where(spread > 0, spread, spread.max() or 1)
    if kind == "bounds" or rng.random() < 0.5:
        low = size * rng.choice([-np.inf, -1, -0.1, 0, 0, 0.05], rng.choice([1, p]))
        width = size * rng.choice([np.inf, 2, 2, 0.3, 0.3, 0], rng.choice([1, p]))
        arguments["bounds"] = low, np.where(low > -np.inf, low, 0) + width
    if kind == "total":
        arguments["total"] = size.min() * rng.choice([0, 1, 1, -1, 0.1 * p])
    return arguments


class Form(soak_losses.Form):
    def __init__(self, bounds=(-np.inf, np.inf), total=None, penalty=None, **arguments):
        super().__init__(**arguments)
        p, empty = len(self.norms), ~self.A[:, :-1].any(0)
        if arguments.get("standardize"):
            self.l1[:-1][empty] = self.l2[:-1][empty] = 0
        self.low, self.high = (np.broadcast_to(side, p) for side in bounds)
        self.low, self.total = np.where(self.positive[:p], self.low.clip(0), self.low), total
        self.groups, self.weight = [], np.zeros(p + 1)
        if penalty:
            factors = arguments.get("penalty_factor", np.ones(p))
            self.groups = np.split(penalty.members, penalty.starts[1:-1])
            for members in self.groups:
                self.weight[members] = np.linalg.norm(factors[members]) * (1 - penalty.l1_share)
            self.weight[:p] *= arguments["l1"] * self.scales / self.norms
            self.l1 *= penalty.l1_share

    def values_and_slopes(self, u):
        if self.loss != "squared":
            return super().values_and_slopes(u)
        residual = self.offset + self.A @ u - self.y
        return residual**2 / 2, residual

    def is_feasible(self):
        if self.total is None or (self.low > self.high).any():
            return (self.low <= self.high).all()
        return (
            self.low.sum() - 1e-13 * abs(self.total)
            <= self.total
            <= self.high.sum() + 1e-13 * abs(self.total)
        )

    def is_unbounded(self):
        if self.loss not in ("logistic", "poisson"):
            return False
        side = 1.0 * (self.y == 1) * (self.loss == "logistic") - (self.y == 0)
        moves, free = side[:, None] * self.A * self.root, self.l1 + self.l2 + self.weight == 0
        ranges = np.c_[np.r_[self.low, -np.inf], np.r_[self.high, np.inf]]
        ranges = np.where(np.isinf(ranges) & free[:, None], ranges, 0)
        rates = np.r_[self.norms.min() / self.norms, 0] * (self.total is not None)
        fixed = np.r_[self.A[side == 0] * self.root, [rates]]
        limits = np.r_[-moves, moves], np.repeat([0, 1], len(moves)), fixed, np.zeros(len(fixed))
        return linprog(-moves.sum(0), *limits, ranges).fun < -0.5

    def breach(self, fit):
        """As `violation`, with the best multiplier for the total."""
        u, w = self.point(fit), fit.coef
        pull, up, down = (
            -self.gradient(u),
            np.where(u >= 0, self.l1, -self.l1),
            np.where(u > 0, self.l1, -self.l1),
        )
        for members in self.groups:
            weight = self.weight[members]
            if norm := np.linalg.norm(weight * u[members]):
                pull[members] -= weight * (weight * u[members] / norm)
            elif weight.any():
                needed = np.where(self.positive[members], pull[members], abs(pull[members]))
                excess = (needed - self.l1[members]).clip(0)
                ratio = np.linalg.norm(excess / weight)
                pull[members] -= np.sign(pull[members]) * excess / max(ratio, 1)
        above = np.where(np.r_[w < self.high, True], pull - up, -np.inf)
        below = np.where(np.r_[w > self.low, True], down - pull, -np.inf)
        worst = (
            max(above[-1], below[-1]) if self.total is not None else max(above.max(), below.max())
        )
        if self.total is not None:  # each pair of columns, one rising as the other falls
            pairs = (above[:-1] * self.norms)[:, None] + below[:-1] * self.norms
            worst = max(worst, (pairs / (self.norms[:, None] + self.norms)).max())
        slopes = [self.values_and_slopes(v)[1] for v in (u, 0 * u)]
        scale = (
            np.sqrt(self.weights @ np.square(slopes).max(0)) + self.l1 @ (u != 0) + self.l2 @ abs(u)
        )
        return worst / (scale + EXACT_FIT * abs(u).sum() or 1)


def faults_of(arguments, fit):
    form = Form(**arguments)
    if not form.is_feasible() or form.is_unbounded():
        return [] if fit.status == fr.Status.NO_SOLUTION else ["NO_SOLUTION missed"]
    if not fit.converged:
        return ["not converged"]
    w, total = fit.coef, arguments.get("total", fit.coef.sum())
    found = {
        "not optimal": form.breach(fit) > (BREACH_WITH_L2 if "l2" in arguments else BREACH),
        "out of bounds": ((w < form.low) | (w > form.high)).any(),
        "wrong total": abs(w.sum() - total) > 1e-13 * (abs(w).sum() + abs(total)),
    }
    return [fault for fault, present in found.items() if present]


soak = partial(soak_losses.count_faults, draw, faults_of, KINDS)
