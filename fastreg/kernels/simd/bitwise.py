"""Tricks with the bits of vectors."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import INTP, call_llvm
from .kinds import LANES, lane_by_lane, repeat, suffix


def _on_bits(emit: Callable[..., Any]) -> Callable[..., Any]:
    def reinterpreted(builder: Any, x: Any) -> Any:
        count = x.type.count
        fraction_bits = ir.IntType(64)(52) if count == LANES else ir.IntType(32)(23)
        bits = builder.bitcast(x, ir.VectorType(fraction_bits.type, count))
        return emit(builder, bits, repeat(builder, fraction_bits, count), x.type)

    return lane_by_lane(reinterpreted)


@intrinsic
def low_bits_as_exponent(typing: Any, x: Any) -> Any:
    """The float whose biased exponent is the last bits of x, and whose fraction is 0."""
    if x == types.float64:
        return x(x), lambda _, b, __, args: b.bitcast(
            b.shl(b.bitcast(args[0], ir.IntType(64)), ir.IntType(64)(52)), ir.DoubleType()
        )
    return x(x), _on_bits(lambda b, bits, shift, kind: b.bitcast(b.shl(bits, shift), kind))


@intrinsic
def biased_exponent(typing: Any, x: Any) -> Any:
    """floor(log2(x)) + 1023, for a positive float64."""
    return x(x), _on_bits(lambda b, bits, shift, kind: b.uitofp(b.lshr(bits, shift), kind))


_TAG = (1 << 20) - 1


@intrinsic
def tagged(typing: Any, x: Any, tags: Any) -> Any:
    """Finite float64 values with their last 20 bits replaced by those of `tags`.

    With tags of 2⁵² + index, a maximum brings its index along: see `tag_of`.
    """

    def emit(builder: Any, value: Any, tag: Any) -> Any:
        keep, take = (repeat(builder, INTP(mask), LANES) for mask in (~_TAG, _TAG))
        high, low = (builder.bitcast(part, keep.type) for part in (value, tag))
        joined = builder.or_(builder.and_(high, keep), builder.and_(low, take))
        # Or LLVM would take that maximum among integers, by a slow comparison and a blend.
        fence = f"llvm.arithmetic.fence.{suffix(value.type)}"
        return call_llvm(builder, fence, value.type, builder.bitcast(joined, value.type))

    return x(x, tags), lane_by_lane(emit)


@intrinsic
def tag_of(typing: Any, scalar: Any) -> Any:
    return types.intp(types.float64), lambda _, builder, __, args: builder.and_(
        builder.bitcast(args[0], INTP), INTP(_TAG)
    )
