"""Logistic regression for two classes. scikit-learn's C is 1 / (l1 + l2)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .. import GlmFit, LassoFit, glm, lasso, lasso_path
from .._inputs.checks import Range
from .._inputs.containers import Array
from ..losses import Logistic
from ._base import (
    Estimator,
    checked_weights,
    convergence_warnings,
    is_clean,
    l1_ratios,
)
from ._quasi_newton import Solution, quasi_newton
from ._splits import SplitWeights, in_groups, weighted_splits

_C = Range("above 0", np.finfo(float).tiny, np.inf)


class _Data(NamedTuple):
    X: Array
    y: Array  # 1 for the second class, in X's dtype
    sample_weights: Array | None
    class_weights: Array  # of each row's class
    weights: Array | None  # the product of the two


class _TwoClasses(Estimator):
    def _data(self, X: Any, y: Any, sample_weight: Any) -> _Data:
        """Check them, and set `classes_`."""
        self._check(X, y)
        clean = is_clean(X, y) and y.ndim == 1
        X, y = self._validated(X, y, clean)
        if y.dtype.kind not in "iub":
            check_classification_targets(y)
        self.classes_ = classes = np.unique(y)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(classes)} classes: for "
                "one-vs-rest, wrap the model in sklearn.multiclass.OneVsRestClassifier"
            )
        second, given = y == classes[-1], checked_weights(sample_weight, X.shape[0])
        weights, by_class = given, np.ones(X.shape[0])
        if self.class_weight is not None:
            shares = compute_class_weight(
                self.class_weight, classes=classes, y=y, sample_weight=given
            )
            by_class = np.where(second, shares[-1], shares[0])
            weights = by_class if given is None else by_class * given
        if not _has_both(second, weights):
            raise ValueError("y must have two classes with weight, but has only one class")
        return _Data(X, second.astype(X.dtype), given, by_class, weights)

    def _penalises_intercept(self) -> bool:
        """As liblinear does, for which it is the coefficient of one more column."""
        return self.fit_intercept and self.solver == "liblinear"

    def _solve(
        self, data: _Data, weights: Array | None, C: Any, ratio: Any, **options: Any
    ) -> tuple[Array, Array]:
        """Coefficients with any intercept last, and iterations. An axis of C makes a path."""
        X, l1, l2 = data.X, ratio / C, (1 - ratio) / C
        if self._penalises_intercept():
            ones = np.full((X.shape[0], 1), self.intercept_scaling, X.dtype)
            X = sparse.hstack([X, ones], "csc") if sparse.issparse(X) else np.hstack([X, ones])
        intercept = self.fit_intercept and not self._penalises_intercept()
        options |= {"loss": "logistic", "intercept": intercept}
        fit: GlmFit | LassoFit | Solution
        if np.ndim(C):
            fit = _path(X, data.y, l1, l2, weights=weights, **options)
        elif l1:
            fit = lasso(X, data.y, l1, l2=l2, weights=weights, **options)
        else:
            quick = quasi_newton(X, data.y, Logistic(), l2, intercept, weights, self.tol)
            fit = quick or glm(X, data.y, l2=l2, weights=weights, **options)
        coef = np.concatenate([fit.coef, fit.intercept[..., None]], -1) if intercept else fit.coef
        if self._penalises_intercept():
            coef[..., -1] *= self.intercept_scaling
        return coef, np.maximum(fit.n_iter, 1).astype(np.int32)

    def _keep(self, coef: Array) -> None:
        self.coef_ = coef[None, : self.n_features_in_]
        self.intercept_ = coef[-1:] if self.fit_intercept else np.zeros(1, coef.dtype)

    def _ratio(self, given: Any) -> Any:
        """The L1 term's share, unless the older `penalty` names it."""
        named = {"l1": 1.0, "l2": 0.0, None: 0.0}
        return named.get(getattr(self, "penalty", ""), 0.0 if given is None else given)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _path(X: Array, y: Array, l1s: Array, l2s: Array, **options: Any) -> LassoFit:
    if l1s.any() or X.shape[0] >= X.shape[1] or sparse.issparse(X):
        return lasso_path(X, y, l1s, l2s=l2s, **options)
    # Under an L2 penalty alone, w lies in the span of X's rows, which is smaller.
    basis, coordinates = np.linalg.qr(X.T)
    path = lasso_path(coordinates.T, y, l1s, l2s=l2s, **options)
    return replace(path, coef=path.coef @ basis.T)


def _has_both(y: Array, weights: Array | None) -> bool:
    present = y if weights is None else y[weights > 0]
    return bool(present.any() and not present.all())


class LogisticRegression(_TwoClasses, linear_model.LogisticRegression):
    """Minimise C·Σ log loss + l1_ratio·‖w‖₁ + ½·(1 − l1_ratio)·‖w‖², by `glm` or `lasso`.

    The parameters and attributes are those of `sklearn.linear_model.LogisticRegression`, for two
    classes. Any `solver` takes any `l1_ratio`.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X, (n, p), to labels y, (n,)."""
        data = self._data(X, y, sample_weight)
        C = np.inf if getattr(self, "penalty", "") is None else self.C
        coef, n_iter = self._solve(data, data.weights, C, self._ratio(self.l1_ratio))
        self._keep(coef)
        self.n_iter_ = n_iter[None]
        return self


