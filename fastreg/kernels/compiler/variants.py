"""Single dispatch for compiled functions, which costs the general function no time to compile."""

from collections.abc import Callable
from typing import Any

from numba import types

from .jit import Compiled


def variant(kind: type, general: Compiled) -> Callable[[Compiled], Compiled]:
    """Compiled calls of `general` go to the decorated function if an argument holds a `kind`."""
    # It takes over the variant's overloads, which Python must never reach.
    assert general.targetoptions.get("no_cpython_wrapper"), "only a helper can have variants"

    def holds(argument: Any) -> bool:
        if isinstance(argument, tuple | list | types.BaseTuple):
            return any(map(holds, argument))
        return isinstance(argument, kind)

    def register(special: Compiled) -> Compiled:
        usual = general.get_call_template

        def resolve(args: Any, keywords: dict[str, Any]) -> Any:
            if not holds(args):
                return usual(args, keywords)
            template = special.get_call_template(args, keywords)
            general.overloads.update(special.overloads)  # where the call is looked up to be lowered
            return template

        general.get_call_template = resolve
        return special

    return register
