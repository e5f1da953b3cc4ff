"""Values pair by position, and labels that contradict that are refused."""

import inspect
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import fastreg as fr

from ..public_calls import CALLS, SIZES, assert_same

N, P = SIZES["n"], SIZES["p"]
ROWS, COLUMNS = pd.date_range("2020", periods=N, name="time"), pd.Index(list("abcde"), name="term")
#: Arguments that pair with X's rows or columns, and a valid value of each.
PAIRED = {
    "y": pd.Series(np.arange(N) % 2.0, ROWS),
    "weights": pd.Series(1.0 + np.arange(N), ROWS),
    "offset": pd.Series(np.arange(N) / N, ROWS),
    "folds": pd.Series(list("xy") * (N // 2), ROWS),
    "penalty_factor": pd.Series(1.0 + np.arange(P), COLUMNS),
    "w0": pd.Series(np.arange(P) / P, COLUMNS),
    "support": pd.Series(np.arange(P) > 0, COLUMNS),
}
ARGUMENTS = [
    pytest.param(call, name, id=f"{call.name}-{name}")
    for call in CALLS
    for name in PAIRED
    if name in inspect.signature(getattr(fr, call.name)).parameters
]
FORMS = {
    "Series": lambda series: series,
    "DataFrame": lambda series: pd.DataFrame([series, series]).reset_index(drop=True),
    "DataArray": lambda series: xr.DataArray(series).expand_dims(pixel=2),
}


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.standard_normal((N, P)), ROWS, COLUMNS)


@pytest.mark.parametrize(("call", "name"), ARGUMENTS)
@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
def test_labels_in_another_order_are_refused(call, name, X):
    if call.name == "lasso_path":  # a start needs a grid
        call = replace(call, options={"l1s": [2.0, 1.0]})
    for form in FORMS.values():
        for design in X, xr.DataArray(X):
            data, value = {"X": design, "y": PAIRED["y"].to_numpy()}, form(PAIRED[name])
            plain = {"X": X.to_numpy(), name: value.to_numpy()}
            assert_same(call(data | {name: value}), call(data | plain), 1e-9)
            with pytest.raises(ValueError, match=f"^{name} has the labels of X.* another order"):
                call(data | {name: form(PAIRED[name][::-1])})


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_advice_can_be_followed(form, X):
    y = form(PAIRED["y"][::-1])
    with pytest.raises(ValueError) as refusal:
        fr.ols(X, y)
    advice = str(refusal.value).split("pass ")[1].split(" to pair")[0]
    assert_array_equal(fr.ols(X, eval(advice)).coef, fr.ols(X, form(PAIRED["y"])).coef)


def test_any_two_arguments_are_compared(X):
    y, weights = PAIRED["y"], PAIRED["weights"][::-1]
    with pytest.raises(ValueError, match=r"weights has the labels of y\.index"):
        fr.ols(X.to_numpy(), y, weights=weights)
    with pytest.raises(ValueError, match=r"weights has the labels of X\.index"):
        fr.ols(X, np.ma.masked_equal(y, 1), weights=weights)
    with pytest.raises(ValueError, match=r"l2 has the labels of y\.index"):
        fr.ridge(X, X.T, PAIRED["w0"][::-1])
    with pytest.raises(ValueError, match=r"signal has the labels of s\.index"):
        fr.ridge_risk(PAIRED["penalty_factor"], PAIRED["w0"][::-1], 0.1, 1.0)


def test_labels_that_merely_differ_pair_by_position(X):
    expected = fr.ols(X.to_numpy()[:-1], X.a.to_numpy()[1:]).coef
    assert_array_equal(fr.ols(X[:-1], X.a[1:]).coef, expected)  # a lag
    assert_array_equal(fr.ols(X[:-1], X.a[1:].reset_index(drop=True)).coef, expected)
    gaps = X.set_axis([np.nan, *range(N - 1)])
    assert fr.ols(gaps, gaps.a.copy()).converged


def test_square_targets_the_wrong_way_round_are_refused(X, rng):
    table = pd.DataFrame(rng.standard_normal((N, N)), ROWS).add_prefix("target")
    cube = xr.DataArray(rng.standard_normal((N, N, N)), dims=("time", "row", "column"))
    numbered = cube.assign_coords({dim: range(N) for dim in cube.dims})
    bare = xr.DataArray(X.to_numpy(), dims=("time", "term"))
    cases = [(X, table), (X, cube), (bare, cube), (bare.assign_coords(time=range(N)), numbered)]
    cases += [(X.reset_index(drop=True), table.reset_index(drop=True))]
    for design, y in cases:
        with pytest.raises(ValueError, match=r"^y has X.* on another axis .* transpose y"):
            fr.ols(design, y)
        assert_array_equal(fr.ols(design, y.T).coef, fr.ols(X, y.T.to_numpy()).coef)
    assert fr.ols(X.reset_index(drop=True), pd.DataFrame(table.to_numpy())).converged.all()


def test_batch_axes_in_another_place_are_refused(X, rng):
    y = xr.DataArray(rng.standard_normal((3, 3, N)), dims=("row", "column", "time"))
    l2 = xr.DataArray(rng.random((3, 3)), dims=("row", "column"))
    for wrong in l2.T, l2.isel(column=0):
        with pytest.raises(ValueError, match=r"^l2 has y\['row'\] on another axis"):
            fr.ridge(X, y, wrong)
    assert fr.ridge(X, y, l2).converged.all()
    assert fr.ridge(xr.DataArray(X), xr.DataArray(X).T, 1.0).converged.all()


TABLES = {
    "pandas": lambda X: X,
    "polars": lambda X: pl.DataFrame(X.to_dict("list")),
    "xarray": xr.DataArray,
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("container", [np.asarray, da.asarray])
def test_predict_needs_the_fitted_columns(table, container, X):
    fit = fr.ridge(table(X[["a", "b"]]), container(X.e.to_numpy()), 1.0).compute()
    expected = fit.predict(X[["a", "b"]].to_numpy())
    for same in table(X[["a", "b"]]), pd.DataFrame(X[["a", "b"]].to_numpy()):
        np.testing.assert_allclose(fit.predict(same), expected)
    with pytest.raises(ValueError, match=r"\['a', 'b'\], but lacks \['b'\] and adds \['c'\]"):
        fit.predict(table(X[["c", "a"]]))
    with pytest.raises(ValueError, match=r"another order: pass X\[\['a', 'b'\]\]"):
        fit.predict(table(X[["b", "a"]]))
