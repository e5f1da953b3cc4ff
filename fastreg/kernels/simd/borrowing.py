"""Passing arrays to a user's function without counting references, which takes atomic steps."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import array_of, bare_view, unpack


@intrinsic
def borrowed(typing: Any, values: Any) -> Any:
    """The same tuple, whose arrays own nothing: their owners must outlive it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        for k, kind in enumerate(values):
            if isinstance(kind, types.Array) and kind.ndim:
                array = array_of(builder, builder.extract_value(result, k))
                layout = unpack(builder, array.shape), unpack(builder, array.strides)
                view = bare_view(context, builder, kind, array.data, *layout)
                result = builder.insert_value(result, view, k)
        context.nrt.incref(builder, values, result)
        return result

    return values(values), generate
