"""Compressed sensing: how many measurements n recover k non-zeros among p unknowns?

Each problem is generated and solved inside our own `prange` loop, by basis pursuit and by
orthogonal matching pursuit. The whole study takes minutes on one core; pass --small for a
quick run.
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
    """The share of trials that each method recovered, by (k/n, n/p); and the fits not converged."""
    size = len(shares)
    recovered, unconverged = np.zeros((2, size, size)), np.zeros(size * size, np.int64)
    for cell in numba.prange(size * size):
        row, column = cell % size, cell // size
        n = round(shares[column] * p)
        k = max(round(shares[row] * n), 1)
        work, truth, coef = kernels.pursuit_workspace(n, p), np.zeros(p), np.empty((2, p))
        np.random.seed(cell)  # each thread has its own generator
        for _ in range(trials):
            X = np.random.standard_normal((n, p))
            truth[:k] = np.random.standard_normal(k)
            y = X @ truth
            outcomes = (
                kernels.basis_pursuit(X, y, coef[0], work),
                kernels.omp(X, y, n, coef[1], work),
            )
            for method, (status, _, _) in enumerate(outcomes):
                unconverged[cell] += status != Status.CONVERGED
                error = np.linalg.norm(coef[method] - truth) / np.linalg.norm(truth)
                recovered[method, row, column] += error < 1e-6
    return recovered / trials, unconverged.sum()


def theory():
    """(n/p, k/n) at the transition for large p (Donoho and Tanner), traced by a threshold t."""
    t = np.linspace(1e-3, 4, 400)
    excess = norm.pdf(t) - t * norm.sf(t)
    return 2 * norm.pdf(t) / (t + 2 * excess), excess / norm.pdf(t)


shares = (np.arange(GRID) + 0.5) / GRID
with numba.parallel_chunksize(1):  # cells differ a hundredfold in cost
    recovered, unconverged = study(P, shares, TRIALS)
print(f"{unconverged} of {recovered.size * TRIALS} fits did not converge")

figure, panels = plt.subplots(1, 2, figsize=(10.5, 5), sharey=True, layout="constrained")
for axes, name, share in zip(panels, ["Basis pursuit", "OMP"], recovered, strict=True):
    mesh = axes.pcolormesh(shares, shares, share, vmin=0, vmax=1)
    axes.plot(*theory(), color="red", label="theory for basis pursuit")
    axes.set(title=name, xlabel="measurements per unknown, n/p")
panels[0].set_ylabel("non-zeros per measurement, k/n")
panels[0].legend(loc="upper left")
figure.colorbar(mesh, label="share of trials recovered")
figure.suptitle(f"Exact recovery: p = {P}, {TRIALS} trials a cell")
figure.savefig("phase_transition.png")
print("Saved phase_transition.png")
