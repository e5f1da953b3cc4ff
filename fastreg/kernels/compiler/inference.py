"""Type inference that asks Numba each question once."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types

from .builtin_calls import is_extreme


def _identity(argument: Any) -> Any:
    """Numba's types are unique objects, and a large one is slow to hash."""
    if type(argument) in (tuple, list):
        return type(argument), *map(id, argument)
    if type(argument) is dict:
        return tuple((name, id(kind)) for name, kind in argument.items())
    return id(argument)


def _remembered(resolve: Callable[..., Any]) -> Callable[..., Any]:
    answers: dict[Any, Any] = {}

    def ask(*args: Any, **keywords: Any) -> Any:
        key = tuple(map(_identity, (*args, keywords)))
        if key not in answers:
            # The question is kept too, so that no other object can get the same `id`.
            answers[key] = resolve(*args, **keywords), args, keywords
        return answers[key][0]

    return ask


class _Remembering:
    def __init__(self, context: Any) -> None:
        self._context = context
        self.resolve_function_type = _remembered(self._signature)

    def _signature(self, function: Any, args: Any, keywords: Any) -> Any:
        if keywords or not is_extreme(getattr(function, "typing_key", None), args):
            return self._context.resolve_function_type(function, args, keywords)
        kinds = [*map(types.unliteral, args)]
        return self._context.unify_types(*kinds)(*kinds)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._context, name)
        setattr(self, name, _remembered(member) if name.startswith("resolve_") else member)
        return getattr(self, name)


#: A typing context that keeps its answers until `cache_clear`.
remembering = cache(_Remembering)
