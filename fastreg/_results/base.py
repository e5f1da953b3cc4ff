"""The classes that every family's results extend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import InitVar, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.checks import flag
from .._inputs.containers import Array, is_lazy, is_sparse, mask_as_nan, real_array
from .._inputs.labels import Place, check_columns, check_labels
from .._inputs.sparse import SparseX
from ..kernels.losses import NAMED, Loss
from ..kernels.status import Status
from .axes import batch_shape, indexed
from .collection import DaskCollection
from .printing import summary
from .tables import dataset, frame
from .warning import warn_of_failures

_CONVERGED: Any = np.int8(Status.CONVERGED)
_SQUARED = NAMED["squared"]
_ERRORS = "stderr", "statistic", "p_value", "intercept_stderr", "dof", "r2", "effect"


@dataclass(frozen=True, eq=False)
class Result(DaskCollection):
    """Every field starts with the batch axes. `status` holds `Status` values."""

    status: Array
    converged: Array

    #: What to try for each status. Braces name fields, read at the first such instance, or
    #: `cause`: what is wrong with a regression's data.
    advice: ClassVar[Mapping[Status, str]] = {
        Status.MAX_ITER: "raise max_iter or loosen tol",
        Status.PRECISION_LIMIT: "rounding prevents a proof at this tol; loosen it, use float64, "
        "or centre the data if it is far from 0",
        Status.NOT_FINITE: "the input holds NaN or infinity",
    }
    #: Boolean fields that call for the warning even where the solver converged, and what it says.
    cautions: ClassVar[Mapping[str, str]] = {}
    #: What else makes a regression NOT_FINITE, if its data is finite.
    limits: ClassVar[str] = "may be too large or too small for its dtype; rescale it"
    #: Arrays that are computed when read, each with the field whose axes it has.
    derived: ClassVar[Mapping[str, str]] = {}

    # The driver sets these on a result for which the class's values do not hold.
    #: The names of each field's core axes. A class has those of the first job that returns it.
    _cores: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    #: The arguments' axes, as `Dimension`s in plain tuples: pickles hold no private class.
    _labels: ClassVar[Mapping[Place, tuple[Any, ...]]] = {}
    #: The names of X's columns.
    _columns: ClassVar[tuple[Any, ...]] = ()
    #: The `cause`, where the data cannot be examined.
    _cause: ClassVar[str] = (
        "X, y or a start holds NaN or infinity; to leave out missing rows, pass "
        "weights=np.isfinite(y) & np.isfinite(X).all(axis=-1)"
    )

    def __init_subclass__(cls) -> None:
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # or `dataclass` writes its own

    def __repr__(self) -> str:
        return summary(self)

    def __getitem__(self, index: Any) -> Self:
        """The result for some instances: any NumPy index, along the batch axes alone."""
        part = self._with(indexed(self, index))
        for name in self.derived:
            vars(part).pop(name, None)
        return part

    def __iter__(self) -> Iterator[Self]:
        if not (batch := batch_shape(self)):
            raise TypeError("a result for one instance has no batch axis to iterate over")
        return (self[i] for i in range(batch[0]))

    def _array_names(self) -> list[str]:
        """Of the arrays that indexing, printing and tables read."""
        return [own.name for own in fields(self)]

    def to_pandas(self) -> Any:
        """A `DataFrame` with a row for each instance, and each point of a path or row of a matrix.

        Its columns have two levels, so `frame["coef"]` is a table with X's column names, and
        `frame["intercept"]` is a `Series`. A lazy result is computed.
        """
        return frame(self.compute())

    def to_xarray(self) -> Any:
        """A `Dataset` of the fields, with the arguments' dimensions and labels. It stays lazy."""
        return dataset(self)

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

        (values,) = dask.compute(self._lazy_fields(), **options)
        result = self._with({name: value[()] for name, value in values.items()})
        warn_of_failures(result)
        return result


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """Linear models: `coef` is (..., p) and `intercept` is (...)."""

    coef: Array
    intercept: Array
    #: What was minimised. It is no field, since it has no batch axes.
    loss: InitVar[Loss] = field(default=_SQUARED, kw_only=True)

    advice = {
        **Result.advice,
        Status.MAX_ITER: "the sparse X is too ill-conditioned for the steps to settle; raise l2, "
        "with standardize=True if the columns differ in units",
        Status.NOT_FINITE: "{cause}",
    }
    #: Axes between the batch axes and p: 1 for a path.
    _path_axes: ClassVar[int] = 0

    def __post_init__(self, loss: Loss) -> None:
        if loss is not _SQUARED:
            vars(self)["loss"] = loss

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            hint = "; ols and glm give it with errors='classical' or 'robust'" * (name in _ERRORS)
            raise AttributeError(
                f"{type(self).__name__} has no attribute {name!r}{hint}", name=name, obj=self
            )

    def predict(
        self, X: ArrayLike, *, offset: ArrayLike | None = None, link: bool = False
    ) -> Array:
        """The mean of y, (..., m), or (..., A, m) for a path, for X of shape (..., m, p).

        That is a probability for the logistic loss, and a rate for Poisson's. With `link`, it is
        the linear predictor η = offset + intercept + Xw instead. `offset` is (..., m).
        """
        check_columns(X, self._columns)
        if offset is not None:
            check_labels({"X": X, "offset": offset}, {"X": "mp", "offset": "m"})
        rows: Any = X if is_sparse(X) else real_array("X", mask_as_nan(X))
        if rows.ndim < 2 or rows.shape[-1] != self.coef.shape[-1]:
            p = self.coef.shape[-1]
            raise ValueError(f"X must have shape (..., m, {p}), but has shape {rows.shape}")
        if is_sparse(X):
            eta = SparseX(X).times(self.coef)
        elif self._path_axes or rows.ndim == 2:
            eta = self.coef @ rows.swapaxes(-1, -2)
        else:
            eta = (rows @ self.coef[..., None])[..., 0]
        eta = eta + self.intercept[..., None]
        if offset is not None:
            offset, m = real_array("offset", mask_as_nan(offset)).astype(eta.dtype), eta.shape[-1]
            if offset.shape[-1:] not in ((), (m,)):
                raise ValueError(f"offset must have shape (..., {m}), but has shape {offset.shape}")
            eta = eta + (offset[..., None, :] if self._path_axes and offset.ndim else offset)
        return eta if flag("link", link) else vars(self).get("loss", _SQUARED).mean(eta)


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
