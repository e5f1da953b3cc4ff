"""Which of thousands of columns matter, given only a hundred or two rows?

The cross-validated lasso keeps many that do not. Few of those survive resampling.
Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastreg as fr

N, P, RESAMPLES = (150, 600, 40) if "--small" in sys.argv else (200, 5000, 200)
THRESHOLD = 0.6

rng = np.random.default_rng(0)
X = rng.standard_normal((N, P)) * rng.uniform(0.1, 10, P)  # columns in different units
real = np.isin(np.arange(P), rng.choice(P, 6, replace=False))
y = 3 + (X / X.std(axis=0))[:, real].sum(axis=1) + rng.standard_normal(N)

table = {"intercept": True, "standardize": True}
l1s = fr.l1_max(X, y, **table) * np.geomspace(1, 0.2, 20)
frequency = fr.stability_selection(X, y, l1s, n_resamples=RESAMPLES, **table).frequency
chosen = {
    "cross-validation": fr.lasso_cv(X, y, **table).coef != 0,
    "stability": frequency.max(axis=0) >= THRESHOLD,
}
for name, kept in chosen.items():
    print(f"{name} keeps {kept[real].sum()} real columns and {kept[~real].sum()} false ones")

figure, axes = plt.subplots(figsize=(7, 4.6), layout="constrained")
false = chosen["cross-validation"] & ~real
groups = {
    "other": (~real & ~false, "lightgray"),
    "false, but kept by cross-validation": (false, "C1"),
    "real": (real, "C0"),
}
for name, (members, colour) in groups.items():
    lines = axes.plot(l1s, frequency[:, members], color=colour, linewidth=1)
    lines[0].set_label(f"{name} ({members.sum()})")
axes.axhline(THRESHOLD, color="black", linestyle="--", label="threshold")
axes.set(xlabel="l1", ylabel="share of subsamples that select the column")
axes.set_title(f"Stability selection: n = {N}, p = {P}")
figure.legend(loc="outside lower center", ncols=4, columnspacing=1)
figure.savefig("stability_selection.png")
print("Saved stability_selection.png")
