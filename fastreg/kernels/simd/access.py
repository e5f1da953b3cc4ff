"""Loads and stores."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .addressing import element_pointer, read, write
from .kinds import call_llvm, repeat, suffix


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
def list_places(typing: Any, mask: Any, first: Any, out: Any, size: Any) -> Any:
    """Append first + lane to out[:size] for each set lane that fits, and return the new size.

    It has no branch to mispredict. `mask` is one register, and `out` holds 32-bit integers.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen, kind = builder.extract_value(args[0], 0), ir.VectorType(cgutils.int32_t, mask.lanes)
        order = kind(list(range(mask.lanes)))

        def each(value: Any) -> Any:
            return repeat(builder, builder.trunc(value, cgutils.int32_t), mask.lanes)

        name = f"llvm.experimental.vector.compress.{suffix(kind)}"
        packed = call_llvm(builder, name, kind, order, chosen, kind(None))
        found = builder.ctpop(builder.bitcast(chosen, ir.IntType(mask.lanes)))
        end = builder.add(args[3], builder.zext(found, cgutils.intp_t))
        length = context.make_array(out)(context, builder, args[2]).nitems
        fits = builder.icmp_signed("<", order, each(builder.sub(length, args[3])))
        pointer = element_pointer(context, builder, (out, types.intp), args[2:])
        pointer, places = (
            builder.bitcast(pointer, kind.as_pointer()),
            builder.add(packed, each(args[1])),
        )
        name = f"llvm.masked.store.{suffix(kind)}.p0"
        call_llvm(builder, name, ir.VoidType(), places, pointer, cgutils.int32_t(4), fits)
        return builder.select(builder.icmp_signed("<", end, length), end, length)

    return types.intp(mask, types.intp, out, types.intp), generate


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
