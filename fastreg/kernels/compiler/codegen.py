"""What intrinsics need from Numba's code generator, beyond `numba.extending` and llvmlite's IR."""

from functools import partial, reduce
from typing import Any, NamedTuple

from llvmlite import ir
from numba import config
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

INT32, INTP, ADDRESS = cgutils.int32_t, cgutils.intp_t, cgutils.voidptr_t
pack, unpack, on_stack = cgutils.pack_array, cgutils.unpack_tuple, cgutils.alloca_once_value
struct, check_index = cgutils.make_anonymous_struct, cgutils.do_boundscheck


def cpu_features() -> list[str]:
    """Those that Numba compiles for, such as "+avx"."""
    return (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
        ","
    )


class ArrayFields(NamedTuple):
    """An array as Numba holds it."""

    meminfo: Any
    parent: Any
    nitems: Any
    itemsize: Any
    data: Any
    shape: Any
    strides: Any


def array_of(builder: Any, value: Any) -> ArrayFields:
    return ArrayFields(*unpack(builder, value))


def element_of(context: Any, builder: Any, kind: Any, value: Any, index: list[Any]) -> Any:
    array, checked = array_of(builder, value), context.enable_boundscheck
    return builder.load(
        cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)
    )


def bare_view(
    context: Any, builder: Any, kind: Any, data: Any, shape: Any, strides: Any = None
) -> Any:
    """An array that owns nothing, so that it is safe with and without reference counting."""
    element = context.get_data_type(kind.dtype)
    itemsize, nothing = INTP(context.get_abi_sizeof(element)), ADDRESS(None)
    if strides is None:
        strides = [itemsize]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
    nitems = reduce(partial(builder.mul, flags=["nsw"]), shape, INTP(1))
    data = builder.bitcast(data, element.as_pointer())
    shape, strides = (pack(builder, each, INTP) for each in (shape, strides))
    return struct(builder, ArrayFields(nothing, nothing, nitems, itemsize, data, shape, strides))


def call_llvm(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


def raise_if(context: Any, builder: Any, condition: Any, error: Exception) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, type(error), error.args)
