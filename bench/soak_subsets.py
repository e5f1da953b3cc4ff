"""Solve random problems by basis pursuit, and check each against a linear program."""

import argparse
import sys
import warnings

import numpy as np
from scipy.optimize import linprog

import fastreg as fr

# What HiGHS itself may be off by, and what float32 may, as shares of the objective or of y.
ALLOWANCE = {np.float64: 1e-6, np.float32: 1e-3}


def least_norm(X, y, positive=False, penalty_factor=None, intercept=False, weights=None):
    """By HiGHS, or NaN if there is no exact fit."""
    rows = slice(None) if weights is None else weights > 0
    X, y = X[rows].astype(float), y[rows].astype(float)
    if intercept:
        X, y = X - X[0], y - y[0]
    factors = np.ones(X.shape[1]) if penalty_factor is None else penalty_factor
    norms, scale = np.linalg.norm(X, axis=0), np.linalg.norm(y)
    used = (norms > 0) & (factors < np.inf)
    if not (scale and used.any()):
        return np.nan if scale else 0.0
    A, costs = X[:, used] / norms[used], factors[used] / norms[used]
    if not positive:
        A, costs = np.c_[A, -A], np.r_[costs, costs]
    unit = costs[costs > 0].min() if costs.any() else 1.0
    tight = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    found = linprog(costs / unit, A_eq=A, b_eq=y / scale, options=tight)
    return found.fun * unit * scale if found.success else np.nan


def draw(seed, number):
    """The arguments of one call. Small whole numbers make ties and degenerate vertices."""
    rng = np.random.default_rng([seed, number])
    n, p = np.exp(rng.uniform(0, np.log([40, 120]))).astype(int)
    X = [
        rng.standard_normal((n, p)),
        rng.standard_normal((n, p)) * 10 ** rng.uniform(-2, 2, p),
        rng.standard_normal((n, 1)) + 0.05 * rng.standard_normal((n, p)),
        rng.standard_normal((n, p))[:, rng.integers(0, p, p)],
        rng.integers(-3, 4, (n, 1 + n // 2)) @ rng.integers(-3, 4, (1 + n // 2, p)),
        rng.integers(0, 2, (n, p)),
        rng.integers(-1, 2, (n, p)),
    ][rng.integers(7)]
    dtype = np.float32 if rng.random() < 0.2 and X.dtype.kind == "i" else np.float64
    positive, density = rng.random() < 0.3, rng.choice([0.05, 0.3, 1])
    w = rng.integers(0 if positive else -3, 4, p) * (rng.random(p) < density)
    y = X @ w if rng.random() < 0.7 else rng.integers(-5, 6, n)
    factors = rng.choice([0, 0.5, 1, 3, np.inf], p, p=[0.05, 0.3, 0.3, 0.3, 0.05])
    return {
        "X": X.astype(dtype),
        "y": y.astype(dtype),
        "positive": positive,
        "penalty_factor": factors if rng.random() < 0.3 else None,
        "intercept": rng.random() < 0.2,
        "weights": np.r_[1, rng.integers(0, 3, n - 1)] if rng.random() < 0.2 else None,
    }


def faults_of(X, y, **options):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", fr.SolverWarning)
        fit = fr.basis_pursuit(X, y, **options)
    least, allowance = least_norm(X, y, **options), ALLOWANCE[X.dtype.type]
    if np.isnan(least):
        return [] if fit.status == fr.Status.NO_SOLUTION else ["no solution, and not said"]
    factors, weights, used = options["penalty_factor"], options["weights"], fit.coef != 0
    objective = np.sum(abs(fit.coef[used]) * (1 if factors is None else factors[used]))
    errors = (fit.predict(X) - y)[slice(None) if weights is None else weights > 0]
    checks = {
        "not converged": fit.converged,
        "not an exact fit": np.linalg.norm(errors) <= allowance * np.linalg.norm(y),
        "not optimal": abs(objective - least) <= allowance * (least + abs(fit.coef).sum()),
        "negative": not (options["positive"] and fit.coef.min() < 0),
    }
    return [fault for fault, passed in checks.items() if not passed]


def soak(seed, count):
    """A line for each fault in so many problems."""
    return [
        f"draw({seed}, {number}): {fault}"
        for number in range(count)
        for fault in faults_of(**draw(seed, number))
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.soak_subsets", description=__doc__)
    parser.add_argument("--problems", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = soak(options.seed, options.problems)
    print(*faults, f"{options.problems:,} problems, {len(faults):,} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
