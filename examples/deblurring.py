"""Undo a blur by four iterations, each stopped where its residual falls to the noise.

None has a penalty: stopping early is all that keeps the noise out. Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastreg as fr

SIDE, NOISE = 24 if "--small" in sys.argv else 40, 0.005

rows, columns = np.mgrid[:SIDE, :SIDE] / SIDE
ring = abs(np.hypot(rows - 0.4, columns - 0.4) - 0.22) < 0.05
bar = (abs(rows - 0.82) < 0.05) & (abs(columns - 0.6) < 0.3)
truth = 1.0 * (ring | bar).ravel()

line = np.exp(-0.5 * ((np.arange(SIDE)[:, None] - np.arange(SIDE)) * 24 / SIDE) ** 2)
line /= line.sum(axis=1).max()
X = np.kron(line, line)
blurred = X @ truth + NOISE * np.random.default_rng(0).standard_normal(SIDE**2)


def error(image):
    return fr.norm(image - truth) / fr.norm(truth)


METHODS = {
    "plain descent": {},
    "heavy ball": {"momentum": 0.8},
    "Nesterov": {"momentum": "nesterov"},
    "conjugate gradients": {"method": "cg"},
}
fits = {
    name: fr.early_stop(X, blurred, rule="discrepancy", noise=NOISE, **options)
    for name, options in METHODS.items()
}
errors = {name: error(fit.coef) for name, fit in fits.items()}

figure, axes = plt.subplot_mosaic(
    [["blurred", *fits], ["error"] * 2 + ["condition"] * 3], figsize=(12, 6), layout="constrained"
)
images = {"blurred": blurred} | {name: fit.coef for name, fit in fits.items()}
for name, image in images.items():
    axes[name].imshow(image.reshape(SIDE, SIDE), cmap="gray", vmin=0, vmax=1)
    axes[name].set(title=name, xticks=[], yticks=[])

# Each iterate is V·diag(z)·Uᵀy. How far z has risen at the weakest s shows how little is held back.
u, s, v = np.linalg.svd(X)
steps = np.unique(np.geomspace(1, 2000, 60).round())
for name, options in METHODS.items():
    if "method" in options:
        few = steps[steps <= 200]
        path = fr.conjugate_gradient(X, blurred, few)
        z = path @ v.T / (blurred @ u)
        condition = z[:, -1] / z[:, 0]
    else:
        few, path = steps, fr.gradient_descent(X, blurred, steps, **options)
        condition = fr.gd_condition(s, steps, step_size=s[0] ** -2, kind="weak_strong", **options)
    (curve,) = axes["error"].loglog(few, error(path), label=name)
    axes["error"].plot(fits[name].steps, errors[name], "o", color=curve.get_color())
    axes["condition"].loglog(few, condition)
    axes["condition"].axvline(fits[name].steps, linestyle=":", color=curve.get_color())
    print(f"{name}: stopped at step {fits[name].steps}, with error {errors[name]:.2f}")
axes["error"].set(xlabel="step", ylabel="relative error", title="Dots mark the stops")
axes["condition"].set(xlabel="step", ylabel="z at the weakest s / z at the strongest")
axes["error"].legend()
figure.savefig("deblurring.png")
print("Saved deblurring.png")
