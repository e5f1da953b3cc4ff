"""Draw the figures of docs/regularisation.md: `python docs/figures/regularisation.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastreg as fr
from fastreg import plot


def problem():
    """60 rows of 30 columns, with singular values from 1 to 0.01 and a noisy y."""
    rng = np.random.default_rng(0)
    u, v = (np.linalg.qr(rng.standard_normal((size, 30)))[0] for size in (60, 30))
    s, signal, noise = np.geomspace(1, 0.01, 30), rng.standard_normal(30), 0.1
    return u * s @ v.T, u @ (s * signal) + noise * rng.standard_normal(60), s, signal, noise


def panels(count):
    figure, axes = plt.subplots(
        1, count, figsize=(4.2 * count, 3.4), layout="constrained", squeeze=False
    )
    for axis in axes[0]:
        axis.grid(alpha=0.3)
    return figure, axes[0]


def condition_numbers():
    steps = np.unique(np.round(np.geomspace(1, 1e10, 400)))
    figure, axes = panels(2)
    for axis, kind in zip(axes, ("max_min", "weak_strong"), strict=True):
        for l2 in 0, 1e-4:
            values = fr.gd_condition([1, 1e-3], steps, step_size=0.01, l2=l2, kind=kind)
            axis.loglog(steps, values, label=f"l2 = {l2:g}")
        axis.set(title=f'kind="{kind}"', xlabel="step k", ylim=(5e-4, 2e3))
    axes[0].legend()
    return figure


def ridge_cure():
    """Conditioning and error against l2, for a nearly collinear X and for a wide one."""
    rng, l2s = np.random.default_rng(1), np.geomspace(1e-9, 1e4, 60)
    collinear = rng.standard_normal((40, 1)) + 1e-2 * rng.standard_normal((40, 10))
    figure, (conditioning, error) = panels(2)
    for name, X in {
        "40 × 10, collinear": collinear,
        "28 × 30": rng.standard_normal((28, 30)),
    }.items():
        n, p = X.shape
        w = rng.standard_normal((400, p)) / np.sqrt(p)
        y = w @ X.T + 0.5 * rng.standard_normal((400, n))
        conditioning.loglog(l2s, fr.cond(X.T @ X + l2s[:, None, None] * np.eye(p)), label=name)
        misses = fr.ridge(X, y[:, None], l2s).coef - w[:, None]
        error.loglog(l2s, (misses**2).sum(axis=-1).mean(axis=0))
    conditioning.set(title="Condition number of XᵀX + l2·I", xlabel="l2")
    error.set(title="Mean squared error of w", xlabel="l2")
    conditioning.legend()
    return figure


def thresholds():
    z = np.linspace(-3, 3, 301)
    figure, (axis,) = panels(1)
    axis.plot(z, z, ":", color="grey", label="no penalty")
    axis.plot(z, fr.ridge([[1.0]], z[:, None], 1).coef, label="l2 = 1")
    axis.plot(z, fr.soft_threshold(z, 1), label="l1 = 1")
    axis.set(xlabel="least-squares coefficient", ylabel="penalised coefficient")
    axis.legend()
    return figure


def figures():
    X, y, s, signal, noise = problem()
    yield "filter-factors", plot.filter_factors(s, [3, 100, 3000])
    yield "risk", plot.risk_curves(s, signal, noise)
    yield "methods", plot.filter_factors(s, [3, 10], methods=[0, 0.8, "nesterov", "cg"])
    yield "condition-numbers", condition_numbers()
    yield "ridge-cure", ridge_cure()
    yield "cv-curve", plot.cv_curve(fr.ridge_cv(X, y))
    yield "thresholds", thresholds()

    rng, l2s = np.random.default_rng(2), np.geomspace(1e-1, 1e4, 80)
    X = rng.standard_normal((40, 8))
    y = X[:, :3] @ [2, -1.5, 1] + 1.5 * rng.standard_normal(40)
    yield "ridge-path", plot.coefficient_path(l2s, fr.ridge(X, y, l2s).coef, label="l2")
    yield "lasso-path", plot.coefficient_path(fr.lasso_path(X, y))


if __name__ == "__main__":
    for name, figure in figures():
        figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=90)
