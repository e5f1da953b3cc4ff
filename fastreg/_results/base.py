"""The classes that every family's results extend."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.containers import Array, is_lazy, mask_as_nan, real_array
from .._inputs.labels import check_columns
from ..kernels.status import Status
from .warning import warn_of_failures

_CONVERGED: Any = np.int8(Status.CONVERGED)


@dataclass(frozen=True, eq=False)
class Result:
    """Every field starts with the batch axes. `status` holds `Status` values."""

    status: Array
    converged: Array

    #: What to try for each status. Braces name fields, read at the first such instance.
    advice: ClassVar[Mapping[Status, str]] = {
        Status.MAX_ITER: "raise max_iter or loosen tol",
        Status.PRECISION_LIMIT: "rounding prevents a proof at this tol; loosen it, use float64, "
        "or centre the data if it is far from 0",
        Status.NOT_FINITE: "the input holds NaN or infinity",
    }
    #: Boolean fields that call for the warning even where the solver converged, and what it says.
    cautions: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        """At a fraction of the constructor's cost. `converged` may be left out."""
        result = object.__new__(cls)
        vars(result).update(fields)
        if "converged" not in fields:
            vars(result)["converged"] = fields["status"] == _CONVERGED
        return result

    def compute(self, **options: Any) -> Self:
        """Solve a result made from Dask arrays, once for all fields; options go to Dask."""
        if not is_lazy(self.status):
            return self
        import dask

        (values,) = dask.compute({f.name: getattr(self, f.name) for f in fields(self)}, **options)
        result = self.of(vars(self) | {name: value[()] for name, value in values.items()})
        warn_of_failures(result)
        return result


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """Linear models: `coef` is (..., p) and `intercept` is (...)."""

    coef: Array
    intercept: Array

    advice = {
        **Result.advice,
        Status.NOT_FINITE: "X, y or a start holds NaN or infinity, or no weight is positive; "
        "to leave out missing rows, pass weights=np.isfinite(y), "
        "or for gaps in X too, weights=np.isfinite(y) & np.isfinite(X).all(axis=-1)",
    }
    #: Axes between the batch axes and p: 1 for a path.
    _path_axes: ClassVar[int] = 0
    #: The names of the columns, if X was a table.
    _columns: ClassVar[tuple[Any, ...]] = ()

    def predict(self, X: ArrayLike) -> Array:
        """Predictions (..., m), or (..., A, m) for a path, for X of shape (..., m, p)."""
        check_columns(X, self._columns)
        X = real_array("X", mask_as_nan(X))
        if X.ndim < 2 or X.shape[-1] != self.coef.shape[-1]:
            p = self.coef.shape[-1]
            raise ValueError(f"X must have shape (..., m, {p}), but has shape {X.shape}")
        if self._path_axes or X.ndim == 2:
            linear = self.coef @ X.swapaxes(-1, -2)
        else:
            linear = (X @ self.coef[..., None])[..., 0]
        return linear + self.intercept[..., None]


@dataclass(frozen=True, eq=False)
class Values(Result):
    """The result of a function that returns a bare array."""

    values: Array


@dataclass(frozen=True, eq=False)
class Iterates(Values):
    """Values that depend on a step size."""

    stable_step: Array

    advice = {
        **Result.advice,
        Status.DIVERGED: "the values grow without bound; "
        "the largest stable step_size is {stable_step:.6g}",
    }
