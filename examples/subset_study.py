"""Best subset, forward stepwise or the lasso? It depends on the signal-to-noise ratio.

This is the low setting of Hastie, Tibshirani and Tibshirani (2020), with MCP added. Every method
is tuned on validation rows. Pass --small for a quick run.
"""

import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import fastreg as fr

REPLICATES = 100 if "--small" in sys.argv else 1000
N, P, NON_ZEROS, RHO = 100, 10, 5, 0.35

ratios = np.geomspace(0.05, 6, 10)
covariance = RHO ** abs(np.subtract.outer(np.arange(P), np.arange(P)))
truth = 1.0 * (np.arange(P) < NON_ZEROS)
variances = (truth @ covariance @ truth / ratios)[:, None]

# The batch is (ratio, replicate), and each replicate's X serves every ratio.
rng = np.random.default_rng(0)
X, X_new = rng.multivariate_normal(np.zeros(P), covariance, (2, REPLICATES, N))
noise = np.sqrt(variances)[..., None] * rng.standard_normal((2, len(ratios), REPLICATES, N))
y, y_new = X @ truth + noise[0], X_new @ truth + noise[1]

lasso = fr.lasso_path(X, y, n_l1s=50)
refit = fr.ols(X[:, None], y[..., None, :], support=lasso.coef != 0)
# The relaxed lasso blends each fit with least squares on its columns, and tunes the blend too.
blends = [
    replace(lasso, coef=share * lasso.coef + (1 - share) * refit.coef).best(X_new, y_new)
    for share in np.linspace(0, 1, 10)
]
best_blend = np.argmin([blend.score for blend in blends], axis=0)
sizes, mcp = np.arange(P + 1), fr.penalties.MCP()
coefs = {
    "lasso": lasso.best(X_new, y_new).coef,
    "relaxed lasso": np.choose(best_blend[..., None], [blend.coef for blend in blends]),
    "forward stepwise": fr.forward_stepwise(X, y, sizes).best(X_new, y_new).coef,
    "best subset": fr.best_subset(X, y, sizes).best(X_new, y_new).coef,
    "MCP": fr.lasso_path(X, y, n_l1s=50, penalty=mcp).best(X_new, y_new).coef,
}

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), sharex=True, layout="constrained")
errors = {}
for (name, coef), marker in zip(coefs.items(), "osx+^", strict=True):
    excess = np.sum((coef - truth) @ covariance * (coef - truth), axis=-1)
    errors[name] = np.mean(1 + excess / variances, axis=1)
    left.plot(ratios, errors[name], marker=marker, label=name)
    right.plot(ratios, np.count_nonzero(coef, axis=-1).mean(axis=1), marker=marker)
    print(f"{name:17} relative test error from {errors[name][0]:.3f} to {errors[name][-1]:.3f}")
right.axhline(NON_ZEROS, color="grey", linestyle=":")
left.set(xscale="log", xlabel="signal-to-noise ratio", ylabel="test error over that of the truth")
right.set(xlabel="signal-to-noise ratio", ylabel="non-zeros")
left.legend()
figure.suptitle(f"n = {N}, p = {P}, {NON_ZEROS} non-zeros, ρ = {RHO}, {REPLICATES} replicates")
figure.savefig("subset_study.png")
print("Saved subset_study.png")
