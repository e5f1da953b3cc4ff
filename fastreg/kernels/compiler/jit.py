"""How kernels are compiled.

Every flag is set here, because an unset one is inherited from whichever caller compiles first.
All but `allocating` compile without Numba's reference counting: passing arrays around is then
free, and an accidental allocation (`a[:] = b`, `a + b`) fails to compile. Such a function can
return views only inside a tuple, and only to its own kind.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from numba import config, njit, types
from numba.extending import register_jitable
from numpy.typing import NDArray

from .cache import KernelCache
from .linking import link
from .pipeline import HelperCompiler, KernelCompiler

if config.DISABLE_JIT:
    raise ImportError("fastreg's vector code only runs compiled: unset NUMBA_DISABLE_JIT")

Array = NDArray[Any]
Compiled = Any  # a function, or Numba's dispatcher for one

# Fused multiply-adds only: NaN checks and the order of sums stay as written.
_FLAGS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def _without_literals(resolve: Compiled, args: Any, keywords: dict[str, Any]) -> Any:
    """Numba would compile a callee anew for each constant, such as 0 or True, passed to it."""
    return resolve([*map(_plain, args)], {name: _plain(kind) for name, kind in keywords.items()})


def _plain(kind: Any) -> Any:
    """Text stays constant, since it names a loss."""
    return kind if isinstance(kind, types.StringLiteral) else types.unliteral(kind)


def _with_constant_text(type_of: Compiled, value: Any) -> Any:
    return types.literal(value) if type(value) is str else type_of(value)


def _has_name(dispatcher: Compiled) -> bool:
    module = sys.modules.get(dispatcher.__module__)
    return getattr(module, dispatcher.__qualname__, None) is dispatcher


def _reduce_to_name(dispatcher: Compiled, protocol: int) -> Any:
    """Pickle by name where there is one: by value, a kernel loses its pipeline and its cache."""
    return dispatcher.__qualname__ if _has_name(dispatcher) else dispatcher.__reduce__()


def _linked(dispatcher: Compiled, cached: bool, signature: Any) -> Any:
    args = tuple(getattr(signature, "args", signature))
    return link(dispatcher, args, loadable=cached and _has_name(dispatcher))


def _compiler(
    *, cached: bool = True, forceinline: bool = False, **flags: Any
) -> Callable[[Compiled], Compiled]:
    def decorate(function: Compiled) -> Compiled:
        dispatcher = njit(forceinline=forceinline, **_FLAGS, **flags)(function)
        dispatcher.get_call_template = partial(_without_literals, dispatcher.get_call_template)
        dispatcher.typeof_pyval = partial(_with_constant_text, dispatcher.typeof_pyval)
        dispatcher.__reduce_ex__ = partial(_reduce_to_name, dispatcher)
        if "no_cpython_wrapper" not in flags:
            dispatcher.get_overload = partial(_linked, dispatcher, cached)
        if cached:
            dispatcher._cache = KernelCache(function)
        return dispatcher

    return decorate


#: Callable from Python and from compiled code.
kernel = _compiler(_nrt=False, pipeline_class=KernelCompiler)
#: As `kernel`, for one that costs less than a call.
tiny_kernel = _compiler(_nrt=False, forceinline=True, pipeline_class=KernelCompiler)
#: As `kernel`, and may allocate and return arrays.
allocating = _compiler(_nrt=True)
#: As `allocating`, for a kernel that takes a user's function, whose edits no cache could see.
higher_order = _compiler(cached=False, _nrt=True)
_LINK_ONLY: dict[str, Any] = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "pipeline_class": HelperCompiler,
}
#: Callable from compiled code alone (from Python it crashes), which makes it quicker to compile.
helper = _compiler(cached=False, **_LINK_ONLY)
#: As `helper`, and always inlined.
inline = _compiler(cached=False, forceinline=True, **_LINK_ONLY)
#: The options of `inline`, for Numba's `overload`.
INLINED: dict[str, Any] = {"forceinline": True, **_FLAGS, **_LINK_ONLY}
#: Plain Python when called from Python, and inlined in compiled code.
formula = register_jitable(**INLINED)
