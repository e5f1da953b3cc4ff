"""The built-in functions that kernels call most, without Numba's detours through memory."""

import operator
import sys
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.cpython.builtins import do_minmax

from .codegen import INTP, array_of, on_stack, raise_if, struct, unpack

_COMPARISONS: dict[Any, Any] = {min: operator.lt, max: operator.gt}


def is_extreme(function: Any, kinds: Any) -> bool:
    """Whether this is `min` or `max` of numbers, which Numba would compile as a function."""
    numbers = all(isinstance(kind, types.Integer | types.Float) for kind in kinds)
    return function in _COMPARISONS and len(kinds) > 1 and numbers


def shortcut(function: Any, kinds: Any) -> Callable[..., Any] | None:
    """What generates a call of `function` from (context, builder, args), if it is one of these."""
    if is_extreme(function, kinds):
        compare = _COMPARISONS[function]
        return lambda context, builder, args: do_minmax(context, builder, kinds, args, compare)
    if function is len and type(kinds[0]) is types.Array and kinds[0].ndim:
        return lambda _, builder, args: builder.extract_value(array_of(builder, args[0]).shape, 0)
    if function is slice and len(kinds) == 2:
        return lambda _, builder, args: _slice(builder, kinds, args)
    if function is range and kinds[0] == types.intp:
        return _range
    return None


def _slice(builder: Any, kinds: Any, args: Any) -> Any:
    ends = zip(args, kinds, (0, sys.maxsize), strict=True)
    start, stop = (INTP(usual) if kind == types.none else end for end, kind, usual in ends)
    return struct(builder, [start, stop, INTP(1)])


def _range(context: Any, builder: Any, args: Any) -> Any:
    return struct(builder, [INTP(0), *args, INTP(1)] if len(args) == 1 else [*args, INTP(1)][:3])


def start_range(context: Any, builder: Any, bounds: Any) -> Any:
    """Numba's iterator: where the next value is, the stop, the step, and where the count is."""
    start, stop, step = unpack(builder, bounds)
    count = builder.sub(stop, start)
    if step != INTP(1):
        is_zero = builder.icmp_signed("==", step, INTP(0))
        raise_if(context, builder, is_zero, ValueError("range() arg 3 must not be zero"))
        sign = builder.select(cgutils.is_neg_int(builder, step), INTP(-1), INTP(1))
        later = builder.sdiv(builder.sub(count, sign), step)
        any_at_all = builder.icmp_signed(">", builder.mul(count, sign), INTP(0))
        count = builder.select(any_at_all, builder.add(later, INTP(1)), INTP(0))
    return struct(builder, [on_stack(builder, start), stop, step, on_stack(builder, count)])


def next_in_range(context: Any, builder: Any, iterator: Any) -> Any:
    """The next value, and whether there is one."""
    value_place, _, step, count_place = unpack(builder, iterator)
    value, count = builder.load(value_place), builder.load(count_place)
    remains = builder.icmp_signed(">", count, INTP(0))
    with builder.if_then(remains):
        builder.store(builder.sub(count, INTP(1), flags=["nsw"]), count_place)
        builder.store(builder.add(value, step), value_place)
    return struct(builder, [value, remains])
