"""Users' functions, called by address.

The kernel that calls one is then the same for all of them, so it compiles once and is cached.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import NumbaError, cfunc, njit, types
from numba.core.codegen import JITCodeLibrary
from numba.extending import intrinsic

from .codegen import INTP, array_of
from .jit import Compiled
from .pipeline import HelperCompiler

_DOUBLES = types.CPointer(types.float64)
_SIGNATURE = types.void(_DOUBLES, _DOUBLES, types.intp, types.intp)
#: Callbacks by address, which may be held for as long as the process lives.
ALIVE: dict[int, Any] = {}
# From the C calling convention to Numba's.
_ADAPTER = """
declare i32 @OURS(ptr, ptr, double)
define linkonce_odr double @fastreg.exp(double %x) alwaysinline {
  %place = alloca double
  %error = alloca ptr
  call i32 @OURS(ptr %place, ptr %error, double %x)
  %result = load double, ptr %place
  ret double %result
}
"""


def inlinable(name: str, function: Any) -> Compiled:
    """The user's function without Numba's checks for division by 0, which prevent vectors."""
    if not callable(function):
        raise TypeError(f"{name} must be an @njit function, but got {function!r}")
    return njit(error_model="numpy", forceinline=True)(getattr(function, "py_func", function))


def _linking(exp: Compiled) -> type[HelperCompiler]:
    """A compiler that inlines `exp` in place of the C library's, which takes no vectors."""

    class Library(JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            for called in [f for f in self._final_module.functions if f.name == "llvm.exp.f64"]:
                exp.compile((types.float64,))
                ours, called.name = exp.overloads[types.float64,], "fastreg.exp"
                adapter = _ADAPTER.replace("OURS", ours.fndesc.llvm_func_name)
                self._final_module.link_in(binding.parse_assembly(adapter))
                self._final_module.link_in(ours.library._get_module_for_linking(), preserve=True)
            super()._optimize_final_module()

    return type("Compiler", (HelperCompiler,), {"library": Library})


def address_of(loop: Callable[..., None], exp: Compiled, expected: str) -> int:
    """Compile `loop(pointer, pointer, rows, columns)`, over float64, for `call_back`."""
    try:
        compiled = cfunc(_SIGNATURE, pipeline_class=_linking(exp), error_model="numpy")(loop)
    except (NumbaError, TypeError) as error:
        raise TypeError(f"{expected}, but Numba cannot compile it as one") from error
    ALIVE[compiled.address] = compiled
    return compiled.address


@intrinsic
def call_back(typing: Any, address: Any, first: Any, second: Any, rows: Any, columns: Any) -> Any:
    """Call the loop at `address` on the memory of two float64 arrays."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = [array_of(builder, array).data for array in args[1:3]]
        kind = ir.FunctionType(ir.VoidType(), [values[0].type] * 2 + [INTP] * 2)
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), [*values, *args[3:]])

    return types.none(types.intp, first, second, types.intp, types.intp), generate
