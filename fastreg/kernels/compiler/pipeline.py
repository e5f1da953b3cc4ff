"""Compiler pipelines that optimise a solver once, as a whole.

Numba optimises and emits a callee again at every level of nesting, and unrolls every loop. With
these, a first call takes a third of the time, and the vector loops are no slower.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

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


def _pass_builder(library: Any) -> Any:
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization, tuning.loop_unrolling = True, False
    return binding.create_pass_builder(library._codegen._tm, tuning)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only move variables into registers, which makes the code much smaller to link."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, _pass_builder(self))


class _HelperLibrary(_Library):
    """Stops at LLVM IR, and leaves the rest to the kernel that links it."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Once finalised it is asked to store an environment, for which no memory exists."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # A private function loses the arguments that it never reads: most of a named tuple.
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
                function.name += ".private"  # or the linker would hand it to other callers
        builder = _pass_builder(self)
        builder.getModulePassManager().run(self._final_module, builder)


class HelperCompiler(Compiler):
    library: type[_Library] = _HelperLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        with _rare_collections():
            return super().compile_extra(func)


class KernelCompiler(HelperCompiler):
    library = _KernelLibrary
