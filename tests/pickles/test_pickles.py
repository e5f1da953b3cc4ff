import pickle
import re
from dataclasses import fields
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

import fastreg as fr
from fastreg import estimators

from ..interpreters import output_of, start
from .samples import problem, samples

HERE = Path(__file__).parent
LOADERS = {"pickle": lambda path: pickle.loads(path.read_bytes()), "joblib": joblib.load}

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore::fastreg.SolverWarning"
)


def assert_whole(loaded):
    X, y = problem()
    table = pd.DataFrame(X, columns=list("abc"))
    for result, state in loaded["results"]:
        assert type(result) is getattr(fr, type(result).__name__)
        assert all(np.all(getattr(result, k) == v) for k, v in state.items() if k != "_labels")
        assert all(hasattr(result, field.name) for field in fields(result))
        assert len(repr(result).splitlines()) <= 15 and len(result[None][0].to_pandas())
        if isinstance(result, fr.Fit):
            assert_allclose(result.predict(table), result.coef @ X.T + result.intercept[..., None])
            assert [*result.to_xarray().coef.term] == [*result.to_pandas()["coef"]] == list("abc")
            with pytest.raises(ValueError, match="another order"):
                result.predict(table.iloc[:, ::-1])
    for model, state, predictions in loaded["estimators"]:
        assert type(model) is getattr(estimators, type(model).__name__)
        assert_equal(vars(model), state)
        assert_allclose(model.predict(table), predictions)
        assert np.corrcoef(model.fit(table, y).predict(table), predictions)[0, 1] > 0.999
    assert loaded["others"] == [fr.Status.DIVERGED, fr.SolverWarning, fr.Result, fr.lasso]


@pytest.mark.parametrize("kind", LOADERS)
def test_released_pickles_load_whole(kind):
    loaded = LOADERS[kind](HERE / f"0.1.0.{kind}")
    assert len({type(result) for result, _ in loaded["results"]}) == 14
    assert_whole(loaded)


def load_before_importing():
    import pickle

    # What `pickle` does first for a result of `gd_risk`.
    print(pickle.loads(b"cfastreg._least_squares.risk\n_DescentRisk\n.").__name__)


def test_a_released_pickle_imports_the_package_itself():
    assert output_of(start(load_before_importing)) == ["DescentRisk"]


def test_new_pickles_hold_only_public_names():
    public = [getattr(module, name) for module in (fr, estimators) for name in module.__all__]
    data = pickle.dumps([samples(), [*filter(callable, public)]], protocol=0)
    assert set(re.findall(rb"fastreg[\w.]*", data)) <= {b"fastreg", b"fastreg.estimators"}
    assert_whole(pickle.loads(data)[0])
