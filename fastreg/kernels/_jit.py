"""How kernels are compiled.

Every flag is set here, because an unset one is inherited from whichever caller compiles first.
All but `allocating` compile without Numba's reference counting: passing arrays around is then
free, and an accidental allocation (`a[:] = b`, `a + b`) fails to compile. Such a function can
return views only inside a tuple, and only to its own kind.
"""

from collections.abc import Callable
from typing import Any

from numba import njit
from numpy.typing import NDArray

from ._cache import KernelCache

Array = NDArray[Any]
Compiled = Callable[..., Any]

# Fused multiply-adds only: NaN checks and the order of sums stay as written.
_FLAGS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compiler(*, cached: bool = True, **flags: bool) -> Callable[[Compiled], Compiled]:
    def decorate(function: Compiled) -> Compiled:
        dispatcher = njit(**_FLAGS, **flags)(function)
        if cached:
            dispatcher._cache = KernelCache(function)
        return dispatcher

    return decorate


#: Callable from Python and from compiled code.
kernel = _compiler(_nrt=False)
#: As `kernel`, and may allocate and return arrays.
allocating = _compiler(_nrt=True)
#: As `allocating`, for a kernel that takes a user's function, whose edits no cache could see.
higher_order = _compiler(cached=False, _nrt=True)
#: Callable from compiled code alone (from Python it crashes), which makes it quicker to compile.
helper = _compiler(_nrt=False, no_cpython_wrapper=True)
#: As `helper`, and always inlined.
inline = _compiler(_nrt=False, no_cpython_wrapper=True, forceinline=True)
