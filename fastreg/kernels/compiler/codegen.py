"""What intrinsics need from Numba's code generator, beyond `numba.extending` and llvmlite's IR."""

from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.np.arrayobj import populate_array

INT32, INTP, ADDRESS = cgutils.int32_t, cgutils.intp_t, cgutils.voidptr_t
pack, unpack, on_stack = cgutils.pack_array, cgutils.unpack_tuple, cgutils.alloca_once_value
check_index = cgutils.do_boundscheck


def cpu_features() -> list[str]:
    """Those that Numba compiles for, such as "+avx"."""
    return (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
        ","
    )


def array_of(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An array's `data`, `shape`, `strides`, `itemsize` and `nitems`."""
    return context.make_array(kind)(context, builder, value)


def element_of(context: Any, builder: Any, kind: Any, value: Any, index: list[Any]) -> Any:
    array, checked = array_of(context, builder, kind, value), context.enable_boundscheck
    return builder.load(
        cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)
    )


def bare_view(
    context: Any, builder: Any, kind: Any, data: Any, shape: Any, strides: Any = None
) -> Any:
    """An array that owns nothing, so that it is safe with and without reference counting."""
    array = context.make_array(kind)(context, builder)
    itemsize = INTP(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    if strides is None:
        strides = [itemsize]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
    data = builder.bitcast(data, array.data.type)
    populate_array(array, data, shape, strides, itemsize, meminfo=None)
    return array._getvalue()


def call_llvm(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


def raise_if(context: Any, builder: Any, condition: Any, error: Exception) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, type(error), error.args)
