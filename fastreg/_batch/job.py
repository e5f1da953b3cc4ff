"""What a batched function declares, and what its solver is handed."""

import math
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from .._inputs.checks import Range
from .._inputs.containers import Array
from .._results.base import Result, Values
from ..kernels.chunks import PROGRESS, STOP
from ..kernels.status import PENDING, Status
from .blas import serial_blas
from .rows import rows_for
from .threads import new_pool

R = TypeVar("R", bound=Result)
T = TypeVar("T")

#: A chunk grows only while its temporaries stay in the last cache, and with the allocator.
SCRATCH_BYTES = 2**24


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
    consecutive instances: see `kernels.chunks.row`. An input that has an output's name is
    `given_<name>`.
    """

    count: int
    #: Instances in the whole batch.
    batch_count: int
    dtype: np.dtype[Any]
    #: How many instances of the batch share each design; they may span several chunks.
    per_design: int
    #: For `kernels.chunks.interrupted` and `report_progress`.
    control: Array
    #: Whether it is the only chunk of a call that is not short.
    alone: bool = False
    #: Its share of the call's threads. No result may depend on it.
    spare_threads: int = 1
    #: Whether X is a `SparseX`.
    sparse_x: bool = False
    _job: "Job[Any]"
    _once: Callable[..., Any] | None = None

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    def shared(self, prepare: Callable[[], T], key: Hashable = None) -> T:
        """`prepare()`, run once for each key among all chunks with this chunk's design inputs.

        The key must cover every input outside `Job.design` on which `prepare` depends.
        """
        return self._once(prepare, key) if self._once else prepare()

    def with_design(
        self, solve: Callable[[Any, Array, bool], None], out: Any, words: int, key: Hashable = None
    ) -> None:
        """Call `solve(out, buffer, loaded)`, where a kernel loads each design into the buffer.

        A design that other chunks have too is loaded once for all, by a call with no instances.
        """

        def load() -> Array:
            solve(out._replace(status=out.status[:0]), buffer := np.empty(words), False)
            return buffer

        loaded = self.shares_design
        solve(out, self.shared(load, key) if loaded else np.empty(words), loaded)

    def variant(
        self, which: Array | None = None, outputs: Iterable[str] = (), **changes: Any
    ) -> "Chunk":
        """A chunk of the instances `which`, or of all, that shares no work with others.

        It has these `outputs` to itself. If it has fewer instances, the rest are not for use.
        """
        other, job = copy(self), self._job
        if which is not None:
            other.count = len(which)
            for name in map(job.attribute, job.inputs):
                setattr(other, name, rows_for(getattr(self, name), which, self.count))
        vars(other).update(changes, _once=None)
        for name in outputs:
            like = getattr(self, name)
            setattr(other, name, np.empty((other.count, *like.shape[1:]), like.dtype))
        designs = (len(getattr(other, name)) for name in job.design)
        other.per_design = other.count // max(designs, default=other.count)
        return other

    def by_design(self, *blocks: str) -> Iterator["Chunk"]:
        """A chunk of views for each design. `blocks` name more inputs or outputs."""
        if self.per_design >= self.count:
            yield self
            return
        names = {*map(self._job.attribute, self._job.inputs), *self._job.fields, *blocks}
        arrays = {k: a for k, a in vars(self).items() if k in names and isinstance(a, np.ndarray)}
        for first in range(0, self.count, self.per_design):
            part, end = copy(self), first + self.per_design
            for name, block in arrays.items():
                rows = slice(first * len(block) // self.count, -(-end * len(block) // self.count))
                setattr(part, name, block[rows])
            part.count, part._once = self.per_design, None
            yield part

    def solve_pending(
        self,
        solve: Callable[["Chunk"], None],
        scratch: float,
        outputs: Collection[str] = (),
        blocks: Collection[str] = (),
    ) -> None:
        """Leave the PENDING instances to another solver, which takes so many bytes for each.

        `outputs` replace the job's own, and `blocks` name more inputs.
        """
        outputs = outputs or self._job.fields
        (left,), size = (self.status == PENDING).nonzero(), math.ceil(SCRATCH_BYTES / scratch)
        if len(left) == self.count <= size:
            return solve(self)
        for first in range(0, len(left), size):
            self.heed_interrupt()
            which = left[first : first + size]
            more = {name: rows_for(getattr(self, name), which, self.count) for name in blocks}
            solve(part := self.variant(which, outputs, **more))
            for name in outputs:
                getattr(self, name)[which] = getattr(part, name)

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """As the built-in, but on this chunk's spare threads."""
        if self.spare_threads == 1 and not self.alone:
            yield from map(function, items)
            return
        with serial_blas() if self.alone else nullcontext(), new_pool(self.spare_threads) as pool:
            yield from pool.map(function, items)

    @property
    def shares_design(self) -> bool:
        """Whether this chunk has one design, which other chunks have too."""
        return self.per_design > self.count

    def flag_nan(self, all_finite: bool) -> None:
        """Set `status` for a bare array, in which a NaN makes its whole instance NaN."""
        self.status.fill(Status.CONVERGED.value)
        if not all_finite:
            failed = np.isnan(self.values).reshape(self.count, -1).any(axis=1)
            self.status[failed], self.values[failed] = Status.NOT_FINITE, np.nan

    def tick(self, fraction: float) -> None:
        """From a long Python loop: report the share of the chunk that is done, and heed Ctrl-C."""
        self.control[PROGRESS] = fraction
        self.heed_interrupt()

    def heed_interrupt(self) -> None:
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
    #: Rough bytes for one instance, of the arrays that a solver makes for a whole chunk at once.
    scratch: Callable[[Chunk], float] = lambda chunk: 0
    #: Core axes that may have length 0.
    may_be_empty: tuple[str, ...] = ()
    #: Whether X may be one `scipy.sparse` matrix.
    takes_sparse: bool = False

    def __post_init__(self) -> None:
        if "_cores" not in vars(self.result):
            self.result._cores = self.field_cores

    def attribute(self, name: str) -> str:
        """What an input is called on a chunk."""
        return f"given_{name}" if name in self.outputs else name

    @cached_property
    def cores(self) -> dict[str, tuple[str, ...]]:
        return {name: spec.core for name, spec in self.inputs.items()}

    @cached_property
    def fields(self) -> dict[str, Spec]:
        return {**self.outputs, "status": Spec(self.status_axes, np.int8)}

    @cached_property
    def field_cores(self) -> dict[str, tuple[str, ...]]:
        cores = {name: spec.core for name, spec in self.fields.items()}
        return cores | {"converged": cores["status"]}

    @cached_property
    def returned(self) -> tuple[str, ...]:
        """The fields that the caller gets."""
        return ("values",) if issubclass(self.result, Values) else tuple(self.fields)

    def dtype(self, given: Mapping[str, np.dtype[Any]]) -> np.dtype[Any]:
        """The call's dtype, from those of its inputs."""
        specs = self.inputs.items()
        data = [given[name] for name, spec in specs if spec.dtype is None and not spec.optional]
        return np.dtype(np.float32 if np.result_type(*data).char == "f" else np.float64)

    def dtype_of(self, field: str, of_call: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(self.fields[field].dtype or of_call)

    def chunk(
        self, given: Container[str], settings: Mapping[str, Any], count: int, per_design: int
    ) -> Chunk:
        """A whole batch as one chunk, without its outputs and the inputs that are `given`."""
        chunk = Chunk()
        chunk._job = self
        vars(chunk).update(settings, count=count, batch_count=count, per_design=per_design)
        for name, spec in self.inputs.items():
            if name not in given and name not in settings:
                shape = (1,) + (0,) * len(spec.core) if spec.core else 0
                vars(chunk)[self.attribute(name)] = block = np.empty(
                    shape, spec.dtype or chunk.dtype
                )
                block.setflags(write=False)
        return chunk
