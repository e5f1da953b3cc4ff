"""Fits along an axis of penalties or sizes, and the best of them on validation rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run
from .._batch.observations import OBSERVATIONS, observations
from .._inputs.containers import Array
from .._inputs.labels import Axis, Labelled, check_columns
from .._selection.validation import choose_on_validation, validation_cost
from ..kernels.status import Status
from .base import Fit

#: The fields of a path that its best fit keeps: their names there, and their dtypes.
_CARRIED: dict[str, tuple[str, Any]] = {
    "intercept": ("intercept", None),
    "status": ("status", np.int8),
    "l1s": ("l1", float),
    "n_nonzero": ("n_nonzero", np.int64),
    "rss": ("rss", None),
    "gap": ("gap", None),
}


@dataclass(frozen=True, eq=False)
class BestFit(Fit):
    """The fit at `index` of a path, whose weighted mean deviance on validation rows is `score`.

    For the squared loss that is the mean squared error. The other fields are the path's at that
    index, or None if it has none.
    """

    index: Array
    score: Array
    l1: Any = None
    n_nonzero: Any = None
    rss: Any = None
    gap: Any = None

    advice = {
        **dict.fromkeys(Status, "the best fit of the path is one of which its own call warned"),
        Status.NOT_FINITE: Fit.advice[Status.NOT_FINITE],
    }


@cache
def _job(fields: tuple[str, ...]) -> Job[BestFit]:
    dtypes = dict(map(_CARRIED.__getitem__, fields))
    return Job(
        inputs={
            "path": Spec("K p"),
            **OBSERVATIONS,
            **{f"path_{name}": Spec("K", dtype) for name, dtype in dtypes.items()},
        },
        outputs={
            "coef": Spec("p"),
            "index": Spec("", np.int64),
            "score": Spec(),
            **{name: Spec("", dtype) for name, dtype in dtypes.items() if name != "status"},
        },
        result=BestFit,
        solve=choose_on_validation,
        cost=validation_cost,
        design=("X", "weights"),
        takes_sparse=True,
    )


# Declaring a job tells its class the fields' axes, which a fit that is only unpickled needs too.
_job(tuple(_CARRIED))


@dataclass(frozen=True, eq=False)
class Path(Fit):
    """Every field has an axis of penalties or sizes, after the batch axes."""

    _path_axes = 1

    def best(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> BestFit:
        """For each instance, the fit with the least loss on these rows; the first, in a tie.

        X is (..., m, p), and y, `weights` and `offset` are (..., m). Their batch axes broadcast
        with the path's.
        """
        check_columns(X, self._columns)
        if (shape := np.shape(X))[-1:] != (p := self.coef.shape[-1],):
            raise ValueError(f"X must have shape (..., m, {p}), but has shape {shape}")
        fields = tuple(name for name in _CARRIED if hasattr(self, name))
        carried = {_CARRIED[name][0]: getattr(self, name) for name in fields}
        arguments = {"path": self._labelled(), **observations(X, y, weights, offset)}
        arguments |= {f"path_{name}": value for name, value in carried.items()}
        loss = self.loss  # type: ignore[attr-defined]
        fit = run(_job(fields), arguments, threads, progress, loss=loss, carried=tuple(carried))
        return fit._with({"_columns": self._columns}) if self._columns else fit

    def _labelled(self) -> Any:
        """`coef` with the labels of the batch, so that rows in another order are refused."""
        *batch, K, p = self.coef.shape
        axes = []
        for level, size in enumerate(batch):
            name, labels, given = self._labels.get(level - len(batch), (None, None, size))
            if given != size:  # those of an argument that was broadcast
                name = labels = None
            axes.append(Axis(name, labels, size, f".to_pandas().index.unique({level})"))
        if all(axis.name is axis.labels is None for axis in axes):
            return self.coef
        return Labelled(self.coef, [*axes, Axis(None, None, K, ""), Axis(None, None, p, "")])
