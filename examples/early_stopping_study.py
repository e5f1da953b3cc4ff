"""A Monte Carlo study: is stopping gradient descent early as good as ridge?

Every trial has its own X, w and noise. Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastreg as fr

TRIALS = 200 if "--small" in sys.argv else 5000
N, P, NOISE, STEP_SIZE = 60, 30, 0.2, 0.2

rng = np.random.default_rng(0)
X = rng.standard_normal((TRIALS, N, P)) * np.geomspace(1, 0.05, P) / np.sqrt(N)
truth = rng.standard_normal((TRIALS, P))
y = np.einsum("tnp,tp->tn", X, truth) + NOISE * rng.standard_normal((TRIALS, N))

# Whole paths, (trials, K, p). k steps act much like a penalty of 1 / (step size × k).
steps = np.unique(np.geomspace(1, 1e5, 50).round())
paths = {
    "gradient descent": fr.gradient_descent(X, y, steps, step_size=STEP_SIZE),
    "ridge": fr.ridge(X[:, None], y[:, None], 1 / (STEP_SIZE * steps)).coef,
}
# What each method picks from the data alone, (trials, p).
fits = {
    "stop by\nGCV": fr.early_stop(X, y),
    "stop by\ndiscrepancy": fr.early_stop(X, y, rule="discrepancy", noise=NOISE),
    "stop by\nholdout": fr.early_stop(X, y, rule="holdout"),
    "ridge by\nleave-one-out": fr.ridge_cv(X, y),
    "least\nsquares": fr.ols(X, y),
}
errors = {name: fr.norm(fit.coef - truth) ** 2 for name, fit in fits.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), sharey=True, layout="constrained")
for name, path in paths.items():
    risk = (fr.norm(path - truth[:, None]) ** 2).mean(axis=0)
    print(f"{name}: least mean error {risk.min():.2f}, at k = {steps[risk.argmin()]:.0f}")
    left.loglog(steps, risk, label=name)
left.set(xlabel="steps k, or 1 / (step size × l2)", ylabel="squared error of the coefficients")
left.set_title(f"Mean over {TRIALS} trials")
left.legend()
right.boxplot(errors.values(), tick_labels=list(errors), whis=(5, 95), showfliers=False)
right.set_title("Tuned in each trial (whiskers at 5% and 95%)")
figure.savefig("early_stopping_study.png")
print("Saved early_stopping_study.png")
