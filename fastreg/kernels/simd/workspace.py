"""Scratch memory without allocation: arrays carved from one flat buffer, or from the stack.

A solver describes its scratch once, in a function that `take`s arrays from an arena. Run on
`measuring_arena()`, that function gives the size to allocate; run on `arena(work)`, the views.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import ADDRESS, INTP, array_of, bare_view, on_stack, pack, unpack
from ..compiler.jit import Array, inline
from . import lanes

Arena = Any  # points to the next free address and the buffer's end
_CACHE_LINE = 64


def _dtype_of(kind: Any) -> Any:
    return kind.instance_type if isinstance(kind, types.NumberClass) else kind.dtype


@intrinsic(prefer_literal=True)
def stack(typing: Any, size: Any, dtype: Any) -> Any:
    """An uninitialised vector of constant size that lasts until the calling function returns."""
    kind = types.Array(_dtype_of(dtype), 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(context.get_data_type(kind.dtype), size.literal_value)
        data.align = _CACHE_LINE
        return bare_view(context, builder, kind, data, [INTP(size.literal_value)])

    return kind(size, dtype), generate


@intrinsic
def arena(typing: Any, work: Any) -> Any:
    """Hands out the memory of `work`; lasts until the calling function returns.

    Workspaces are float64. An array of any other type counts as empty, and so is `overflowed`.
    """
    kind = types.CPointer(types.intp)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = array_of(builder, args[0])
        first = builder.ptrtoint(array.data, INTP)
        last = builder.add(first, builder.mul(array.nitems, array.itemsize))
        return _cursor(builder, first, last if work.dtype == types.float64 else first)

    return (kind(work), generate) if work.layout == "C" and work.mutable else None


@intrinsic
def measuring_arena(typing: Any) -> Any:
    """An arena without memory, whose arrays must not be touched: see `words_needed`."""
    null = INTP(0)
    return types.CPointer(types.intp)(), lambda _, builder, *__: _cursor(builder, null, null)


def _cursor(builder: Any, first: Any, last: Any) -> Any:
    cursor = on_stack(builder, pack(builder, [first, last]))
    return builder.bitcast(cursor, INTP.as_pointer())


@intrinsic
def take(typing: Any, arena: Any, shape: Any, dtype: Any = None) -> Any:
    """The arena's next array, uninitialised and on a cache line of its own.

    `dtype` is a NumPy type or an array whose type to copy; the default is float64.
    """
    dtype = types.Omitted(None) if dtype is None else dtype
    element = types.float64 if isinstance(dtype, types.Omitted) else _dtype_of(dtype)
    ndim = len(shape) if isinstance(shape, types.BaseTuple) else 1
    sizes = types.UniTuple(types.intp, ndim) if isinstance(shape, types.BaseTuple) else types.intp
    kind = types.Array(element, ndim, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        extents = [args[1]] if sizes == types.intp else unpack(builder, args[1])
        start = builder.add(builder.load(args[0]), INTP(_CACHE_LINE - 1))
        start = builder.and_(start, INTP(-_CACHE_LINE))
        length = INTP(element.bitwidth // 8)
        for extent in extents:
            length = builder.mul(length, extent)
        builder.store(builder.add(start, length), args[0])
        return bare_view(context, builder, kind, builder.inttoptr(start, ADDRESS), extents)

    return kind(arena, sizes, dtype), generate


@inline
def overflowed(arena: Arena) -> bool:
    """Whether more was taken than the buffer holds."""
    return arena[0] > arena[1]


@inline
def words_needed(measured: Arena) -> int:
    """The length of a float64 buffer, at any alignment, for all that a measuring arena gave out."""
    return (measured[0] + _CACHE_LINE) // 8 + 1


@inline
def padded(size: int, like: Array) -> int:
    """`size` rounded up to whole registers of `like`'s dtype."""
    return (size + lanes(like) - 1) & -lanes(like)


def buffer(words: int) -> Array:
    """For arrays of so many float64 in all, with room to start two dozen on cache lines."""
    return np.empty(words + 24 * _CACHE_LINE // 8)