class LogisticRegressionCV(_TwoClasses, linear_model.LogisticRegressionCV):
    """`LogisticRegression` at the C and the l1_ratio with the best score over the splits of `cv`.

    The parameters and attributes are those of `sklearn.linear_model.LogisticRegressionCV`, for two
    classes.
    """

    # Their types depend on `use_legacy_attributes`.
    coefs_paths_: Any
    scores_: Any
    n_iter_: Any
    C_: Any
    l1_ratio_: Any

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit X, (n, p), to labels y, (n,). `params` are routed to splitter and scorer."""
        data, routed = self._data(X, y, sample_weight), self._routed(sample_weight, params)
        self.Cs_ = np.logspace(-4, 4, self.Cs) if np.ndim(self.Cs) == 0 else np.asarray(self.Cs)
        _C.check("Cs", self.Cs_)
        listed = self.l1_ratios is not None and not isinstance(self.l1_ratios, str)
        self.l1_ratios_ = l1_ratios("l1_ratios", self._ratio(self.l1_ratios if listed else None))
        splitter = check_cv(self.cv, data.y, classifier=True)
        rows = splitter.split(data.X, self.classes_[data.y.astype(int)], **routed.splitter.split)
        self._fit_splits(
            data, weighted_splits(rows, data.X.shape[0], data.sample_weights), routed.scorer.score
        )

        # Of equal scores the first is taken, and C varies more slowly than the ratio.
        scores, shape = self.scores_.mT.reshape(len(self.scores_), -1), self.scores_.shape[:0:-1]
        if self.refit:
            c, r = np.unravel_index(scores.sum(axis=0).argmax(), shape)
            self._keep(self._solve(data, data.weights, self.Cs_[c], self.l1_ratios_[r])[0])
        else:
            c, r = np.unravel_index(scores.argmax(axis=1), shape)
            self._keep(self.coefs_paths_[np.arange(len(scores)), r, c, 0].mean(axis=0))
        self.C_, self.l1_ratio_ = float(self.Cs_[c].mean()), float(self.l1_ratios_[r].mean())
        if getattr(self, "use_legacy_attributes", False):
            self._to_legacy_attributes(listed)
        return self

    def _fit_splits(
        self, data: _Data, splits: Iterable[SplitWeights], metadata: dict[str, Any]
    ) -> None:
        """Set the attributes whose first axes are (splits, ratios, Cs)."""
        found, threads = [], self.n_jobs and effective_n_jobs(self.n_jobs)
        usable = (split for split in splits if _has_both(data.y, split.kept * data.class_weights))
        for group in in_groups(usable, len(self.Cs_) * sum(data.X.shape)):
            kept = np.array([split.kept for split in group]) * data.class_weights
            paths = [self._solve(data, kept, self.Cs_, r, threads=threads) for r in self.l1_ratios_]
            coefs, n_iters = (np.stack(part, axis=1) for part in zip(*paths, strict=True))
            for (_, held), coef, n_iter in zip(group, coefs, n_iters, strict=True):
                found.append((coef[:, :, None], self._scores(data, held, coef, metadata), n_iter))
        if not found:
            raise ValueError("cv must give a split whose training rows have both classes")
        self.coefs_paths_, self.scores_, self.n_iter_ = map(np.array, zip(*found, strict=True))

    def _scores(self, data: _Data, held: Array, coef: Array, metadata: dict[str, Any]) -> Array:
        """Of each model in `coef`, on the rows that are `held` out."""
        test, scoring = held > 0, "accuracy" if self.scoring in ("warn", None) else self.scoring
        X, y, p = data.X[test], data.y[test], self.n_features_in_
        plain = metadata.keys() == ({"sample_weight"} if data.sample_weights is not None else set())
        if scoring in ("accuracy", "neg_log_loss") and plain:
            eta = np.array([path[:, :p] @ X.T for path in coef])
            eta += coef[..., p:].sum(axis=-1, keepdims=True)
            by_row = (
                (eta > 0) == y if scoring == "accuracy" else -np.logaddexp(0, eta * (1 - 2 * y))
            )
            return by_row @ held[test] / held.sum()

        # A named scorer takes 1 for the positive class, whatever it is called.
        model, scorer = LogisticRegression(fit_intercept=self.fit_intercept), get_scorer(scoring)
        model.classes_ = np.arange(2) if isinstance(scoring, str) else self.classes_
        model.n_features_in_, labels = p, model.classes_[y.astype(int)]
        held_out = {
            k: np.asarray(v)[test] if np.shape(v)[:1] == test.shape else v
            for k, v in metadata.items()
        }

        def score(w: Array) -> float:
            model._keep(w)
            return scorer(model, X, labels, **held_out)

        return np.array([[score(w) for w in path] for path in coef], float)

    def _to_legacy_attributes(self, listed: bool) -> None:
        """The layout that scikit-learn gives by default until its version 1.10."""

        def laid_out(array: Array) -> Array:
            return array.swapaxes(1, 2) if listed else array[:, 0]

        self.coefs_paths_ = {self.classes_[1]: laid_out(self.coefs_paths_[:, :, :, 0])}
        self.scores_ = {self.classes_[1]: laid_out(self.scores_)}
        self.n_iter_ = laid_out(self.n_iter_)[None]
        self.C_, self.l1_ratio_ = np.array([self.C_]), np.array([self.l1_ratio_])
