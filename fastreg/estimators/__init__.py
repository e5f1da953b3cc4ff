"""scikit-learn estimators for dense data, with that library's parameters, scales and layout."""

from .._optional import needs
from .._pickling import publish

with needs("scikit-learn", "fastreg.estimators"):
    import sklearn  # noqa: F401

from ._early_stopping import EarlyStoppingRegressor
from ._lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from ._least_squares import LinearRegression
from ._logistic import LogisticRegression, LogisticRegressionCV
from ._omp import OrthogonalMatchingPursuit
from ._poisson import PoissonRegressor
from ._ridge import Ridge, RidgeCV

__all__ = [
    "EarlyStoppingRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "OrthogonalMatchingPursuit",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
]

publish(__name__)
