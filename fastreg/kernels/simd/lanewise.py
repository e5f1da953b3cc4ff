"""Making vectors, and functions of each lane."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import call_llvm, pack, unpack
from .kinds import (
    MaskType,
    VectorType,
    lane_by_lane,
    llvm_function,
    repeat,
    suffix,
    widest,
)


def _constant(kind: Any, value: int, *args: Any) -> Any:
    return kind(*args), lambda context, *_: context.get_constant(kind, value)


@intrinsic(prefer_literal=True)
def zeros(typing: Any, array: Any, registers: Any = 1) -> Any:
    """A zero vector of the array's dtype; `registers` is a compile-time constant."""
    registers = types.Omitted(1) if isinstance(registers, int) else registers
    omitted = isinstance(registers, types.Omitted)
    vector = VectorType(array.dtype, 1 if omitted else registers.literal_value)
    return vector(array, registers), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def lanes(typing: Any, x: Any) -> Any:
    """The length of a vector, or that of one register of an array's dtype."""
    vector = widest(x) or VectorType(x.dtype, 1)
    return _constant(types.intp, vector.lanes * vector.registers, x)


@intrinsic
def is_single(typing: Any, x: Any) -> Any:
    """Whether a vector or a scalar is of float32."""
    return _constant(types.boolean, getattr(x, "dtype", x) == types.float32, x)


@intrinsic
def splat(typing: Any, like: Any, scalar: Any) -> Any:
    return like(like, scalar), lane_by_lane(lambda builder, _, value: value)


@intrinsic
def iota(typing: Any, like: Any) -> Any:
    """(0, 1, 2, ...)"""
    starts = range(0, like.lanes * like.registers, like.lanes)
    parts = [like.register([float(i + j) for j in range(like.lanes)]) for i in starts]
    return like(like), lambda context, builder, *_: pack(builder, parts)


def _for_scalars_too(emit: Callable[..., Any], *operands: Any, mask: Any = None) -> Any:
    masks = [] if mask is None else [mask]
    masked = VectorType(mask.dtype, mask.registers) if isinstance(mask, MaskType) else None
    if vector := widest(*operands, masked):
        return vector(*masks, *operands), lane_by_lane(emit)
    floats = [types.unliteral(kind) for kind in operands if isinstance(kind, types.Float)]
    scalar = max(floats, default=types.float64)
    signature = scalar(*masks, *[scalar] * len(operands))
    return signature, lambda context, builder, _, args: emit(builder, *args)


def chooser(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return _for_scalars_too(lambda builder, *args: builder.select(*args), a, b, mask=mask)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger; `b` if either is NaN."""
    return _for_scalars_too(chooser(">"), a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller; `b` if either is NaN."""
    return _for_scalars_too(chooser("<"), a, b)


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _for_scalars_too(llvm_function("sqrt"), x)


@intrinsic
def floor(typing: Any, x: Any) -> Any:
    return x(x), lane_by_lane(llvm_function("floor"))


@intrinsic
def polynomial(typing: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, unrolled, for a tuple of coefficients with the highest power first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [repeat(builder, c, x.lanes) for c in unpack(builder, args[0])]

        def horner(builder: Any, at: Any) -> Any:
            name = f"llvm.fmuladd.{suffix(at.type)}"
            return reduce(lambda value, c: call_llvm(builder, name, at.type, value, at, c), terms)

        return lane_by_lane(horner)(context, builder, x(x), args[1:])

    return x(coefficients, x), generate


@intrinsic
def add_symmetric(typing: Any, sums: Any, triangle: Any, x: Any) -> Any:
    """sums + A·x, where each register is one entry, and `triangle` has A's lower rows in turn."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, entries, weights = (unpack(builder, arg) for arg in args)
        name = f"llvm.fmuladd.{suffix(x.register)}"
        # Diagonal by diagonal, so that neighbouring instructions seldom wait on each other.
        for offset in range(x.registers):
            for i, j in enumerate(range(offset, x.registers)):
                entry = entries[j * (j + 1) // 2 + i]
                for a, b in sorted({(i, j), (j, i)}):
                    out[a] = call_llvm(builder, name, x.register, entry, weights[b], out[a])
        return pack(builder, out)

    return x(sums, triangle, x), generate


@intrinsic
def add_products(typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """One register of `sums`, plus the product of each register of a with that of b."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (value,), *factors = (unpack(builder, arg) for arg in args)
        for pair in zip(*factors, strict=True):
            value = call_llvm(
                builder, f"llvm.fmuladd.{suffix(a.register)}", a.register, *pair, value
            )
        return pack(builder, [value])

    return sums(sums, a, b), generate
