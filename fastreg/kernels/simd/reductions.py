"""From a vector or a mask to a scalar."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import INT32, INTP, unpack
from .lanewise import chooser


def _fold(x: Any, combine: Callable[..., Any]) -> Any:
    """Reduce a vector by halves, in an order that is the same on every call."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = reduce(lambda a, b: combine(builder, a, b), unpack(builder, args[0]))
        while half := value.type.count // 2:
            order = ir.VectorType(INT32, half)
            low, high = (
                builder.shuffle_vector(value, value, order(list(range(start, start + half))))
                for start in (0, half)
            )
            value = combine(builder, low, high)
        return builder.extract_element(value, INT32(0))

    return x.dtype(x), generate


@intrinsic
def total(typing: Any, x: Any) -> Any:
    return _fold(x, lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def largest(typing: Any, x: Any) -> Any:
    return _fold(x, chooser(">"))


@intrinsic
def smallest(typing: Any, x: Any) -> Any:
    return _fold(x, chooser("<"))


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A one-register mask as an integer, with lane 0 in bit 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = builder.bitcast(builder.extract_value(args[0], 0), ir.IntType(mask.lanes))
        return builder.zext(packed, INTP)

    return (types.intp(mask), generate) if mask.registers == 1 else None


def _any_of(builder: Any, registers: Any) -> Any:
    joined = reduce(builder.or_, registers)
    packed = builder.bitcast(joined, ir.IntType(joined.type.count))
    return builder.icmp_unsigned("!=", packed, packed.type(0))


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    if isinstance(mask, types.Boolean):
        return types.boolean(types.boolean), lambda _, __, ___, args: args[0]
    return types.boolean(mask), lambda _, builder, __, args: _any_of(
        builder, unpack(builder, args[0])
    )


@intrinsic
def differ(typing: Any, a: Any, b: Any) -> Any:
    """Whether two masks differ in any lane."""
    return types.boolean(a, b), lambda _, builder, __, args: _any_of(
        builder, map(builder.xor, *(unpack(builder, mask) for mask in args))
    )
