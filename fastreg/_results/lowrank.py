"""What the low-rank functions return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.containers import Array
from ..kernels.status import Status
from .base import Result
from .factors import cells_of, factors_of


@dataclass(frozen=True, eq=False)
class RobustPCA(Result):
    """`low_rank` and `sparse` are (..., m, n); `rank`, `gap`, `n_iter` and `noise` are (...)."""

    low_rank: Array
    sparse: Array
    rank: Array
    gap: Array
    n_iter: Array
    #: The standard deviation that was allowed for, given or estimated.
    noise: Array | None = None

    advice = {
        **Result.advice,
        Status.NOT_FINITE: "a row or column is wholly missing, or the observed cells form blocks "
        "that share no row or column: the cells that nothing links are NaN, and the rest is solved "
        "and fit to use. If every cell is NaN, the input holds infinity",
    }


@dataclass(frozen=True, eq=False)
class Completion(Result):
    """`matrix` is (..., m, n); `penalty`, `rank`, `gap` and `n_iter` are (...).

    For a sparse table the result holds `left` and `right`, and forms `matrix` when it is read. For
    a dense one it is the other way round.
    """

    matrix: Array
    penalty: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = {
        **RobustPCA.advice,
        Status.MAX_ITER: "raise max_iter or loosen tol; if n_iter is below max_iter, the rank "
        "outgrew a table with so few cells, so raise the penalty",
    }
    #: If it holds factors: a number for each row and then each column, equal where cells link them.
    _groups: ClassVar[Array | None] = None

    @cached_property
    def left(self) -> Array:
        """(..., m, k), with left @ right.T equal to `matrix` wherever that is not NaN."""
        return self._factors[0]

    @cached_property
    def right(self) -> Array:
        """(..., n, k): see `left`."""
        return self._factors[1]

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        return factors_of(np.asarray(self.matrix))

    def predict(self, rows: ArrayLike, columns: ArrayLike) -> Array:
        """matrix[..., rows, columns], for positions that broadcast together, without forming it."""
        if self._groups is None:
            *batch, m, n = self.matrix.shape
        else:
            (*batch, m, _), n = self.left.shape, self.right.shape[-2]
        i, j = np.broadcast_arrays(_positions("rows", rows, m), _positions("columns", columns, n))
        shape, i, j = i.shape, i.ravel(), j.ravel()
        if self._groups is None:
            cells = self.matrix.reshape(*batch, m * n)[..., i * n + j]
        else:
            cells = cells_of(self.left, self.right, i, j)
            cells[..., self._groups[i] != self._groups[m + j]] = np.nan
        return cells.reshape((*batch, *shape))[()]

    def to_pandas(self) -> Any:
        """As for any result. Factors fit no one table, so they are left to `to_xarray`."""
        factors = () if self._groups is None else ("left", "right")
        return Result.to_pandas(self._with(dict.fromkeys(factors)))

    def _in_factors(self, left: Array, right: Array, groups: Array) -> Self:
        cores = {**self._cores, "left": ("m", "factor"), "right": ("n", "factor")}
        result = self._with({"left": left, "right": right, "_groups": groups, "_cores": cores})
        vars(result).pop("matrix", None)
        return result

    def _array_names(self) -> list[str]:
        names = super()._array_names()
        if self._groups is None:
            return names
        return ["left", "right", *(name for name in names if name != "matrix")]

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave out what was formed on being read."""
        formed = ("left", "right", "_factors") if self._groups is None else ("matrix",)
        return {name: value for name, value in vars(self).items() if name not in formed}

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> Array:
            if name != "matrix" or self._groups is None:
                return object.__getattribute__(self, name)
            vars(self)[name] = matrix = self.left @ self.right.mT
            if self._groups.any():
                rows, columns = np.split(self._groups, [matrix.shape[-2]])
                np.copyto(matrix, np.nan, where=rows[:, None] != columns)
            return matrix


def _positions(name: str, given: ArrayLike, size: int) -> Array:
    """Checked, and from 0; negative ones count from the end."""
    positions = np.asarray(given)
    if positions.size and positions.dtype.kind not in "iu":
        raise TypeError(
            f"{name} must hold integer positions, but holds {positions.dtype}; for labels, pass "
            "their places in the table's index, and for a mask, np.flatnonzero(mask)"
        )
    for extreme in (positions.min(), positions.max()) if positions.size else ():
        if not -size <= int(extreme) < size:
            raise IndexError(f"{name} holds {extreme}, but the table has {size} {name}")
    return positions.astype(np.intp) % size


@dataclass(frozen=True, eq=False)
class Separation(Result):
    """`background` + `foreground` = frames, and `mask` is (..., t, h, w); the rest are (...)."""

    background: Array
    foreground: Array
    mask: Array
    sparse_weight: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = {
        **Result.advice,
        Status.NOT_FINITE: "the frames hold infinity, or a frame or pixel is wholly missing; "
        "its background is NaN, and the rest is solved",
    }


@dataclass(frozen=True, eq=False)
class Rectification(Result):
    """`rectified` = `low_rank` + `sparse` has the window's size, and `transform` is (..., 3, 3).

    `rank`, `gap` and `n_iter` are those of the robust PCA of the rectified patch.
    """

    rectified: Array
    low_rank: Array
    sparse: Array
    transform: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = {
        Status.MAX_ITER: "raise max_iter",
        Status.NOT_FINITE: "the image holds infinity near the window, or whole lines of NaN",
    }
