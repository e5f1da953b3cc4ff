"""The compilers of kernels and of helpers."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.compiler import Compiler

from .inference import remembering
from .libraries import HelperLibrary, KernelLibrary
from .passes import PLAIN, is_plain

# Young objects are scanned while they are in the CPU's cache, and older ones not at all.
_WHILE_COMPILING = 20_000, 1_000_000


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Compiling makes millions of objects, and scanning them would take a seventh of its time."""
    usual = gc.get_threshold()
    gc.set_threshold(*_WHILE_COMPILING)
    try:
        yield
    finally:  # another thread may have set a threshold meanwhile
        changes = zip(gc.get_threshold(), _WHILE_COMPILING, usual, strict=False)
        gc.set_threshold(*(before if now == ours else now for now, ours, before in changes))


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
