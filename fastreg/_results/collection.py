"""A result as one Dask collection, even if its arrays are in memory.

Dask would otherwise rebuild it from its fields alone, without its loss and its columns' names.
"""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Self

from .._inputs.containers import is_lazy

#: A function and its last arguments, with which Dask finishes a collection.
Finish = tuple[Callable[..., Any], tuple[Any, ...]]


class DaskCollection:
    def _lazy_fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if is_lazy(value)}

    def _with(self, fields: Mapping[str, Any]) -> Self:
        result = copy(self)
        vars(result).update(fields)
        return result

    def __dask_graph__(self) -> Any:
        from dask.highlevelgraph import HighLevelGraph

        return HighLevelGraph.merge(*(a.__dask_graph__() for a in self._lazy_fields().values()))

    def __dask_keys__(self) -> list[Any]:
        return [array.__dask_keys__() for array in self._lazy_fields().values()]

    def __dask_layers__(self) -> list[str]:
        return [array.name for array in self._lazy_fields().values()]

    def __dask_tokenize__(self) -> Any:
        from dask.base import normalize_token

        return type(self).__name__, normalize_token(vars(self))

    @property
    def __dask_optimize__(self) -> Any:
        from dask.array import Array

        return Array.__dask_optimize__

    @property
    def __dask_scheduler__(self) -> Any:
        from dask.array import Array

        return Array.__dask_scheduler__

    def __dask_postcompute__(self) -> Finish:
        steps = {name: array.__dask_postcompute__() for name, array in self._lazy_fields().items()}
        return self._with(dict.fromkeys(steps))._computed, (steps,)

    def __dask_postpersist__(self) -> Finish:
        steps = {name: array.__dask_postpersist__() for name, array in self._lazy_fields().items()}
        return self._with(dict.fromkeys(steps))._persisted, (steps,)

    def _computed(self, blocks: list[Any], steps: dict[str, Finish]) -> Self:
        pairs = zip(steps.items(), blocks, strict=True)
        return self._with({name: join(own, *rest)[()] for (name, (join, rest)), own in pairs})

    def _persisted(self, graph: Any, steps: dict[str, Finish], **options: Any) -> Self:
        return self._with(
            {name: make(graph, *rest, **options) for name, (make, rest) in steps.items()}
        )
