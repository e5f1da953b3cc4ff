"""Other views of an array's memory, made without reference counts or run-time checks."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import ADDRESS, INTP, array_of, bare_view, unpack


@intrinsic
def shaped(typing: Any, array: Any, shape: Any) -> Any:
    """The start of a contiguous array's memory under another shape, unchecked."""
    kind = array.copy(ndim=len(shape))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = array_of(builder, args[0]).data
        return bare_view(context, builder, kind, data, unpack(builder, args[1]))

    signature = kind(array, types.UniTuple(types.intp, len(shape)))
    return (signature, generate) if array.layout == "C" else None


def _retyped(array: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = array_of(builder, args[0])
        shape, strides = (unpack(builder, x) for x in (source.shape, source.strides))
        return bare_view(context, builder, kind, source.data, shape, strides)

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
        source = array_of(builder, args[0])
        shape, strides = (unpack(builder, x) for x in (source.shape, source.strides))
        for axes in shape, strides:
            axes[-2:] = (builder.select(args[1], axes[-1 - k], axes[k - 2]) for k in (0, 1))
        return bare_view(context, builder, kind, source.data, shape, strides)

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
    kind, nothing = types.Array(like.dtype, 1, "A", readonly=True), ADDRESS(None)
    return kind(array, like), lambda context, builder, *_: bare_view(
        context, builder, kind, nothing, [INTP(0)]
    )


@intrinsic
def following(typing: Any, array: Any) -> Any:
    """As much memory again, just after a dense array: only for `prefetch`, which reads nothing."""
    kind = types.Array(array.dtype, 1, "C", readonly=True)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = array_of(builder, args[0])
        return bare_view(
            context, builder, kind, builder.gep(source.data, [source.nitems]), [source.nitems]
        )

    return kind(array), generate
