"""Scratch memory without allocation: arrays carved from one flat buffer, or from the stack.

A solver describes its scratch once, in a function that `take`s arrays from an arena. Run on
`measuring_arena()`, that function gives the size to allocate; run on `arena(work)`, the views.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from .jit import Array, inline
from .simd import lanes

Arena = Any  # points to the next free address and the buffer's end
_CACHE_LINE = 64


def _view(context: Any, builder: Any, kind: Any, data: Any, shape: Any, strides: Any = None) -> Any:
    """An array that owns nothing, so that it is safe with and without reference counting."""
    array = context.make_array(kind)(context, builder)
    itemsize = cgutils.intp_t(kind.dtype.bitwidth // 8)
    if strides is None:
        strides = [itemsize]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
    data = builder.bitcast(data, array.data.type)
    populate_array(array, data, shape, strides, itemsize, meminfo=None)
    return array._getvalue()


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
        return _view(context, builder, kind, data, [cgutils.intp_t(size.literal_value)])

    return kind(size, dtype), generate


@intrinsic
def arena(typing: Any, work: Any) -> Any:
    """Hands out the memory of `work`; lasts until the calling function returns."""
    kind = types.CPointer(types.intp)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(work)(context, builder, args[0])
        first = builder.ptrtoint(array.data, cgutils.intp_t)
        last = builder.add(first, builder.mul(array.nitems, array.itemsize))
        return _cursor(builder, first, last)

    return (kind(work), generate) if work.layout == "C" and work.mutable else None


@intrinsic
def measuring_arena(typing: Any) -> Any:
    """An arena without memory, whose arrays must not be touched: see `words_needed`."""
    null = cgutils.intp_t(0)
    return types.CPointer(types.intp)(), lambda _, builder, *__: _cursor(builder, null, null)


def _cursor(builder: Any, first: Any, last: Any) -> Any:
    cursor = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [first, last]))
    return builder.bitcast(cursor, cgutils.intp_t.as_pointer())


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
        intp = cgutils.intp_t
        extents = [args[1]] if sizes == types.intp else cgutils.unpack_tuple(builder, args[1])
        start = builder.add(builder.load(args[0]), intp(_CACHE_LINE - 1))
        start = builder.and_(start, intp(-_CACHE_LINE))
        length = intp(element.bitwidth // 8)
        for extent in extents:
            length = builder.mul(length, extent)
        builder.store(builder.add(start, length), args[0])
        return _view(context, builder, kind, builder.inttoptr(start, cgutils.voidptr_t), extents)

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


@intrinsic
def shaped(typing: Any, array: Any, shape: Any) -> Any:
    """The start of a contiguous array's memory under another shape, unchecked."""
    kind = array.copy(ndim=len(shape))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return _view(context, builder, kind, data, cgutils.unpack_tuple(builder, args[1]))

    signature = kind(array, types.UniTuple(types.intp, len(shape)))
    return (signature, generate) if array.layout == "C" else None


def _retyped(array: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        shape, strides = (cgutils.unpack_tuple(builder, x) for x in (source.shape, source.strides))
        return _view(context, builder, kind, source.data, shape, strides)

    return kind(array), generate


@intrinsic
def operand(typing: Any, array: Any) -> Any:
    """The same array, typed read-only and of any layout, so that a callee compiles only once."""
    return _retyped(array, array.copy(layout="A", readonly=True))


@intrinsic
def oriented(typing: Any, array: Any, flip: Any) -> Any:
    """As `operand`, with the last two axes swapped if `flip`."""
    kind = array.copy(layout="A", readonly=True)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        shape, strides = (cgutils.unpack_tuple(builder, x) for x in (source.shape, source.strides))
        for axes in shape, strides:
            axes[-2:] = (builder.select(args[1], axes[-1 - k], axes[k - 2]) for k in (0, 1))
        return _view(context, builder, kind, source.data, shape, strides)

    return kind(array, types.boolean), generate


@intrinsic
def unless_converted(typing: Any, array: Any, copy: Any) -> Any:
    """`operand(array)` if that has the dtype of `copy`, and otherwise `operand(copy)`."""
    choice, kind = int(array.dtype != copy.dtype), copy.copy(layout="A", readonly=True)
    _, generate = _retyped((array, copy)[choice], kind)
    return kind(array, copy), lambda context, builder, signature, args: generate(
        context, builder, signature, args[choice:]
    )


@intrinsic
def target(typing: Any, array: Any) -> Any:
    """As `operand`, for an array to write to."""
    return _retyped(array, array.copy(layout="A"))


@intrinsic
def optional(typing: Any, array: Any, like: Any) -> Any:
    """`operand(array)` or, for None, an empty vector of `like`'s dtype."""
    if isinstance(array, types.Array):
        signature, generate = _retyped(array, array.copy(layout="A", readonly=True))
        return signature.return_type(array, like), generate
    kind, nothing = types.Array(like.dtype, 1, "A", readonly=True), cgutils.voidptr_t(None)
    return kind(array, like), lambda context, builder, *_: _view(
        context, builder, kind, nothing, [cgutils.intp_t(0)]
    )


@intrinsic
def following(typing: Any, array: Any) -> Any:
    """As much memory again, just after a dense array: only for `prefetch`, which reads nothing."""
    kind = types.Array(array.dtype, 1, "C", readonly=True)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        return _view(
            context, builder, kind, builder.gep(source.data, [source.nitems]), [source.nitems]
        )

    return kind(array), generate


def buffer(words: int) -> Array:
    """For arrays of so many float64 in all, with room to start two dozen on cache lines."""
    return np.empty(words + 24 * _CACHE_LINE // 8)
