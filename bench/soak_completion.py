"""Complete random tables by default, and judge each against the truth that generated it."""

import argparse
import sys
import warnings
from typing import NamedTuple

import numpy as np

import fastreg as fr

# The RMS error may be so many times that of column means, over the table and in any one column.
# Chance alone adds about the standard errors of so few cells, which are allowed on top.
WHOLE_TABLE, ONE_COLUMN, STANDARD_ERRORS = 1.15, 2.0, 3.0


class Table(NamedTuple):
    """`observed` is `truth` with NaN in it. `spread` is each column's true standard deviation."""

    observed: np.ndarray
    truth: np.ndarray
    spread: np.ndarray
    transposed: bool


def draw(seed, number):
    """Low rank plus noise, in common or mixed units, with or without offsets and row effects."""
    rng = np.random.default_rng([seed, number])
    m, n = np.exp(rng.uniform(np.log([10, 3]), np.log([200, 80]))).astype(int)
    loadings = rng.standard_normal((rng.integers(0, 5), n))
    if row_effect := len(loadings) and rng.random() < 0.3:
        loadings[0] = 1
    noise = rng.choice([0, 0.1, 0.5, 2]) if len(loadings) else 1
    truth = rng.standard_normal((m, len(loadings))) @ loadings + noise * rng.standard_normal((m, n))
    affected = rng.random(n) < rng.choice([0.1, 1])
    units = 10 ** (rng.choice([0, 0.3, 3]) * rng.standard_normal(n) * affected)
    if row_effect and m < n:
        units[:] = 1  # it is also a transposed table, in which no column is a variable to judge
    offsets = rng.choice([0, 1, 10, 1000]) * rng.standard_normal(n) * affected + rng.choice([0, 5])
    truth = ((truth + offsets) * units).astype(rng.choice([np.float64, np.float32]))
    seen = rng.random((m, n)) < rng.choice([0.5, 0.8, 0.9])
    seen[:5], seen[:, 0] = True, True
    spread = units * np.hypot(np.linalg.norm(loadings, axis=0), noise)
    # Only levels or units tell which way round a table is.
    transposed = bool(rng.random() < 0.3 and np.std(truth.mean(axis=0)) > 5 * np.median(spread))
    return Table(np.where(seen, truth, np.nan), truth, spread, transposed)


def faults_of(table):
    turn = np.transpose if table.transposed else np.asarray
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", fr.SolverWarning)
        fit = fr.complete(turn(table.observed))
    missing = np.isnan(table.observed)
    ours, means = (
        np.sum(((guess - table.truth) / table.spread) ** 2, axis=0, where=missing)
        for guess in (turn(fit.matrix), np.nanmean(table.observed, axis=0))
    )

    def allowed(share, squares, cells):
        return share**2 * (squares + STANDARD_ERRORS * np.sqrt(2 * cells))

    checks = {
        "not converged": fit.converged,
        "worse than column means": ours.sum() <= allowed(WHOLE_TABLE, means.sum(), missing.sum()),
        "one column far worse": (ours <= allowed(ONE_COLUMN, means, missing.sum(axis=0))).all(),
    }
    return [fault for fault, passed in checks.items() if not passed]


def soak(seed, count):
    """A line for each fault in so many tables."""
    return [
        f"draw({seed}, {number}): {fault}"
        for number in range(count)
        for fault in faults_of(draw(seed, number))
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.soak_completion", description=__doc__)
    parser.add_argument("--tables", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = soak(options.seed, options.tables)
    print(*faults, f"{options.tables:,} tables, {len(faults):,} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
