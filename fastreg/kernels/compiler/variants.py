"""Single dispatch for compiled functions, which costs the general function no time to compile."""

from collections.abc import Callable
from typing import Any

from numba import types

from .jit import Compiled


def variant(kind: type, general: Compiled) -> Callable[[Compiled], Compiled]:
    """Compiled calls of `general` go to the decorated function if an argument holds a `kind`."""

    def holds(argument: Any) -> bool:
        if isinstance(argument, tuple | list | types.BaseTuple):
            return any(map(holds, argument))
        return isinstance(argument, kind)

    def register(special: Compiled) -> Compiled:
        def redirect(method: str) -> None:
            usual, other = getattr(general, method), getattr(special, method)
            setattr(general, method, lambda args, *rest: (usual, other)[holds(args)](args, *rest))

        redirect("get_call_template")  # for typing a call
        redirect("get_overload")  # for lowering it
        return special

    return register
