import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastreg.estimators import OrthogonalMatchingPursuit


@pytest.mark.parametrize(
    "parameters", [{}, {"n_nonzero_coefs": 6}, {"tol": 60.0}, {"tol": 1e9}], ids=str
)
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("targets", [(), (1,), (3,)], ids=str)
@pytest.mark.parametrize("p", [25, 70])
def test_it_matches_its_namesake_on_raw_columns(parameters, fit_intercept, targets, p, rng):
    X = rng.normal(1, 1, (40, p)) * rng.uniform(0.5, 3, p)
    y = X[:, :5] @ rng.standard_normal((5, *targets)) + rng.normal(1, 1, (40, *targets))
    ours, theirs = (
        kind(**parameters, fit_intercept=fit_intercept).fit(X, y)
        for kind in (OrthogonalMatchingPursuit, linear_model.OrthogonalMatchingPursuit)
    )
    assert vars(ours).keys() == vars(theirs).keys()
    assert (ours.n_iter_, ours.n_nonzero_coefs_) == (theirs.n_iter_, theirs.n_nonzero_coefs_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9, strict=True)


def test_a_tol_that_no_fit_meets_gives_a_warning(rng):
    with pytest.warns(ConvergenceWarning, match="tol"):
        OrthogonalMatchingPursuit(tol=1e-3).fit(rng.standard_normal((30, 3)), np.arange(30))


def test_more_coefficients_than_features_are_refused():
    with pytest.raises(ValueError, match="n_nonzero_coefs must be at most the 3 features"):
        OrthogonalMatchingPursuit(n_nonzero_coefs=4).fit(np.eye(3), np.ones(3))
