"""The one warning that a call may give."""

from __future__ import annotations

import sys
import warnings
from contextvars import ContextVar
from itertools import zip_longest
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.containers import is_lazy
from ..kernels.status import Status

if TYPE_CHECKING:
    from .base import Result


class SolverWarning(UserWarning):
    """Some instances of a call did not converge."""

    #: Whether it also speaks of a result's `cautions`.
    gives_cautions = True


#: The class of that warning: the estimators set one that scikit-learn's filters match too.
WARNING = ContextVar[type[SolverWarning]]("WARNING", default=SolverWarning)


def any_failed(status: Any) -> bool:
    """False for a Dask array, of which nothing is known yet."""
    if type(status) is np.int8:
        return bool(status)
    return type(status) is np.ndarray and bool(np.count_nonzero(status))


def warn_of_failures(result: Result, cause: str | None = None) -> None:
    parts = [describe_failures(result, cause=cause)] if any_failed(result.status) else []
    cautions = result.cautions if result.cautions and WARNING.get().gives_cautions else {}
    for name, caution in cautions.items():
        if not is_lazy(flags := getattr(result, name)) and (count := np.count_nonzero(flags)):
            place = f" (first at index {tuple(np.argwhere(flags)[0].tolist())})" * (flags.ndim > 0)
            parts.append(f"In {count} of {flags.size} instances{place}, {caution}.")
    if parts:
        warnings.warn(" ".join(parts), WARNING.get(), stacklevel=_depth_of_caller())


def describe_failures(
    result: Result, origin: tuple[int, ...] = (), cause: str | None = None
) -> str:
    """`origin` is the index in the whole batch at which this result starts, if it is a block.

    `cause` is what was found wrong with the first instance that is NOT_FINITE.
    """
    status, parts = np.asarray(result.status), []
    for kind in Status:
        if kind and (matches := status == kind).any():
            first = np.unravel_index(matches.argmax(), status.shape)
            advice = result.advice[kind]
            names = [
                name for _, name, _, _ in Formatter().parse(advice) if name and name != "cause"
            ]
            values = {name: getattr(result, name)[first] for name in names}
            index = tuple(int(i + start) for i, start in zip_longest(first, origin, fillvalue=0))
            place = f" ({matches.sum()}, first at index {index})" if index else ""
            parts.append(
                f"{kind.name}{place}: {advice.format(**values, cause=cause or result._cause)}."
            )
    failures = np.count_nonzero(status)
    return f"{failures} of {status.size} instances did not converge. {' '.join(parts)}"


def _depth_of_caller() -> int:
    package, frame, depth = Path(__file__).parents[1], sys._getframe(1), 1
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, depth = frame.f_back, depth + 1
    return depth
