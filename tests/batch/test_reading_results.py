"""Printing, indexing and labelled tables, for every class of result."""

import pickle
from dataclasses import fields
from functools import cache

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

from ..public_calls import CALLS, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(12, 3)), columns=["age", "dose", "mass"])
Y = pd.DataFrame(RNG.normal(size=(4, 12)), pd.Index(list("wxyz"), name="gene"))
CUBE = xr.DataArray(
    RNG.normal(size=(2, 3, 12)), {"lat": [10, 20], "lon": [1, 2, 3]}, ("lat", "lon", "time")
)


@cache
def results(*batch):
    found = (getattr(fr, call.name)(**call.options | call.data(*batch)) for call in CALLS)
    return [result for result in found if isinstance(result, fr.Result)]


def arrays_of(result):
    return {f.name: a for f in fields(result) if (a := getattr(result, f.name)) is not None}


@pytest.mark.parametrize("batch", [(), (0,), (2, 3)], ids=str)
def test_printing_is_short(batch):
    for result in results(*batch):
        title, *lines = repr(result).splitlines()
        assert len(lines) < 15 and max(map(len, lines)) <= 100 and str(result) == repr(result)
        assert title.startswith(type(result).__name__) and (not batch or str(batch) in title)
        assert all(name in "".join(lines) for name in {*[*arrays_of(result)][2:]} - {"effect"})


def test_printing_shows_outcomes_and_names():
    y = Y.copy()
    y.iloc[1, 0] = np.nan
    fit = fr.ridge(X, y, 1.0)
    assert repr(fit).splitlines()[0] == "Fit, batch (4,): 3 CONVERGED, 1 NOT_FINITE"
    assert f"age={fit.coef[0, 0]:.4g}, dose=" in repr(fit[0])
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        assert "not computed" in repr(fr.ridge(X, da.from_array(Y.to_numpy()), 1.0))


INDICES = [0, -1, (1, 2), (..., 0), slice(1), ([1, 0], [2, 2]), (None, 1), np.eye(2, 3, dtype=bool)]


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_an_index_picks_instances(index):
    picked = np.arange(6).reshape(2, 3)[index]
    for result in results(2, 3):
        expected = {
            name: a.reshape(6, *a.shape[2:])[picked] for name, a in arrays_of(result).items()
        }
        assert type(result[index]) is type(result)
        assert_same(arrays_of(result[index]), expected)


def test_an_index_stays_out_of_the_core_axes():
    for result in results(2, 3):
        assert len([*result]) == 2
        with pytest.raises(IndexError, match=r"batch has shape \(2, 3\)"):
            result[0, 0, 0]
        with pytest.raises(TypeError, match="no batch axis"):
            iter(result[0, 0])
    with pytest.raises(TypeError, match=r"result\.coef"):
        result["coef"]


@pytest.mark.parametrize("batch", [(), (0,), (2, 3)], ids=str)
def test_tables_hold_every_field(batch):
    for result in results(*batch):
        data, frame = result.to_xarray(), result.to_pandas()
        for name, array in arrays_of(result).items():
            assert_array_equal(data[name], array, strict=True)
            assert data[name].dims[: len(batch)] == ("batch_0", "batch_1")[: len(batch)]
            assert_array_equal(np.unique(frame[name]), np.unique(array))
        main = [*arrays_of(result)][2]
        assert_array_equal(np.ravel(frame[main]), np.ravel(getattr(result, main)))


@pytest.mark.parametrize("table", [X, pl.DataFrame(X.to_dict("list")), xr.DataArray(X)])
def test_tables_carry_the_labels(table):
    fit = fr.lasso_cv(table, Y, n_l1s=3, intercept=True)
    for copy in fit, pickle.loads(pickle.dumps(fit)):
        frame, data = copy.to_pandas(), copy.to_xarray()
        assert frame["coef"].loc["y", "dose"] == fit.coef[2, 1]
        assert frame["intercept"]["z"] == data.intercept.sel(gene="z") == fit.intercept[3]
        assert data.coef.loc["y", "dose"] == fit.coef[2, 1]
        assert data.scores.dims == ("gene", "path") and frame.index.name == "gene"
    assert b"fastreg." not in pickle.dumps(fit)


