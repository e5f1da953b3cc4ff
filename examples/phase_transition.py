"""Compressed sensing: how many measurements n recover k non-zeros among p unknowns?

Each problem is generated and solved inside our own `prange` loop. The whole study takes minutes
on one core; pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numba
import numpy as np
from scipy.stats import norm

from fastreg import Status, kernels

P, GRID, TRIALS = (48, 8, 10) if "--small" in sys.argv else (256, 20, 100)


@numba.njit(parallel=True)
def study(p, shares, trials):
    """The share of trials recovered, and the count not converged, for each (k/n, n/p)."""
    size = len(shares)
    recovered, unconverged = np.zeros((size, size)), np.zeros((size, size), np.int64)
    for cell in numba.prange(size * size):
        row, column = cell % size, cell // size
        n = round(shares[column] * p)
        k = max(round(shares[row] * n), 1)
        work, truth, coef = kernels.lasso_workspace(n, p), np.zeros(p), np.empty(p)
        np.random.seed(cell)  # each thread has its own generator
        for _ in range(trials):
            X = np.random.standard_normal((n, p))
            truth[:k] = np.random.standard_normal(k)
            y = X @ truth
            coef[:] = 0
            # So small a penalty gives the exact fit of least L1 norm.
            status, _, _ = kernels.lasso(X, y, 1e-6 * kernels.l1_max(X, y, work), coef, work)
            if status != Status.CONVERGED:
                unconverged[row, column] += 1
            elif np.linalg.norm(coef - truth) < 1e-3 * np.linalg.norm(truth):
                recovered[row, column] += 1
    return recovered / np.maximum(trials - unconverged, 1), unconverged


def theory():
    """(n/p, k/n) at the transition for large p (Donoho and Tanner), traced by a threshold t."""
    t = np.linspace(1e-3, 4, 400)
    excess = norm.pdf(t) - t * norm.sf(t)
    return 2 * norm.pdf(t) / (t + 2 * excess), excess / norm.pdf(t)


shares = (np.arange(GRID) + 0.5) / GRID
with numba.parallel_chunksize(1):  # cells differ a hundredfold in cost
    recovered, unconverged = study(P, shares, TRIALS)
print(f"{unconverged.sum()} of {GRID**2 * TRIALS} problems did not converge")

figure, axes = plt.subplots(figsize=(6, 5.2), layout="constrained")
figure.colorbar(
    axes.pcolormesh(shares, shares, recovered), label="share of solved trials recovered"
)
axes.plot(*theory(), color="red", label="theory")
rows, columns = unconverged.nonzero()
label = f"not converged ({unconverged.sum()} trials)"
axes.plot(shares[columns], shares[rows], "x", color="magenta", label=label)
axes.set(xlabel="measurements per unknown, n/p", ylabel="non-zeros per measurement, k/n")
axes.set_title(f"Recovery by the lasso: p = {P}, {TRIALS} trials a cell")
figure.legend(loc="outside lower center", ncols=2)
figure.savefig("phase_transition.png")
print("Saved phase_transition.png")
