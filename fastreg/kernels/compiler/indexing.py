"""Numba's basic indexing, in a fifth of the instructions, for code without reference counts."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.np.arrayobj import fix_integer_index

from .codegen import INTP, array_of, bare_view, check_index, unpack


def _parts(index_kind: Any) -> Any:
    return index_kind if isinstance(index_kind, types.BaseTuple) else [index_kind]


def is_basic(kind: Any, index_kind: Any) -> bool:
    """Whether this is an array, indexed only by integers, None and slices without a step."""
    return type(kind) is types.Array and all(
        isinstance(part, types.Integer | types.NoneType)
        or (isinstance(part, types.SliceType) and not part.has_step)
        for part in _parts(index_kind)
    )


def sets_one_number(kind: Any, index_kind: Any, value_kind: Any) -> bool:
    integers = [isinstance(part, types.Integer) for part in _parts(index_kind)]
    is_number = isinstance(value_kind, types.Number | types.Boolean)
    return is_number and type(kind) is types.Array and integers == [True] * kind.ndim


def _at_least_zero(builder: Any, value: Any) -> Any:
    return builder.select(builder.icmp_signed("<", value, INTP(0)), INTP(0), value)


def _bound(context: Any, builder: Any, bound: Any, size: Any) -> Any:
    bound = fix_integer_index(context, builder, types.intp, bound, size)
    return builder.select(
        builder.icmp_signed(">=", bound, size), size, _at_least_zero(builder, bound)
    )


def _locate(context: Any, builder: Any, kinds: Any, args: Any) -> tuple[Any, list[Any], list[Any]]:
    """The address, shape and strides of array[index], given (array, index)."""
    array = array_of(builder, args[0])
    axes = zip(unpack(builder, array.shape), unpack(builder, array.strides), strict=True)
    index = unpack(builder, args[1]) if isinstance(kinds[1], types.BaseTuple) else [args[1]]
    first: list[Any] = []
    kept = []
    for kind, part in zip(_parts(kinds[1]), index, strict=True):
        if kind == types.none:
            kept.append((INTP(1), INTP(0)))
            continue
        size, stride = next(axes)
        if isinstance(kind, types.SliceType):
            start, stop = (_bound(context, builder, end, size) for end in unpack(builder, part, 2))
            kept.append((_at_least_zero(builder, builder.sub(stop, start)), stride))
        else:
            start = fix_integer_index(context, builder, kind, part, size)
            if context.enable_boundscheck:
                check_index(context, builder, start, size, len(first))
        first.append(start)
    kept += axes
    first += [INTP(0)] * (kinds[0].ndim - len(first))
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, first)
    return pointer, [size for size, _ in kept], [stride for _, stride in kept]


def get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, shape, strides = _locate(context, builder, signature.args, args)
    kind = signature.args[0]
    if shape:
        return bare_view(context, builder, signature.return_type, pointer, shape, strides)
    return context.unpack_value(builder, kind.dtype, pointer, None if kind.aligned else 1)


def set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind, _, value_kind = signature.args
    pointer, _, _ = _locate(context, builder, signature.args, args)
    value = context.cast(builder, args[2], value_kind, kind.dtype)
    context.pack_value(builder, kind.dtype, value, pointer, None if kind.aligned else 1)
