"""In a pilot study with as many measurements as patients, is a tumour's diagnosis predictable?

Each permutation of the labels repeats the whole analysis, with the penalty chosen anew by
cross-validation, so the p-value allows for that choice. All of them are one call.
Needs scikit-learn for its data. Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer

import fastreg as fr

PERMUTATIONS = 39 if "--small" in sys.argv else 999
PATIENTS = 30

rng, data = np.random.default_rng(0), load_breast_cancer()
pilot = rng.choice(len(data.target), PATIENTS, replace=False)
X, malignant = data.data[pilot], data.target[pilot] == 0

shuffled = rng.permuted(np.tile(malignant, (PERMUTATIONS, 1)), axis=1)
labels = np.vstack([malignant, shuffled])  # the real labels are instance 0
fit = fr.lasso_cv(X, labels, loss="logistic", n_l1s=30, intercept=True, standardize=True)

deviance = fit.scores.min(axis=-1)
p_value = np.mean(deviance <= deviance[0])
print(f"Held-out deviance {deviance[0]:.3f}, against {np.median(deviance[1:]):.3f} by chance")
print(f"p = {p_value:.3g}, with", ", ".join(data.feature_names[fit.coef[0] != 0]))

figure, (curves, null) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained", sharey=True)
lines = curves.plot(fit.l1s[1:100].T, fit.scores[1:100].T, color="gray", alpha=0.3, linewidth=1)
lines[0].set_label("permuted labels")
curves.plot(fit.l1s[0], fit.scores[0], color="C1", linewidth=2, label="real labels")
curves.set(xscale="log", xlabel="l1", ylabel="held-out mean deviance", title="Cross-validation")
curves.set_ylim(0, 2.5)
curves.legend()
null.hist(deviance[1:], bins=20, orientation="horizontal", color="gray")
null.axhline(deviance[0], color="C1", linewidth=2)
null.set(xlabel="permutations", title=f"The best score of each: p = {p_value:.3g}")
figure.savefig("permutation_test.png")
print("Saved permutation_test.png")
