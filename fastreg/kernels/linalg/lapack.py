"""SciPy's BLAS and LAPACK, callable from kernels without allocation."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from ..compiler.codegen import ADDRESS, INTP, array_of, call_llvm, on_stack, raise_if, unpack
from ..compiler.jit import Compiled

#: The largest size or stride that their 32-bit integers hold.
LARGEST_SIZE = 2**31 - 1


def routine(name: str, library: str = "lapack") -> Compiled:
    """A routine such as "gesdd", to call with one tuple of its Fortran arguments.

    Its precision is that of the first float array. Arrays go as pointers to their data (use int32
    for integer results, `info` among them), numbers by reference, and characters as `ord("N")`.
    An integer above `LARGEST_SIZE` raises `OverflowError`.
    """
    symbols = {types.float32: f"fastreg_s{name}", types.float64: f"fastreg_d{name}"}
    for symbol in symbols.values():
        function = symbol.removeprefix("fastreg_")
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", function)
        binding.add_symbol(symbol, address)

    @intrinsic
    def call(typing: Any, arguments: Any) -> Any:
        real = next(a.dtype for a in arguments if getattr(a, "dtype", None) in symbols)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            pointers = []
            for kind, value in zip(arguments, unpack(builder, args[0]), strict=True):
                if isinstance(kind, types.Array):
                    pointer = array_of(builder, value).data
                else:
                    if isinstance(kind, types.Integer):
                        _check_size(context, builder, value, kind)
                    wanted = real if isinstance(kind, types.Float) else types.int32
                    value = context.cast(builder, value, kind, wanted)
                    pointer = on_stack(builder, value)
                pointers.append(builder.bitcast(pointer, ADDRESS))
            call_llvm(builder, symbols[real], ir.VoidType(), *pointers)

        return types.none(arguments), generate

    return call


def _check_size(context: Any, builder: Any, value: Any, kind: Any) -> None:
    size = context.cast(builder, value, kind, types.intp)
    error = OverflowError("the problem is too large for LAPACK, whose sizes must be below 2**31")
    raise_if(context, builder, builder.icmp_signed(">", size, INTP(LARGEST_SIZE)), error)
