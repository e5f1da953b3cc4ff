"""Orthogonal matching pursuit."""

import math
from typing import Any, Self

from sklearn import linear_model

from .._api.subsets import greedy
from ..kernels.subsets.greedy import Rule
from ._base import Regressor, convergence_warnings, sample_size

# scikit-learn's default size, as a share of the columns.
_DEFAULT_SHARE = 0.1


class OrthogonalMatchingPursuit(Regressor, linear_model.OrthogonalMatchingPursuit):
    """Add columns until there are `n_nonzero_coefs`, or the rss is at most `tol`.

    The parameters and attributes are those of `sklearn.linear_model.OrthogonalMatchingPursuit`.
    As there, and unlike in `fastreg.omp`, long columns are preferred: scale X first.
    """

    _takes_sparse = False

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets)."""
        X, targets, weights = self._data(X, y, sample_weight)
        p, noise, size = X.shape[1], None, None
        if self.tol is not None:
            noise = math.sqrt(self.tol / sample_size(X, weights))
        else:
            size = self.n_nonzero_coefs or max(int(_DEFAULT_SHARE * p), 1)
        if size and size > p:
            raise ValueError(f"n_nonzero_coefs must be at most the {p} features, but is {size}")
        fit = greedy(Rule.PRODUCT, X, targets, size or math.inf, noise, self.fit_intercept, weights)
        self._keep(fit, y)
        self.n_nonzero_coefs_, self.n_iter_ = size, fit.n_nonzero.tolist()
        return self
