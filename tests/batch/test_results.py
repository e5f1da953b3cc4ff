"""A fit predicts through its loss, however it has been copied."""

import pickle
from dataclasses import replace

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
