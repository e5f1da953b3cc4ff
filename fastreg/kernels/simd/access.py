"""Loads and stores."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import ADDRESS, INT32, INTP, array_of, call_llvm, element_of, pack
from .addressing import element_pointer, read, write
from .kinds import repeat, suffix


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
        address = builder.bitcast(pointer, ADDRESS)
        read_l2_data = map(INT32, (0, 2, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *read_l2_data)

    return types.none(array, index), generate


@intrinsic
def list_places(typing: Any, mask: Any, first: Any, out: Any, size: Any) -> Any:
    """Append first + lane to out[:size] for each set lane that fits, and return the new size.

    It has no branch to mispredict. `mask` is one register, and `out` holds 32-bit integers.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen, kind = builder.extract_value(args[0], 0), ir.VectorType(INT32, mask.lanes)
        order = kind(list(range(mask.lanes)))

        def each(value: Any) -> Any:
            return repeat(builder, builder.trunc(value, INT32), mask.lanes)

        name = f"llvm.experimental.vector.compress.{suffix(kind)}"
        packed = call_llvm(builder, name, kind, order, chosen, kind(None))
        found = builder.ctpop(builder.bitcast(chosen, ir.IntType(mask.lanes)))
        end = builder.add(args[3], builder.zext(found, INTP))
        length = array_of(builder, args[2]).nitems
        fits = builder.icmp_signed("<", order, each(builder.sub(length, args[3])))
        pointer = element_pointer(context, builder, (out, types.intp), args[2:])
        pointer, places = (
            builder.bitcast(pointer, kind.as_pointer()),
            builder.add(packed, each(args[1])),
        )
        name = f"llvm.masked.store.{suffix(kind)}.p0"
        call_llvm(builder, name, ir.VoidType(), places, pointer, INT32(4), fits)
        return builder.select(builder.icmp_signed("<", end, length), end, length)

    return types.intp(mask, types.intp, out, types.intp), generate


def _collected(context: Any, builder: Any, like: Any, kind: Any, array: Any, place: Any) -> Any:
    """One register of array[place(lane)]. Scalar loads beat the gather instruction."""
    register = like.register(None)
    for lane in range(like.lanes):
        value = element_of(context, builder, kind, array, place(INTP(lane)))
        value = context.cast(builder, value, kind.dtype, like.dtype)
        register = builder.insert_element(register, value, INT32(lane))
    return pack(builder, [register])


def _at_most_last(context: Any, builder: Any, kind: Any, array: Any, i: Any) -> Any:
    length = builder.extract_value(array_of(builder, array).shape, 0)
    last = builder.sub(length, INTP(1))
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
            index = element_of(context, builder, places, args[2], [at])
            return [context.cast(builder, index, places.dtype, types.intp)]

        return _collected(context, builder, like, array, args[1], place)

    return like(like, array, places), generate


@intrinsic
def transpose_tile(typing: Any, like: Any, source: Any, target: Any, i: Any, j: Any) -> Any:
    """Write the square of one register's side at source[i, j], transposed, to target[j, i].

    The square is cut to fit `source`, and `target` holds at least its transpose.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        side = like.lanes
        shape = array_of(builder, args[1]).shape
        rows, columns = (builder.sub(builder.extract_value(shape, k), args[3 + k]) for k in (0, 1))

        def line(
            whole: bool, access: Any, value: Any, array: int, start: Any, k: int, extent: Any
        ) -> Any:
            inside = builder.icmp_signed(">", extent[0], INTP(k))
            index = pack(builder, [builder.add(start[0], INTP(k)), start[1]])
            kinds = like, signature.args[array], types.UniTuple(types.intp, 2), types.intp
            values = [value, args[array], index, builder.select(inside, extent[1], INTP(0))]
            return access(context, builder, like(*kinds[: 4 - whole]), values[: 4 - whole])

        def transpose(whole: bool) -> None:
            tile = [
                builder.extract_value(line(whole, read, None, 1, args[3:], k, (rows, columns)), 0)
                for k in range(side)
            ]
            order = ir.VectorType(INT32, side)
            zipped = [lane // 2 + side * (lane % 2) for lane in range(2 * side)]
            for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles make a transpose
                tile = [
                    builder.shuffle_vector(tile[k], tile[k + side // 2], order(half))
                    for k in range(side // 2)
                    for half in (zipped[:side], zipped[side:])
                ]
            for k, register in enumerate(tile):
                line(whole, write, pack(builder, [register]), 2, args[:2:-1], k, (columns, rows))

        # The masks of a cut square cost more than its shuffles.
        fits = builder.and_(*(builder.icmp_signed(">=", x, INTP(side)) for x in (rows, columns)))
        with builder.if_else(fits) as branches:
            for branch, whole in zip(branches, (True, False), strict=True):
                with branch:
                    transpose(whole)

    return types.none(like, source, target, types.intp, types.intp), generate
