"""The compilers of kernels and helpers: with them a first call takes an eighth of the time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.compiler import Compiler

from .inference import remembering
from .libraries import HelperLibrary, KernelLibrary
from .passes import PLAIN, is_plain

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Compiling makes millions of objects, and scanning them would take a seventh of its time."""
    usual, *older = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *older)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _OBJECTS_BETWEEN_COLLECTIONS:  # or another thread has set it
            gc.set_threshold(usual)


class HelperCompiler(Compiler):
    library: Any = HelperLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        outermost = not remembering.cache_info().currsize
        try:
            with _rare_collections():
                return super().compile_extra(func)
        finally:
            if outermost:  # by the next kernel, a user's code may have changed the answers
                remembering.cache_clear()

    def define_pipelines(self) -> list[Any]:
        return [PLAIN] if is_plain(self.state) else super().define_pipelines()


class KernelCompiler(HelperCompiler):
    library = KernelLibrary
