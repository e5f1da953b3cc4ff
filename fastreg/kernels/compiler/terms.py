"""Losses and penalties as compile-time types.

A kernel that takes a `Term` is compiled, and cached, once for each class of it. The term's methods
are inlined there, so the abstraction costs nothing at run time.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import get_annotations, isfunction
from operator import itemgetter
from typing import Any, ClassVar, Self

from numba import TypingError, types
from numba.core.imputils import lower_constant
from numba.extending import (
    intrinsic,
    models,
    overload,
    overload_method,
    register_model,
    typeof_impl,
)

from .callbacks import ALIVE
from .codegen import INTP, unpack
from .jit import INLINED, Compiled, inline


class Term(tuple[Any, ...]):
    """A record whose annotated fields and whose methods are available in compiled code."""

    _fields: ClassVar[tuple[str, ...]] = ()
    _methods: ClassVar[set[str]] = set()
    #: What it was made from, which is how it is compared, printed and pickled.
    _arguments: tuple[Any, ...]

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(get_annotations(cls))
        for place, name in enumerate(cls._fields):
            setattr(cls, name, property(itemgetter(place)))
        for name, member in vars(cls).items():
            if isfunction(member) and name not in Term._methods:
                Term._methods.add(name)
                _compile_on_demand(member)

    def __new__(cls, *fields: Any, arguments: tuple[Any, ...] | None = None) -> Self:
        term = super().__new__(cls, fields)
        term._arguments = fields if arguments is None else arguments
        return term

    def _asdict(self) -> dict[str, Any]:
        """By this method Numba tells tuples of one class from those of another."""
        return dict(zip(self._fields, self, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.__reduce__() == other.__reduce__()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._arguments)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments))})"


class _TermType(types.NamedTuple):
    def __bool__(self) -> bool:
        """Numba would take one without fields for the absence of a method's owner."""
        return True


register_model(_TermType)(models.TupleModel)


@typeof_impl.register(Term)
def _type_of_term(term: Term, context: Any) -> _TermType:
    return _TermType(tuple(typeof_impl(field, context) for field in term), type(term))


@lower_constant(_TermType)
def _constant_term(context: Any, builder: Any, kind: _TermType, term: Term) -> Any:
    """A callback's address is marked as this process's, so that Numba never caches it."""
    fields = [
        builder.ptrtoint(context.add_dynamic_addr(builder, field, "a callback"), INTP)
        if isinstance(field, int) and field in ALIVE
        else context.get_constant_generic(builder, part, field)
        for part, field in zip(kind, term, strict=True)
    ]
    return context.make_tuple(builder, kind, fields)


def _compile_on_demand(model: Callable[..., Any]) -> None:
    """Serve every method of this name. All must take as many arguments as this one."""

    @overload_method(_TermType, model.__name__, jit_options=INLINED, strict=False)
    @wraps(model)
    def method(term: Any, *args: Any) -> Any:
        return getattr(term.instance_class, model.__name__, None)


def by_class(functions: Mapping[Any, Callable[..., Any]]) -> Compiled:
    """For compiled code: the first of `functions` whose key fits the call's first argument.

    A key is a class of terms or of named tuples, or a class of Numba's types. Only the function
    that is chosen is compiled.
    """

    def dispatch(first: Any, *rest: Any) -> Any:
        raise TypeError("only compiled code can call this")

    @overload(dispatch, jit_options=INLINED, strict=False)
    def choose(first: Any, *rest: Any) -> Any:
        kind = getattr(first, "instance_class", type(first))
        chosen = next(function for key, function in functions.items() if issubclass(kind, key))
        if isfunction(chosen):
            chosen = inline(chosen)
        return lambda first, *rest: chosen(first, *rest)

    return dispatch


def resolver(names: Mapping[str | None, Term], family: type[Term]) -> Compiled:
    """For public kernels: the term that an argument is, or that it names by a constant."""

    @intrinsic(prefer_literal=True)
    def resolve(typing: Any, given: Any) -> Any:
        if isinstance(given, _TermType) and issubclass(given.instance_class, family):
            return given(given), lambda context, builder, _, args: args[0]
        name = None if given == types.none else getattr(given, "literal_value", given)
        if name not in names:
            raise TypingError(
                f"a {family.__name__.lower()} must be one of {list(names)}, written out, or an "
                f"object made outside the compiled function, but got {name}"
            )
        kind = typing.resolve_value_type(names[name])
        return kind(given), lambda context, builder, *_: context.get_constant_generic(
            builder, kind, names[name]
        )

    return resolve


@intrinsic
def assemble(typing: Any, cls: Any, fields: Any) -> Any:
    """In compiled code, the term of this class with this tuple of fields."""
    kind = _TermType(tuple(fields), cls.instance_class)
    return kind(cls, fields), lambda context, builder, _, args: context.make_tuple(
        builder, kind, unpack(builder, args[1])
    )
