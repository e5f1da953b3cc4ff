"""An input block has a row for each run of instances that share it. These keep to that form."""

import numpy as np

from .._inputs.containers import Array

# From so many elements on, a copy should release the GIL, which `repeat` does not.
_LONG_COPY = 2**13


def frozen(array: Array) -> Array:
    """A read-only, C-ordered view like the driver's inputs, so that kernels compile once."""
    if array.flags.c_contiguous and not array.flags.writeable:
        return array
    array = np.ascontiguousarray(array).view()
    array.setflags(write=False)
    return array


#: An optional vector that was not given, as a chunk has it.
ABSENT = frozen(np.empty((1, 0)))


def repeated(block: Array, rows: int) -> Array:
    """An input block with at least so many rows."""
    if len(block) >= rows:
        return block
    copies, core = rows // len(block), block.shape[1:]
    if block.size * copies < _LONG_COPY:
        return frozen(block.repeat(copies, axis=0))
    out = np.empty((len(block), copies, *core), block.dtype)
    out[:] = block[:, None]
    return frozen(out.reshape(-1, *core))


def row_of(block: Array, i: int, count: int) -> Array:
    """The part of an input block that serves instance i of `count`, as a block of one row."""
    return block[i * len(block) // count :][:1]


def rows_for(block: Array, which: Array, count: int) -> Array:
    """The block that serves only the instances `which`, of `count`."""
    return block if len(block) <= 1 else frozen(block[which * len(block) // count])


def c_ordered(matrices: Array) -> tuple[Array, bool]:
    """The stack or, if that saves a copy, the stack of its transposes; and which it is."""
    transposed = not matrices.flags.c_contiguous and matrices.mT.flags.c_contiguous
    return frozen(matrices.mT if transposed else matrices), transposed
