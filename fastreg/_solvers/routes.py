"""A family's ways to solve a chunk, as a table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def _always(*_: Any) -> bool:
    return True


@dataclass(frozen=True)
class Route(Generic[T]):
    solve: Callable[..., T]
    #: Whether it gives right answers for these arguments.
    able: Callable[..., Any] = _always
    #: Whether it is then faster than the routes after it.
    pays: Callable[..., Any] = _always


class Routes(Generic[T]):
    """Calling it runs the first route that is able and pays. The last must take anything."""

    def __init__(self, **routes: Route[T]) -> None:
        self.routes, self._order = routes, tuple(routes.values())

    def __call__(self, *arguments: Any) -> T:
        for route in self._order:
            if route.able(*arguments) and route.pays(*arguments):
                break
        return route.solve(*arguments)

    @contextmanager
    def forcing(self, name: str) -> Iterator[None]:
        """For tests and benchmarks: take this route wherever it is able, and else the last."""
        usual, forced = self._order, self.routes[name]
        self._order = Route(forced.solve, forced.able), usual[-1]
        try:
            yield
        finally:
            self._order = usual
