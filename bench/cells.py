"""The sweep's cells for filters, squared loss with L1 or L2, and the nuclear norm."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastreg.estimators import EarlyStoppingRegressor

from . import core, estimators, formulas, interfaces, lasso, least_squares, lowrank
from .budgets import (
    descents,
    elements,
    lasso_cost,
    one_design,
    one_target,
    own,
    plain,
    products,
    some_rows,
    stack,
    svd,
    vectors,
)
from .lowrank_problems import passing_square
from .rows import in_order, regression
from .shapes import Family


def _filter(s, _, *, condition):
    """n steps, all consecutive or far apart, of spectra of length p."""
    steps = np.geomspace(1, 1e9, s.n).round() if s.n % 2 else np.arange(1, s.n + 1)
    return core.filter_row("", s.count, s.p, steps, 1, condition=condition, dtype=s.dtype)


def _pgd(s, seed):
    return core.pgd_row("", *s[:3], 1, fraction=0.05, shared=s.shared, seed=seed, **s.recipe)


def _lasso(s, seed):
    peers = ["scikit-learn kernel", "SPAMS"]
    if s.count >= 250 and s.p <= 32:
        peers += ["NumPy FISTA", "JAX FISTA"]
    if s.count <= 10 and s.n * s.p >= 10**5:
        peers += ["scikit-learn", "celer", *["skglm"] * (s.dtype == np.float64)]
    draw = partial(regression, *s[:3], shared=s.shared and s.count > 1, seed=seed, **s.recipe)
    return lasso.lasso_row("", 1, s.count, draw, 0.01 if s.hard else 0.05, peers)


def _path(s, seed, *, cv):
    return lasso.path_row("", 1, *s[:3], cv, shared=s.shared, seed=seed, **s.recipe)


def _stability(s, seed):
    return lasso.stability_row(*s[:3], shared=s.shared, seed=seed, **s.recipe)


def _least_squares(build, **options):
    def build_drawn(s, seed):
        shared = s.shared and build is not least_squares.cond_row
        row = build(*s[:3], shared=shared, dtype=s.dtype, **options)
        # Each instance that is checked costs an SVD.
        checked = 20 if s.n * s.p < 10**4 else 1
        return replace(
            row,
            make=partial(regression, *s[:3], shared=shared, seed=seed, **s.recipe),
            check=lambda data, answer, name: row.check(data, answer[:checked], name),
        )

    return build_drawn


def _estimator(name, **parameters):
    def build(s, seed):
        def make():
            X, y = regression(*s[:3], shared=True, seed=seed, **s.recipe)
            X, y = X * s.n**0.5, np.ascontiguousarray(y.T * s.n**0.5 + 1).squeeze()
            return X, y, estimators.strict_fit(name, parameters, X, y)

        row = estimators.estimator_row(name, s.n, s.p, s.count, s.dtype, **parameters)
        return replace(row, make=make, count=s.count)

    return build


def _matrices(build):
    def build_drawn(s, _):
        row = build(*s[:3], s.dtype)
        return replace(row, make=lambda: in_order(row.make(), s.order))

    return build_drawn


def _any_matrix(s):
    return own(s)._replace(hard=False)


def _full_matrix(s):
    return _any_matrix(s)._replace(n=max(s.n, 8), p=max(s.p, 8))


def _window(s):
    side = min(max(s.p, 40), 160)
    return plain(s._replace(count=1, n=side, p=side, dtype=np.float64))


def _clip(s):
    """n frames of about p pixels, or more."""
    return plain(s._replace(count=1, n=max(s.n, 10), p=max(round(s.p**0.5), 10) ** 2))


def _background(s, seed):
    side = round(s.p**0.5)
    return lowrank.background_row("", lambda: passing_square(s.n, side, side, seed).astype(s.dtype))


def _stopping_regressor(_, data):
    X, y = data
    noise = least_squares.noise_level(X)
    model = EarlyStoppingRegressor("discrepancy", noise=noise, fit_intercept=False)
    return np.atleast_2d(model.fit(X, y.T).coef_)


def _every_step(s, _):
    steps = np.arange(1, s.n + 1)
    return core.filter_row("", s.count, s.p, steps, 1, condition=True, dtype=s.dtype)


def _stopping_cost(s):
    return svd(s) + 100 * s.count * (5 + min(s.n, s.p))


def _pgd_cost(s):
    """With the trials of chunk sizes, and the check."""
    return 4 * descents(s, 200) + 3e6 * min(s.designs, 12) + 50 * min(s.count, 12) * s.n * s.p


def _loop_cost(solves):
    return lambda s: lasso_cost(own(s), solves) + min(s.count, 20) * s.designs**0.5 * solves * 1e5


_ridge, _ols = _least_squares(least_squares.ridge_row), _least_squares(least_squares.ols_row)
_early_stop = _least_squares(least_squares.early_stop_row)
_svt = _matrices(lowrank.svt_row)
_whole = partial(Family, single_calls=False)

FAMILIES = {
    "gd_filter": Family(partial(_filter, condition=False), elements(30), plain),
    "gd_condition": Family(partial(_filter, condition=True), elements(30), plain),
    "ridge_filter": Family(formulas.ridge_filter_row, elements(5), vectors),
    "soft_threshold": Family(formulas.soft_threshold_row, elements(5), vectors),
    "norm": Family(formulas.norm_row, elements(5), vectors),
    "gd_risk": Family(partial(formulas.risk_row, descent=True), elements(30), plain),
    "ridge_risk": Family(partial(formulas.risk_row, descent=False), elements(30), plain),
    "lipschitz": Family(formulas.lipschitz_row, svd, own),
    "pgd": Family(_pgd, _pgd_cost),
    "l1_max": Family(formulas.l1_max_row, products),
    "lasso": Family(_lasso, lasso_cost),
    "lasso_path": Family(partial(_path, cv=False), _loop_cost(10)),
    "lasso_cv": Family(partial(_path, cv=True), _loop_cost(100), some_rows),
    "stability_selection": Family(_stability, _loop_cost(50), some_rows),
    "ridge": Family(_ridge, svd),
    "ols": Family(_ols, svd),
    "cond": Family(_least_squares(least_squares.cond_row), svd, own),
    "gradient_descent": Family(
        _least_squares(least_squares.descent_row), lambda s: svd(s) + descents(s, 4)
    ),
    "ridge_cv": Family(
        _least_squares(least_squares.ridge_cv_row), lambda s: svd(s) + products(s, 20)
    ),
    "early_stop": Family(_early_stop, _stopping_cost),
    "svt": Family(_svt, lambda s: 2 * svd(s), _any_matrix),
    "robust_pca": Family(
        _matrices(lowrank.robust_pca_batch_row), lambda s: 50 * svd(s), _full_matrix
    ),
    "complete": Family(_matrices(lowrank.soft_impute_row), lambda s: 50 * svd(s), _full_matrix),
    "tilt": _whole(lambda s, _: lowrank.tilt_row(s.p), lambda s: 0, _window),
    "separate_background": _whole(_background, lambda s: 50 * svd(s), _clip),
    "kernels.soft_threshold": _whole(
        interfaces.in_loop(formulas.soft_threshold_row, interfaces.threshold_loop),
        elements(5),
        vectors,
    ),
    "kernels.gd_step, condition": _whole(
        interfaces.through(_every_step, lambda s, data: interfaces.condition_loop(data, s.n)),
        elements(30),
        plain,
    ),
    "kernels.prox_gradient": _whole(
        interfaces.own_loss_row, lambda s: svd(s) + 200 * s.count * (200 + s.p * s.p), stack
    ),
    "kernels.l1_max": _whole(
        interfaces.in_loop(formulas.l1_max_row, interfaces.l1_max_loop), products, stack
    ),
    "kernels.svt": _whole(
        interfaces.through(_svt, lambda s, A: interfaces.svt_loop(A, lowrank.middling(s.n, s.p))),
        lambda s: 2 * svd(s),
        lambda s: _any_matrix(stack(s)),
    ),
    "kernels.lasso": _whole(interfaces.in_loop(_lasso, interfaces.lasso_loop), lasso_cost, stack),
    "kernels.pgd": _whole(interfaces.in_loop(_pgd, interfaces.pgd_loop), _pgd_cost, stack),
    "kernels.ridge": _whole(interfaces.in_loop(_ridge, interfaces.ridge_loop), svd, stack),
    "kernels.ols": _whole(interfaces.in_loop(_ols, interfaces.ols_loop), svd, stack),
    **{
        name: _whole(
            _estimator(name, alpha=0.05), lambda s: lasso_cost(s) + 1e5 * s.count, one_design
        )
        for name in ("Lasso", "ElasticNet")
    },
    "LassoCV": _whole(_estimator("LassoCV"), partial(lasso_cost, solves=100), one_target),
    "Ridge": _whole(_estimator("Ridge"), svd, one_design),
    "RidgeCV": _whole(
        _estimator("RidgeCV", alphas=estimators.ALPHAS),
        lambda s: svd(s) + products(s, 40),
        one_design,
    ),
    "EarlyStoppingRegressor": _whole(
        interfaces.through(_early_stop, _stopping_regressor), _stopping_cost, one_design
    ),
    "lasso in Dask": _whole(interfaces.under_dask(_lasso), lasso_cost, stack),
    "ridge in Dask": _whole(interfaces.under_dask(_ridge), products, stack),
}
