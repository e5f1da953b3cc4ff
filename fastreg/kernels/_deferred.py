"""Compiles a helper only as far as LLVM IR, and leaves the rest to the kernel that links it.

Numba otherwise optimises and emits a callee again at every level of nesting, which makes a deep
solver take several times as long to compile.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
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


class LinkOnlyCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