def test_every_result_keeps_the_batch_labels():
    for call in CALLS:
        data = {name: xr.DataArray(a).rename(dim_0="site") for name, a in call.data(2).items()}
        data = {name: a.assign_coords(site=["north", "south"]) for name, a in data.items()}
        if isinstance(result := getattr(fr, call.name)(**call.options | data), fr.Result):
            assert [*result.to_xarray().status.site] == ["north", "south"], call.name


def test_errors_are_labelled_by_term_or_by_contrast():
    contrasts = pd.DataFrame([[1, -1, 0], [0, 0, 1]], ["age − dose", "mass"], X.columns)
    for given, labels in (None, X.columns), (contrasts, contrasts.index):
        fit = fr.ols(X, Y, errors="classical", contrasts=given)
        assert len(repr(fit).splitlines()) <= 15 and f"{fit.p_value[0, 1]:.4g}" in repr(fit)
        assert ("effect" in repr(fit[0])) == (given is not None)
        assert_array_equal(fit.p_value[2], fit[2].p_value)
        for name in "effect", "stderr", "p_value":
            assert fit.to_pandas()[name].loc["y", labels[1]] == getattr(fit, name)[2, 1]
            assert fit.to_xarray()[name].loc["y", labels[1]] == getattr(fit, name)[2, 1]


def test_a_path_has_a_row_for_each_penalty():
    path = fr.lasso_path(X, Y, n_l1s=5)
    frame = path.to_pandas()
    assert frame.shape == (20, 9) and frame.index.names == ["gene", "path"]
    assert_array_equal(frame.loc["x"]["coef"], path.coef[1])
    assert_array_equal(frame.loc["x"]["l1s"], path.l1s[1])
    assert fr.stability_selection(X, Y, 1.0, n_resamples=2).to_xarray().frequency.dims[1] == "term"


def test_a_completed_table_keeps_its_rows_and_columns():
    M = X.set_axis(pd.MultiIndex.from_product([list("ab"), range(6)], names=["site", "day"]))
    fit = fr.complete(M.mask(np.eye(12, 3, dtype=bool)), 0.1)
    pd.testing.assert_frame_equal(
        fit.to_pandas()["matrix"],
        pd.DataFrame(fit.matrix, M.index, M.columns),
        check_column_type=False,
    )
    assert fit.to_xarray().matrix.sel(site="b", day=1, column="mass") == fit.matrix[7, 2]


@pytest.mark.parametrize(
    "index",
    [1, (..., [2, 0]), (0, [True, False, True]), (slice(None, None, -1), slice(1, 2))],
    ids=str,
)
def test_labels_follow_an_index(index):
    found = fr.ridge(X, CUBE, 1.0)[index]
    expected = fr.ridge(X, CUBE, 1.0).to_xarray().coef[(*np.index_exp[index], slice(None))]
    xr.testing.assert_identical(found.to_xarray().coef, expected.reset_coords(drop=True))
    with pytest.raises(ValueError, match="another order"):
        found.predict(X.iloc[:, ::-1])


def test_labels_that_an_index_or_broadcasting_outdates_are_dropped():
    fit = fr.ridge(X, CUBE[:, :1], [1.0, 2.0, 3.0])
    assert fit.to_xarray().coef.dims == ("lat", "batch_1", "term")
    assert fit[fit.converged].to_xarray().coef.dims == ("batch_0", "term")
    assert fit[None].to_xarray().coef.dims == ("batch_0", "lat", "batch_2", "term")
    own = xr.DataArray(X, dims=("time", "variable"))
    assert fr.ridge(own, own.T, 1.0).to_xarray().coef.dims == ("variable", "variable_")


def test_a_data_array_of_dask_arrays_stays_lazy():
    lazy = CUBE.where(CUBE < 1).chunk(lat=1)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        fit = fr.lasso(X, lazy, 1.0, weights=lazy.notnull())
        data, part = fit.to_xarray(), fit[1]
    expected = fr.lasso(X, lazy.compute(), 1.0, weights=CUBE < 1)
    xr.testing.assert_allclose(data.compute(), expected.to_xarray())
    assert_allclose(part.to_pandas()["coef"], expected.coef[1])
    assert [*dask.persist(part)[0].to_xarray().lon] == [1, 2, 3]
