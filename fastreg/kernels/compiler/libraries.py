"""Code libraries that link and optimise a solver once, as a whole.

Numba links, optimises and emits a callee again at every level of nesting, and unrolls every loop.
"""

from collections import deque
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary

from .builder import drop_unused

# LLVM's usual passes take quadratic time in a call's arguments, so beyond this many, inlining comes
# first. Smaller kernels keep the usual order, under which some of their loops run faster.
_MANY_ARGUMENTS = 256


class _Library(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        drop_unused(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Nothing is optimised before it is linked."""


class HelperLibrary(_Library):
    """Stops at LLVM IR, and leaves linking and all the rest to the kernel that calls it."""

    _shared_module: Any

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Once finalised it is asked to store an environment, for which no memory exists."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    def _get_module_for_linking(self) -> Any:
        """For callers that Numba compiles in its own way."""
        if self._shared_module is None:
            self._shared_module, others = _link_helpers(self)
            for library in others:
                self._shared_module.link_in(library._get_module_for_linking(), preserve=True)
        return self._shared_module


def _link_helpers(caller: Any) -> tuple[Any, list[Any]]:
    """One module of the helpers that `caller` reaches, and the other libraries that it reaches."""
    reached, modules, others = [caller], deque([binding.parse_assembly("")]), []
    for library in reached:
        if isinstance(library, HelperLibrary):
            modules.append(library._final_module.clone())
        elif library is not caller:
            others.append(library)
            continue
        reached += [new for new in dict.fromkeys(library._linking_libraries) if new not in reached]
    while len(modules) > 1:  # in pairs, since each link scans the whole of its destination
        source = modules.popleft()
        modules[0].link_in(source)
        modules.rotate(-1)
    for function in modules[0].functions:
        if not function.is_declaration and function.linkage == binding.Linkage.external:
            function.linkage = binding.Linkage.linkonce_odr
    return modules[0], others


class KernelLibrary(_Library):
    def finalize(self) -> None:
        helpers, self._linking_libraries = _link_helpers(self)
        self._final_module.link_in(helpers)
        super().finalize()

    def _optimize_final_module(self) -> None:
        # A private function loses the arguments that it never reads: most of a named tuple.
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
                function.name += ".private"  # or the linker would hand it to other callers
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        kinds = (str(function.global_value_type) for function in self._final_module.functions)
        if any(kind.count(",") > _MANY_ARGUMENTS for kind in kinds):
            first = binding.create_new_module_pass_manager()
            first.add_always_inliner_pass()
            first.add_dead_arg_elimination_pass()
            first.run(self._final_module, binding.create_pass_builder(self._codegen._tm, tuning))
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)
