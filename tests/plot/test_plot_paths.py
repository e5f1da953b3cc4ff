from dataclasses import replace
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg import plot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_filter_factors():
    descent, ridge = plot.filter_factors([2, 0.01, 0], 7).axes[0].lines
    s = descent.get_xdata()
    assert_allclose(s[[0, -1]], [0.01, 2])
    assert_allclose(descent.get_ydata(), 1 - (1 - s**2 / 4) ** 7)
    assert_allclose(ridge.get_ydata(), s**2 / (s**2 + 4 / 7))


def test_risk_curves_run_from_underfit_to_least_squares():
    s = np.geomspace(1, 0.01, 10)
    for axis in plot.risk_curves(s, s, 0.1).axes:
        bias2, variance, total, best = (line.get_ydata() for line in axis.lines)
        assert_allclose(bias2 + variance, total)
        assert best[0] == total.min() < min(total[0], total[-1])
        assert total[-1] == pytest.approx(np.sum(0.01 / s**2), rel=0.03)


def test_methods_side_by_side():
    s, methods = np.geomspace(1, 0.01, 10), [0, 0.8, "nesterov", "cg"]
    _, ball, _, krylov = plot.filter_factors(s, [10], methods=methods).axes
    grid, shares = ball.lines[0].get_data()
    assert_allclose(shares, grid * fr.gd_filter(grid, 10, step_size=1, momentum=0.8))
    assert_allclose(ball.lines[1].get_ydata()[0], shares[0], rtol=0.01)
    assert_allclose(krylov.lines[0].get_ydata(), 1)
    axes = plot.risk_curves(s, 1 + 0 * s, 0.1, methods=methods).axes
    plain, ball, nesterov, krylov, _ = (axis.lines[3].get_xdata()[0] for axis in axes)
    assert krylov < min(ball, nesterov) and 3 * max(ball, nesterov) < plain


def test_coefficient_paths(rng):
    grid, coef = np.array([1.0, 0, 10]), rng.standard_normal((2, 3, 4))
    lasso = SimpleNamespace(l1s=np.array([grid, grid]), coef=coef)
    for figure in plot.coefficient_path(grid, coef[1]), plot.coefficient_path(lasso, index=1):
        assert_allclose([line.get_ydata() for line in figure.axes[0].lines], coef[1, [1, 0, 2]].T)
    with pytest.raises(ValueError, match="index"):
        plot.coefficient_path(lasso)


def test_a_path_names_its_largest_columns(rng):
    X = pd.DataFrame(rng.standard_normal((60, 14))).add_prefix("x")
    (legend,) = plot.coefficient_path(fr.lasso_path(X, X @ np.arange(14.0))).legends
    assert [text.get_text() for text in legend.texts] == [*X.columns[4:]]
    assert len({line.get_color() for line in legend.get_lines()}) == 10


def test_cv_curve(rng):
    fit = fr.ridge_cv(rng.standard_normal((30, 4)), rng.standard_normal((2, 30)))
    scores, chosen = plot.cv_curve(fit, index=1).axes[0].lines
    assert_allclose(scores.get_ydata(), fit.scores[1, ::-1])
    assert chosen.get_xdata()[0] == fit.l2[1]


def test_cv_curve_draws_error_bars_and_names_its_score(rng):
    fit = fr.lasso_cv(rng.standard_normal((30, 4)), rng.standard_normal(30), n_l1s=5)
    (axis,) = plot.cv_curve(fit).axes
    low, high = np.array(axis.collections[0].get_segments())[..., 1].T
    assert_allclose([low, high], [fit.scores - fit.score_errors, fit.scores + fit.score_errors])
    assert "squared error" in axis.get_ylabel()
    (axis,) = plot.cv_curve(replace(fit, loss=fr.losses.Logistic())).axes
    assert "deviance (logistic loss)" in axis.get_ylabel()
