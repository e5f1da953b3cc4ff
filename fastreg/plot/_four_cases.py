"""Gradient descent, with and without l2, beside OLS and ridge."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._api.elementwise import ridge_filter
from .._api.filters import gd_condition, gd_filter
from .._inputs.checks import NON_NEGATIVE, POSITIVE, whole_number
from .._inputs.containers import real_array
from ._canvas import Figure, panels

_POINTS = 500


def four_cases(
    s: ArrayLike = (1, 1e-3),
    *,
    step_size: float = 0.01,
    l2: float = 0.5,
    steps: float | None = None,
    log_steps: bool = False,
) -> Figure:
    """The condition number (weak over strong) and the filter at the largest and smallest s.

    Each panel shows GD, GD with l2, OLS and ridge up to `steps`: by default 2000, or 1e10 on the
    logarithmic axis, where GD reaches OLS.
    """
    s = real_array("s", s)
    if s.ndim != 1 or not s.size:
        raise ValueError(f"s must be one spectrum, of shape (r,), but has shape {s.shape}")
    step_size = POSITIVE.scalar("step_size", step_size)
    penalties = [0, NON_NEGATIVE.scalar("l2", l2)]
    last = whole_number("steps", (1e10 if log_steps else 2000) if steps is None else steps)
    k = np.unique(np.round((np.geomspace if log_steps else np.linspace)(1, last, _POINTS)))

    ends = np.array([s.max(), s.min()], float)
    z, limit = gd_filter(ends, k, step_size=step_size, l2=penalties), ridge_filter(ends, penalties)
    condition = gd_condition(ends, k, step_size=step_size, l2=penalties, kind="weak_strong")
    quantities = [
        ("Condition number, weak / strong", condition, limit[:, 1] / limit[:, 0]),
        (f"z at s = {ends[0]:g}", z[..., 0], limit[:, 0]),
        (f"z at s = {ends[1]:g}", z[..., 1], limit[:, 1]),
    ]
    names = [("GD", "OLS"), (f"GD with l2 = {l2:g}", "Ridge")]

    figure, axes = panels(1, 3)
    for axis, (title, paths, levels) in zip(axes[0], quantities, strict=True):
        for case, (iterated, exact) in enumerate(names):
            axis.plot(k, paths[case], color=f"C{case}", label=iterated)
            axis.axhline(levels[case], color=f"C{case}", linestyle="--", label=exact)
        axis.set(title=title, xlabel="step k", xscale="log" if log_steps else "linear")
        axis.set_yscale("log")
        axis.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
