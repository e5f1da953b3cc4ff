"""What happens along a path of steps or penalties."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._api.descent import conjugate_gradient
from .._api.elementwise import ridge_filter
from .._api.filters import gd_filter, gd_risk, ridge_risk
from .._inputs.checks import POSITIVE, choice
from .._inputs.containers import Array, real_array
from ..losses import Squared
from ._canvas import Figure, panels

#: A momentum, "nesterov" or "cg".
Method = Any

_POINTS, _DRAWS = 300, 200
_NAMES = {"nesterov": "Nesterov", "cg": "Conjugate gradients"}
# The filter's slope at 0 is read at this share of the least singular value.
_TINY = 1e-8
# Nesterov's steps are taken one by one.
_WALKED = 1e7


def _one(name: str, value: Any, ndim: int) -> Array:
    array = np.asarray(real_array(name, value))
    if array.ndim != ndim or not array.size:
        raise ValueError(
            f"a figure shows one instance, so {name} must have {ndim} non-empty "
            f"{'axis' if ndim == 1 else 'axes'}, but has shape {array.shape}"
        )
    return array


def _spectrum(s: ArrayLike, step_size: float | None) -> tuple[float, float, float]:
    """The least and greatest values above 0, and the step size."""
    values = abs(_one("s", s, 1))
    high = POSITIVE.scalar("the largest s", values.max())
    step = high**-2 if step_size is None else POSITIVE.scalar("step_size", step_size)
    return values[values > 0].min(), high, step


def _instance(fit: Any, name: str, index: Any, ndim: int) -> Array:
    field = np.asarray(getattr(fit, name))[index]
    if field.ndim > ndim:
        raise ValueError(f"{name} has shape {field.shape}: pass index to pick one instance")
    return field


def _penalty_axis(axis: Any, grid: Array, label: str) -> None:
    """Logarithmic, with a linear stretch to reach a 0."""
    positive = grid[grid > 0]
    if len(positive) == len(grid):
        axis.set_xscale("log")
    elif len(positive):
        axis.set_xscale("symlog", linthresh=positive.min())
    axis.set_xlabel(label)
    axis.grid(alpha=0.3)


def _name(method: Method) -> str:
    if isinstance(method, str):
        return _NAMES[choice("methods", method, _NAMES)]
    return f"Heavy ball, momentum {method:g}" if method else "Gradient descent"


def filter_factors(
    s: ArrayLike = (1, 1e-3),
    steps: ArrayLike = (10, 1000, 100_000),
    *,
    step_size: float | None = None,
    methods: Sequence[Method] = (0,),
) -> Figure:
    """The share s·z of each component that descent has fitted, over the range of the spectrum `s`.

    Beside each step is ridge at the penalty that acts alike: 1 / (step_size·k) without momentum.
    The default step size is 1 / max(s)². `methods` has a momentum, or "cg", for each panel. The
    filter of "cg" depends on y: it is drawn at `s` alone, for equal true coefficients.
    """
    low, high, step = _spectrum(s, step_size)
    k = _one("steps", np.atleast_1d(steps), 1)
    POSITIVE.check("steps", k)
    grid = np.geomspace(min(low, high / 10), high, _POINTS)

    figure, axes = panels(1, len(methods), size=(4 + 2.4 / len(methods), 3.8))
    for axis, method in zip(axes[0], methods, strict=True):
        axis.set(title=_name(method), xscale="log", xlabel="singular value s")
        axis.grid(alpha=0.3)
        if method == "cg":
            values = np.sort(abs(_one("s", s, 1)))
            paths = conjugate_gradient(np.diag(values), values, k)
            axis.plot(values[values > 0], paths.T[values > 0], ".-")
            continue
        z = gd_filter(np.r_[_TINY * low, grid], k, step_size=step, momentum=method)
        for i, l2 in enumerate(_TINY * low / z[:, 0]):
            axis.plot(grid, grid * z[i, 1:], color=f"C{i}")
            axis.plot(grid, grid * ridge_filter(grid, l2), "--", color=f"C{i}")
    axes[0, 0].set_ylabel("share fitted, s·z")
    figure.legend(
        axes[0, 0].lines[:: 1 + (methods[0] != "cg")],
        [f"k = {v:g}" for v in k],
        loc="outside right center",
        title="dashed: ridge",
    )
    return figure


def _simulated_risk(s: Array, signal: Array, noise: float, k: Array, target: str) -> Any:
    """That of conjugate gradients, which are not linear in y."""
    y = s * signal + noise * np.random.default_rng(0).standard_normal((_DRAWS, len(s)))
    errors = (conjugate_gradient(np.diag(s), y, k) - signal) * (s if target == "prediction" else 1)
    bias2, variance = (errors.mean(axis=0) ** 2).sum(axis=1), errors.var(axis=0).sum(axis=1)
    return SimpleNamespace(bias2=bias2, variance=variance, total=bias2 + variance)


def risk_curves(
    s: ArrayLike,
    signal: ArrayLike,
    noise: float,
    steps: ArrayLike | None = None,
    *,
    step_size: float | None = None,
    target: Literal["coef", "prediction"] = "coef",
    methods: Sequence[Method] = (0,),
) -> Figure:
    """Bias², variance and risk against the steps of descent, and of ridge at l2 = 1/(step_size·k).

    The arguments are those of `gd_risk`. By default the steps run until descent has converged.
    `methods` has a momentum, or "cg", for each panel; the risk of "cg" is simulated.
    """
    low, _, step = _spectrum(s, step_size)
    if steps is None:
        last = 100 + 100 / (step * low**2)
        steps = np.unique(
            np.round(
                np.geomspace(1, min(last, _WALKED) if "nesterov" in methods else last, _POINTS)
            )
        )
    k, signal = np.sort(_one("steps", steps, 1)), _one("signal", signal, 1)
    POSITIVE.check("steps", k)
    risks = {
        _name(method): _simulated_risk(_one("s", s, 1), signal, noise, k, target)
        if method == "cg"
        else gd_risk(s, signal, noise, k, step_size=step, momentum=method, target=target)
        for method in methods
    }
    risks["Ridge at l2 = 1 / (step size × k)"] = ridge_risk(
        s, signal, noise, 1 / (step * k), target=target
    )
    totals = np.array([risk.total for risk in risks.values()])

    figure, axes = panels(1, len(risks))
    for axis, (title, risk) in zip(axes[0], risks.items(), strict=True):
        best = risk.total.argmin()
        axis.plot(k, risk.bias2, "--", label="bias²")
        axis.plot(k, risk.variance, "--", label="variance")
        axis.plot(k, risk.total, color="black", label="risk")
        axis.plot(k[best], risk.total[best], "o", color="black")
        axis.set(title=title, xlabel="step k", ylabel=f"{target} error", xscale="log", yscale="log")
        axis.set_ylim(max(totals.min() / 10, totals.max() * 1e-12), totals.max() * 2)
        axis.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def coefficient_path(
    path: Any,
    coef: ArrayLike | None = None,
    *,
    index: Any = (),
    label: str | None = None,
    names: list[str] | None = None,
) -> Figure:
    """Each coefficient along a path.

    Pass the result of `lasso_path`, with `index` to pick one instance of a batch; or any penalties
    or steps (A,) and their `coef` (A, p), with a `label` for the axis. A legend has the `names`, or
    else X's column names, of the ten largest.
    """
    if coef is None:
        if not hasattr(path, "l1s") or hasattr(path, "scores"):
            raise TypeError("pass the result of lasso_path, or a grid (A,) and its coef (A, p)")
        if names is None and getattr(path, "_columns", None):
            names = list(path._columns)
        path, coef = _instance(path, "l1s", index, 1), _instance(path, "coef", index, 2)
        label = label or "l1"
    else:
        coef = real_array("coef", coef)[index]
    grid, coef = _one("path", path, 1), _one("coef", coef, 2)
    if len(coef) != len(grid):
        raise ValueError(f"coef must have shape ({len(grid)}, p), but has shape {coef.shape}")

    figure, axes = panels(1, 1, size=(5.4, 3.8))
    axis, order = axes[0, 0], grid.argsort()
    lines = axis.plot(grid[order], coef[order])
    _penalty_axis(axis, grid, label or "penalty")
    axis.set_ylabel("coefficient")
    if names is not None:
        if len(names) != len(lines):
            raise ValueError(f"names must have one for each of the {len(lines)} columns")
        # As many as there are colours, in the order of the columns.
        named = np.sort(np.argsort(-np.nan_to_num(abs(coef)).max(axis=0), kind="stable")[:10])
        if len(named) < len(lines):
            for line in lines:
                line.set(color="lightgray", zorder=1)
            for k, j in enumerate(named):
                lines[j].set(color=f"C{k}", zorder=2)
        labels = [str(name) for name in names]
        figure.legend(
            [lines[j] for j in named], [labels[j] for j in named], loc="outside right center"
        )
    return figure


def cv_curve(fit: Any, *, index: Any = ()) -> Figure:
    """The scores of `ridge_cv` or `lasso_cv`, their standard errors, and the penalty chosen.

    `index` picks an instance.
    """
    name = "l1" if hasattr(fit, "l1s") else "l2"
    if not hasattr(fit, "scores"):
        raise TypeError(f"fit must come from ridge_cv or lasso_cv, but is {type(fit).__name__}")
    grid, scores = _instance(fit, f"{name}s", index, 1), _instance(fit, "scores", index, 1)
    chosen, order = _instance(fit, name, index, 0), grid.argsort()
    if np.isnan(chosen):
        raise ValueError("fit has no scores to draw, since its status is NOT_FINITE")

    figure, axes = panels(1, 1, size=(5.4, 3.8))
    axis = axes[0, 0]
    axis.plot(grid[order], scores[order], ".-")
    if getattr(fit, "score_errors", None) is not None:
        errors = _instance(fit, "score_errors", index, 1)
        axis.vlines(grid, scores - errors, scores + errors, alpha=0.4, label="± 1 standard error")
    axis.axvline(chosen, color="black", linestyle="--", label=f"chosen {name} = {chosen:.3g}")
    _penalty_axis(axis, grid, name)
    squared = isinstance(fit.loss, Squared)
    score = "squared error" if squared else f"deviance ({type(fit.loss).__name__.lower()} loss)"
    axis.set_ylabel(f"held-out mean {score}")
    axis.legend()
    return figure
