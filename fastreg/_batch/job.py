"""What a batched function declares, and what its solver is handed."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from .._checks import Array, Range
from .._results import Result
from ..kernels.base.chunks import PROGRESS, STOP
from .threads import serial_blas

R = TypeVar("R", bound=Result)
T = TypeVar("T")


@dataclass(frozen=True)
class Spec:
    """One input or output of one instance.

    `axes` names its core axes, as in "n p". An input whose one axis ends in "?" may be a scalar,
    and the outputs then lack that axis.
    """

    axes: str = ""
    #: None follows the data: such inputs set the call's dtype, and such outputs have it.
    dtype: type | None = None
    allowed: Range | None = None
    #: May be None, and then reaches the solver with core axes of length 0; or a scalar, repeated.
    optional: bool = False
    #: Column-major matrices reach the solver as they are.
    any_order: bool = False

    @cached_property
    def core(self) -> tuple[str, ...]:
        return tuple(self.axes.replace("?", "").split())


class Chunk:
    """Consecutive instances of a batch. Inputs, outputs, sizes and options are its attributes.

    Outputs are (count, *core) and uninitialised; `status` is always among them. Inputs are
    read-only, C-ordered and (m, *core), where m divides `count` and each row serves count / m
    consecutive instances: see `base.chunks.row`. An input that has an output's name is
    `given_<name>`.
    """

    count: int
    #: Instances in the whole batch.
    total: int
    dtype: np.dtype[Any]
    #: How many instances of the batch share each design; they may span several chunks.
    per_design: int
    #: For `base.chunks.interrupted` and `report_progress`.
    control: Array
    #: The call's threads, if it is one long chunk.
    spare_threads: int = 0

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def shared(self, prepare: Callable[[], T], key: Hashable = None) -> T:
        """`prepare()`, run once for each key among all chunks with this chunk's design inputs."""
        return self._once(prepare, key) if "_once" in vars(self) else prepare()

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """As the built-in, but on the call's threads if this chunk has them to itself."""
        if not self.spare_threads:
            yield from map(function, items)
            return
        with serial_blas(), ThreadPoolExecutor(self.spare_threads, "fastreg") as pool:
            yield from pool.map(function, items)

    @property
    def shares_design(self) -> bool:
        """Whether this chunk has one design, which other chunks have too."""
        return self.per_design > self.count

    def tick(self, fraction: float) -> None:
        """From a long Python loop: report the share of the chunk that is done, and heed Ctrl-C."""
        self.control[PROGRESS] = fraction
        if self.control[STOP]:
            raise KeyboardInterrupt


@dataclass(frozen=True, eq=False)
class Job(Generic[R]):
    """A batched function. Checking, broadcasting, threads and Dask all follow from this.

    An input named "index" is supplied by the driver: each instance's place in the flat batch.
    """

    inputs: Mapping[str, Spec]
    #: The fields of `result`, but for `status` and `converged`.
    outputs: Mapping[str, Spec]
    result: type[R]
    solve: Callable[[Chunk], None]
    #: Rough nanoseconds for one instance, from the sizes, the options and `per_design`.
    cost: Callable[[Chunk], float]
    #: Inputs on which work can be shared, largest first. Instances that share them are adjacent.
    design: tuple[str, ...] = ()
    #: The core axes of `status`.
    status_axes: str = ""
    #: Chunks hold a multiple of this many instances where that is affordable.
    grain: int = 1
    #: The fewest instances worth a chunk, however long they take.
    least_chunk: Callable[[Chunk], int] = lambda chunk: 1
    #: Core axes that may have length 0.
    may_be_empty: tuple[str, ...] = ()
    #: Further attributes for every chunk, from the whole batch's inputs.
    summary: Callable[[Mapping[str, Array]], Mapping[str, Any]] | None = None

    def attribute(self, name: str) -> str:
        """What an input is called on a chunk."""
        return f"given_{name}" if name in self.outputs else name

    @cached_property
    def fields(self) -> dict[str, Spec]:
        return {**self.outputs, "status": Spec(self.status_axes, np.int8)}
