"""One of everything that users may have pickled.

Run with version 0.1.0 on the path, this file wrote `0.1.0.pickle` and `0.1.0.joblib`.
"""

import pickle
import warnings
from pathlib import Path

import joblib
import numpy as np

import fastreg as fr
from fastreg import estimators


def problem():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 3))
    return X, X @ [2.0, 0.0, -1.0] + rng.standard_normal(20)


def samples():
    import pandas as pd

    X, y = problem()
    table, s = pd.DataFrame(X, columns=list("abc")), np.array([1.0, 0.5])
    M = np.outer(X[:6, 0], X[:5, 1])
    stripes = np.sin(np.add.outer(0.1 * np.arange(20), 0.9 * np.arange(20))).astype(np.float32)
    results = [
        fr.ridge(table, y, 1.0, intercept=True),
        fr.ols(table, y),
        fr.ridge_cv(table, y, [0.01, 1.0, 100.0]),
        fr.early_stop(table, y),
        fr.lasso(table, y, [1.0, 5.0]),
        fr.lasso_path(table, y, n_l1s=3),
        fr.lasso_cv(table, y, n_l1s=3),
        fr.stability_selection(table, y, [1.0], n_resamples=4),
        fr.ridge_risk(s, s, 0.1, [0.1, 1.0]),
        fr.gd_risk(s, s, 0.1, [1, 10], step_size=0.5),
        fr.complete(np.where(np.eye(6, 5), np.nan, M), 0.1),
        fr.robust_pca(M),
        fr.separate_background(np.ones((4, 2, 2))),
        fr.tilt(stripes, (4, 4, 12, 12)),
    ]
    models = [
        estimators.EarlyStoppingRegressor(),
        estimators.ElasticNet(0.1),
        estimators.Lasso(0.1),
        estimators.LassoCV(alphas=3),
        estimators.Ridge(),
        estimators.RidgeCV(),
    ]
    for model in models:
        model.fit(table, y)
    return {
        "results": [(result, dict(vars(result))) for result in results],
        "estimators": [(model, dict(vars(model)), model.predict(table)) for model in models],
        "others": [fr.Status.DIVERGED, fr.SolverWarning, fr.Result, fr.lasso],
    }


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        made, stem = samples(), Path(__file__).parent / "0.1.0"
    Path(f"{stem}.pickle").write_bytes(pickle.dumps(made))
    joblib.dump(made, f"{stem}.joblib", compress=3)
