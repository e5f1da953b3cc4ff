"""Explicit vectors for kernels, as wide as the CPU's registers.

`zeros(a)` makes a vector of `a`'s dtype, and `zeros(a, 4)` one that spans four registers. Other
functions take such a vector as `like`, the type to return. Vectors have `+ - * /`, `abs` and
comparisons, with each other and with scalars. `where`, `maximum` and `minimum` take plain scalars
too, so one formula serves both. Loads and stores run along the last axis, whose stride must be
one element; they convert between float32 and float64, and obey NUMBA_BOUNDSCHECK.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ._vector_memory import element_pointer, read, write
from ._vector_type import (
    REGISTER_BYTES,
    MaskType,
    VectorType,
    call_llvm,
    lane_by_lane,
    llvm_function,
    repeat,
    suffix,
    widest,
)

Vector = Any
#: Lanes in a register of float64.
LANES = REGISTER_BYTES // 8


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
def load(typing: Any, like: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`."""
    return like(like, array, index), read


@intrinsic
def load_first(typing: Any, like: Any, array: Any, index: Any, count: Any) -> Any:
    """As `load`, with zeros after the first `count` lanes, whose memory is left alone."""
    return like(like, array, index, types.intp), read


@intrinsic
def store(typing: Any, vector: Any, array: Any, index: Any) -> Any:
    return (types.none(vector, array, index), write) if array.mutable else None


