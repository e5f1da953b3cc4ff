"""What a kernel needs to work through a chunk of a batch."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from .compiler.codegen import INTP, array_of
from .compiler.jit import Array, inline

#: Positions in a chunk's `control` array.
STOP, PROGRESS = range(2)


@inline
def row(block: Array, i: int, count: int) -> int:
    """The row of an input block for instance i of `count`: equal runs of instances share one."""
    if len(block) == count:
        return i
    return 0 if len(block) == 1 else i * len(block) // count


@intrinsic
def _fresh_flag(typing: Any, control: Any) -> Any:
    """An atomic read, which the optimiser cannot lift out of a loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = array_of(builder, args[0]).data
        flag = builder.gep(builder.bitcast(data, INTP.as_pointer()), [INTP(STOP)])
        return builder.load_atomic(flag, "monotonic", 8)

    return types.intp(control), generate


@inline
def interrupted(control: Array) -> bool:
    """Whether the caller has given up. An empty `control` never interrupts."""
    return len(control) > 0 and _fresh_flag(control) != 0


@inline
def report_progress(control: Array, fraction: float) -> None:
    if len(control) > PROGRESS:
        control[PROGRESS] = fraction
