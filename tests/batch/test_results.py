"""What a fit predicts, however it has been copied, and what its warning advises."""

import pickle
from dataclasses import replace
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr

RNG = np.random.default_rng(0)
X, Y = pd.DataFrame(RNG.normal(size=(12, 3)), columns=list("abc")), RNG.normal(size=(4, 12))


def as_poisson(fit):
    vars(fit)["loss"] = fr.losses.Poisson()
    return fit


@pytest.mark.parametrize("offset", [None, 0.5, Y[0], Y])
def test_predict_takes_an_offset_and_gives_the_mean_or_the_link(offset):
    fit, path = as_poisson(fr.ridge(X, Y, 1.0)), as_poisson(fr.lasso_path(X, Y, n_l1s=4))
    shift = np.broadcast_to(0 if offset is None else offset, Y.shape)
    for result, eta in (fit, shift), (path, shift[:, None]):
        eta = eta + result.coef @ X.to_numpy().T
        assert_allclose(result.predict(X, offset=offset, link=True), eta)
        assert_allclose(result.predict(X, offset=offset), np.exp(eta))


def test_a_wrong_offset_is_named():
    fit = fr.ridge(X, Y, 1.0)
    with pytest.raises(ValueError, match=r"offset must have shape \(\.\.\., 12\)"):
        fit.predict(X, offset=Y[0][:, None])
    with pytest.raises(ValueError, match=r"offset has the labels of X\.index"):
        fit.predict(X, offset=X.a[::-1])


COPIES = {
    "its method": lambda fit: fit.compute(),
    "compute": lambda fit: dask.compute(fit, fit.coef.sum())[0],
    "persist": lambda fit: dask.persist(fit)[0].compute(),
    "optimize": lambda fit: dask.optimize(fit)[0].compute(),
    "delayed": lambda fit: dask.delayed(lambda solved: solved)(fit).compute(),
    "pickle": lambda fit: pickle.loads(pickle.dumps(fit.compute())),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("y", [Y, Y[0]], ids=["batch", "one"])
def test_a_lazy_fit_keeps_its_loss_and_its_columns(copy, y):
    fit = copy(as_poisson(fr.ridge(X, da.from_array(y, 3), 1.0)))
    assert type(fit) is fr.Fit and type(fit.coef) is np.ndarray
    assert_allclose(fit.predict(X), np.exp(fr.ridge(X, y, 1.0).predict(X)))
    with pytest.raises(ValueError, match="another order"):
        fit.predict(X.iloc[:, ::-1])


def test_replace_keeps_the_loss():
    fit = as_poisson(fr.ridge(X, Y, 1.0))
    assert_allclose(replace(fit, coef=0 * fit.coef).predict(X), 1)


def spoilt(array, *index):
    array = np.array(array)
    array[index] = np.nan
    return array


GAP, EMPTY = spoilt(Y, 2, 5), spoilt(Y, 2)
ADVICE = [
    ({"y": GAP}, "y holds NaN or infinity in row 5; .* pass weights=np.isfinite\\(y\\)\\."),
    ({"y": GAP, "weights": np.ones(12)}, "row 5; .* multiply weights by np.isfinite\\(y\\)\\."),
    (
        {"X": spoilt(X, 7, 1), "y": GAP, "weights": np.isfinite(GAP)},
        "X holds .* row 7; .* multiply",
    ),
    ({"y": EMPTY, "weights": np.isfinite(EMPTY)}, "no row has a positive weight"),
    ({"y": np.ma.masked_invalid(EMPTY)}, "no row has a positive weight"),
]


@pytest.mark.parametrize(("data", "advice"), ADVICE)
@pytest.mark.parametrize("solve", [fr.ols, fr.lasso_path, fr.l1_max, fr.ridge_cv])
def test_the_warning_names_what_is_wrong_with_the_data(solve, data, advice):
    with pytest.warns(fr.SolverWarning, match=advice):
        solve(**{"X": X} | data)


def test_the_warning_never_advises_what_was_done():
    with pytest.warns(fr.SolverWarning, match="w0 holds NaN"):
        fr.lasso(X, GAP, 1.0, weights=np.isfinite(GAP), w0=np.nan)
    with pytest.warns(fr.SolverWarning, match="the data is finite, but .* 1e±145"):
        fr.ridge_cv(1e200 * X, Y)
    with pytest.warns(fr.SolverWarning, match="no weight is positive") as caught:
        fr.ols(X, da.from_array(EMPTY), weights=np.isfinite(EMPTY)).compute()
    assert "isfinite" not in str(caught[0].message)


BINARY = Y[0] > 0
MISTAKES = [
    ({"y": np.where(BINARY, "yes", "no")}, "y == the positive label"),
    ({"y": np.ones((12, 2))}, "successes / trials"),
    ({"support": ["a"]}, r"X\.columns\.isin"),
    ({"errors": "robust", "contrasts": [1, 0, 0]}, r"pass \[contrasts\]"),
    ({"errors": "robust", "contrasts": [[0, 1, 0, 0]]}, "the intercept is not one of"),
]


@pytest.mark.parametrize(("mistake", "step"), MISTAKES)
def test_an_error_gives_the_next_step(mistake, step):
    with pytest.raises((TypeError, ValueError), match=step):
        fr.glm(**{"X": X, "y": BINARY, "loss": "logistic", "intercept": True} | mistake)


def test_errors_that_were_not_asked_for_say_how():
    with pytest.raises(AttributeError, match=r"'p_value'; .* errors='classical'"):
        _ = fr.ols(X, Y).p_value


@pytest.mark.parametrize(
    "solve", [partial(fr.glm, l2=1), partial(fr.lasso, l1=0.1), partial(fr.pgd, l1=0.1, steps=5)]
)
def test_a_masked_offset_leaves_its_row_out(solve):
    offset, data = np.ma.log(np.arange(12.0)), {"X": X, "y": np.arange(12), "loss": "poisson"}
    found = solve(**data, offset=offset)
    expected = solve(**data, offset=offset.filled(0), weights=np.arange(12) > 0)
    assert_allclose(getattr(found, "coef", found), getattr(expected, "coef", expected))