@intrinsic
def store_first(typing: Any, vector: Any, array: Any, index: Any, count: Any) -> Any:
    """Store at most `count` lanes."""
    return (types.none(vector, array, index, types.intp), write) if array.mutable else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the second-level cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = element_pointer(context, builder, signature.args, args)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        read_l2_data = map(cgutils.int32_t, (0, 2, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *read_l2_data)

    return types.none(array, index), generate


@intrinsic
def splat(typing: Any, like: Any, scalar: Any) -> Any:
    return like(like, scalar), lane_by_lane(lambda builder, _, value: value)


@intrinsic
def iota(typing: Any, like: Any) -> Any:
    """(0, 1, 2, ...)"""
    starts = range(0, like.lanes * like.registers, like.lanes)
    parts = [like.register([float(i + j) for j in range(like.lanes)]) for i in starts]
    return like(like), lambda context, builder, *_: cgutils.pack_array(builder, parts)


def _for_scalars_too(emit: Callable[..., Any], *operands: Any, mask: Any = None) -> Any:
    masks = [] if mask is None else [mask]
    masked = VectorType(mask.dtype, mask.registers) if isinstance(mask, MaskType) else None
    if vector := widest(*operands, masked):
        return vector(*masks, *operands), lane_by_lane(emit)
    floats = [types.unliteral(kind) for kind in operands if isinstance(kind, types.Float)]
    scalar = max(floats, default=types.float64)
    signature = scalar(*masks, *[scalar] * len(operands))
    return signature, lambda context, builder, _, args: emit(builder, *args)


def _chooser(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return _for_scalars_too(lambda builder, *args: builder.select(*args), a, b, mask=mask)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger; `b` if either is NaN."""
    return _for_scalars_too(_chooser(">"), a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller; `b` if either is NaN."""
    return _for_scalars_too(_chooser("<"), a, b)


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return x(x), lane_by_lane(llvm_function("sqrt"))


@intrinsic
def floor(typing: Any, x: Any) -> Any:
    return x(x), lane_by_lane(llvm_function("floor"))


@intrinsic
def polynomial(typing: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, unrolled, for a tuple of coefficients with the highest power first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [repeat(builder, c, x.lanes) for c in cgutils.unpack_tuple(builder, args[0])]

        def horner(builder: Any, at: Any) -> Any:
            name = f"llvm.fmuladd.{suffix(at.type)}"
            return reduce(lambda value, c: call_llvm(builder, name, at.type, value, at, c), terms)

        return lane_by_lane(horner)(context, builder, x(x), args[1:])

    return x(coefficients, x), generate


def _on_bits(emit: Callable[..., Any]) -> Callable[..., Any]:
    def reinterpreted(builder: Any, x: Any) -> Any:
        integers = ir.VectorType(cgutils.intp_t, LANES)
        shift = repeat(builder, cgutils.intp_t(52), LANES)
        return emit(builder, builder.bitcast(x, integers), shift, x.type)

    return lane_by_lane(reinterpreted)


@intrinsic
def low_bits_as_exponent(typing: Any, x: Any) -> Any:
    """The float64 whose biased exponent is the last 11 bits of x, and whose fraction is 0."""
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
        keep, take = (repeat(builder, cgutils.intp_t(mask), LANES) for mask in (~_TAG, _TAG))
        high, low = (builder.bitcast(part, keep.type) for part in (value, tag))
        joined = builder.or_(builder.and_(high, keep), builder.and_(low, take))
        return builder.bitcast(joined, value.type)

    return x(x, tags), lane_by_lane(emit)


@intrinsic
def tag_of(typing: Any, scalar: Any) -> Any:
    return types.intp(types.float64), lambda _, builder, __, args: builder.and_(
        builder.bitcast(args[0], cgutils.intp_t), cgutils.intp_t(_TAG)
    )


def _collected(context: Any, builder: Any, like: Any, kind: Any, array: Any, place: Any) -> Any:
    """One register of array[place(lane)]. Scalar loads beat the gather instruction."""
    register = like.register(None)
    for lane in range(like.lanes):
        value = _element(context, builder, kind, array, place(cgutils.intp_t(lane)))
        value = context.cast(builder, value, kind.dtype, like.dtype)
        register = builder.insert_element(register, value, cgutils.int32_t(lane))
    return cgutils.pack_array(builder, [register])


def _element(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    view, checked = context.make_array(kind)(context, builder, array), context.enable_boundscheck
    return builder.load(
        cgutils.get_item_pointer(context, builder, kind, view, index, boundscheck=checked)
    )


def _at_most_last(context: Any, builder: Any, kind: Any, array: Any, i: Any) -> Any:
    length = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 0)
    last = builder.sub(length, cgutils.intp_t(1))
    return builder.select(builder.icmp_signed("<", i, last), i, last)


@intrinsic
def load_down(typing: Any, like: Any, array: Any, i: Any, j: Any) -> Any:
    """One register down a column from array[i, j], at any stride; the last row repeats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def place(lane: Any) -> list[Any]:
            return [
                _at_most_last(context, builder, array, args[1], builder.add(args[2], lane)),
                args[3],
            ]

        return _collected(context, builder, like, array, args[1], place)

    return like(like, array, types.intp, types.intp), generate


@intrinsic
def load_at(typing: Any, like: Any, array: Any, places: Any) -> Any:
    """One register of array[places]; the last place repeats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def place(lane: Any) -> list[Any]:
            at = _at_most_last(context, builder, places, args[2], lane)
            index = _element(context, builder, places, args[2], [at])
            return [context.cast(builder, index, places.dtype, types.intp)]

        return _collected(context, builder, like, array, args[1], place)

    return like(like, array, places), generate


def _fold(x: Any, combine: Callable[..., Any]) -> Any:
    """Reduce a vector by halves, in an order that is the same on every call."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = reduce(lambda a, b: combine(builder, a, b), cgutils.unpack_tuple(builder, args[0]))
        while half := value.type.count // 2:
            order = ir.VectorType(cgutils.int32_t, half)
            low, high = (
                builder.shuffle_vector(value, value, order(list(range(start, start + half))))
                for start in (0, half)
            )
            value = combine(builder, low, high)
        return builder.extract_element(value, cgutils.int32_t(0))

    return x.dtype(x), generate


@intrinsic
def total(typing: Any, x: Any) -> Any:
    return _fold(x, lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def largest(typing: Any, x: Any) -> Any:
    return _fold(x, _chooser(">"))


@intrinsic
def smallest(typing: Any, x: Any) -> Any:
    return _fold(x, _chooser("<"))


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A one-register mask as an integer, with lane 0 in bit 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = builder.bitcast(builder.extract_value(args[0], 0), ir.IntType(mask.lanes))
        return builder.zext(packed, cgutils.intp_t)

    return (types.intp(mask), generate) if mask.registers == 1 else None


def _any_of(builder: Any, registers: Any) -> Any:
    joined = reduce(builder.or_, registers)
    packed = builder.bitcast(joined, ir.IntType(joined.type.count))
    return builder.icmp_unsigned("!=", packed, packed.type(0))


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    return types.boolean(mask), lambda _, builder, __, args: _any_of(
        builder, cgutils.unpack_tuple(builder, args[0])
    )


@intrinsic
def differ(typing: Any, a: Any, b: Any) -> Any:
    """Whether two masks differ in any lane."""
    return types.boolean(a, b), lambda _, builder, __, args: _any_of(
        builder, map(builder.xor, *(cgutils.unpack_tuple(builder, mask) for mask in args))
    )


@intrinsic
def lowest_bit(typing: Any, integer: Any) -> Any:
    """The position of the lowest set bit."""
    return types.intp(types.intp), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.false_bit
    )


@intrinsic
def transpose_tile(typing: Any, like: Any, source: Any, target: Any, i: Any, j: Any) -> Any:
    """Write the square of one register's side at source[i, j], transposed, to target[j, i].

    The square is cut to fit `source`, and `target` holds at least its transpose.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        side, intp = like.lanes, cgutils.intp_t
        shape = context.make_array(source)(context, builder, args[1]).shape
        rows, columns = (builder.sub(builder.extract_value(shape, k), args[3 + k]) for k in (0, 1))

        def line(access: Any, value: Any, array: int, start: Any, k: int, extent: Any) -> Any:
            inside = builder.icmp_signed(">", extent[0], intp(k))
            index = cgutils.pack_array(builder, [builder.add(start[0], intp(k)), start[1]])
            kinds = like, signature.args[array], types.UniTuple(types.intp, 2), types.intp
            count = builder.select(inside, extent[1], intp(0))
            return access(context, builder, like(*kinds), [value, args[array], index, count])

        tile = [
            builder.extract_value(line(read, None, 1, args[3:], k, (rows, columns)), 0)
            for k in range(side)
        ]
        order = ir.VectorType(cgutils.int32_t, side)
        zipped = [lane // 2 + side * (lane % 2) for lane in range(2 * side)]
        for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles make a transpose
            tile = [
                builder.shuffle_vector(tile[k], tile[k + side // 2], order(half))
                for k in range(side // 2)
                for half in (zipped[:side], zipped[side:])
            ]
        for k, register in enumerate(tile):
            line(write, cgutils.pack_array(builder, [register]), 2, args[:2:-1], k, (columns, rows))

    return types.none(like, source, target, types.intp, types.intp), generate
