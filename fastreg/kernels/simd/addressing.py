"""Code generation for vector loads and stores of (vector, array, index[, count])."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import TypingError, types

from ..compiler.codegen import ADDRESS, INT32, INTP, array_of, call_llvm, check_index, pack, unpack
from .kinds import repeat, suffix


def _indices(context: Any, builder: Any, kind: Any, index: Any) -> list[Any]:
    if not isinstance(kind, types.BaseTuple):
        return [context.cast(builder, index, kind, types.intp)]
    pairs = zip(unpack(builder, index), kind, strict=True)
    return [context.cast(builder, value, part, types.intp) for value, part in pairs]


def element_pointer(context: Any, builder: Any, kinds: Any, args: Any) -> Any:
    """The address of array[index], given (array, index)."""
    array = array_of(builder, args[0])
    *leading, last = _indices(context, builder, kinds[1], args[1])
    assert len(leading) + 1 == kinds[0].ndim
    row = builder.bitcast(array.data, ADDRESS)
    for axis, position in enumerate(leading):
        row = builder.gep(row, [builder.mul(position, builder.extract_value(array.strides, axis))])
    return builder.gep(builder.bitcast(row, array.data.type), [last])


def _check_bounds(context: Any, builder: Any, kinds: Any, args: Any) -> None:
    length = INTP(kinds[0].lanes * kinds[0].registers)
    if len(args) == 4:
        length = builder.select(builder.icmp_signed("<", args[3], length), args[3], length)
    shape = unpack(builder, array_of(builder, args[1]).shape)
    first = _indices(context, builder, kinds[2], args[2])
    last = builder.add(first[-1], builder.sub(length, INTP(1)))
    with builder.if_then(builder.icmp_signed(">", length, INTP(0))):
        for position, size in zip([*first, last], [*shape, shape[-1]], strict=True):
            check_index(context, builder, position, size)


def _registers(context: Any, builder: Any, kinds: Any, args: Any) -> Iterator[tuple[Any, Any, Any]]:
    """For each register: its address, its alignment, and its mask (None if it is whole)."""
    if not isinstance(kinds[1].dtype, types.Float):
        raise TypingError(
            f"kernels need float arrays, not {kinds[1].dtype}: use .astype(np.float64)"
        )
    if context.enable_boundscheck:
        _check_bounds(context, builder, kinds, args)
    lanes = kinds[0].lanes
    start = element_pointer(context, builder, kinds[1:], args[1:])
    stored = ir.VectorType(context.get_data_type(kinds[1].dtype), lanes)
    for offset in range(0, lanes * kinds[0].registers, lanes):
        pointer = builder.bitcast(builder.gep(start, [INTP(offset)]), stored.as_pointer())
        mask = None
        if len(args) == 4:
            position = ir.VectorType(INTP, lanes)(list(range(offset, offset + lanes)))
            mask = builder.icmp_signed("<", position, repeat(builder, args[3], lanes))
        yield pointer, INT32(kinds[1].dtype.bitwidth // 8), mask


def _convert(builder: Any, value: Any, kind: Any) -> Any:
    if value.type == kind:
        return value
    return (builder.fpext if kind.element == ir.DoubleType() else builder.fptrunc)(value, kind)


def read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    parts = []
    for pointer, alignment, mask in _registers(context, builder, signature.args, args):
        stored = pointer.type.pointee
        if mask is None:
            value = builder.load(pointer, align=alignment.constant)
        else:
            name = f"llvm.masked.load.{suffix(stored)}.p0"
            value = call_llvm(builder, name, stored, pointer, alignment, mask, stored(None))
        parts.append(_convert(builder, value, signature.args[0].register))
    return pack(builder, parts)


def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
    places = _registers(context, builder, signature.args, args)
    for k, (pointer, alignment, mask) in enumerate(places):
        value = _convert(builder, builder.extract_value(args[0], k), pointer.type.pointee)
        if mask is None:
            builder.store(value, pointer, align=alignment.constant)
        else:
            name = f"llvm.masked.store.{suffix(value.type)}.p0"
            call_llvm(builder, name, ir.VoidType(), value, pointer, alignment, mask)
