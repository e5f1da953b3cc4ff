"""How users' compiled code calls a kernel.

Numba copies a callee's IR into its caller and optimises it again, which takes seconds for a solver.
Here a large kernel is called where it lies, by a symbol.

A caller that Numba caches on disk must find that symbol in the next process, and must not outlive
the kernels that it was compiled with. Numba pickles the environments that a function refers to,
through any depth of calls, so each call refers to one whose unpickling sees to both.
"""

import copy
import pickle
from functools import cache
from itertools import islice
from typing import Any

from llvmlite import binding
from numba.core.environment import Environment
from numba.np.ufunc.wrappers import GufWrapperCache

from .cache import SOURCE_STAMP, digest, is_cacheable
from .libraries import HelperLibrary

# A kernel with more basic blocks than this gains nothing from being inlined or specialised.
_MOST_BLOCKS_TO_COPY = 150


class _Dependency(Environment):
    """On this version of the kernels and, if one is given, on its machine code."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (SOURCE_STAMP, pickle.dumps(self.consts))


def _restore(stamp: str, pickled: bytes) -> _Dependency:
    """Users' caches hold this function's name and arguments, so they must never change."""
    if stamp != SOURCE_STAMP:
        # A gufunc's loop is cached apart from its body, and would go on calling the old one.
        GufWrapperCache.load_overload = lambda *_: None
        raise OSError("compiled with other kernels")  # which Numba takes for a missing entry
    return _dependency(*pickle.loads(pickled))


def _symbol(kernel: Any, args: Any) -> str:
    return f"{kernel.__module__}.{kernel.__name__}.{digest(args)}"


@cache
def _dependency(*overload: Any) -> _Dependency:
    dependency = _Dependency(globals())
    dependency.consts.extend(overload)
    dependency.env_name = f"_ZN08NumbaEnv.{_symbol(*overload) if overload else 'fastreg'}"
    Environment._memo[dependency.env_name] = dependency
    if overload:
        kernel, args = overload
        kernel.compile(args)
        compiled = kernel.overloads[args]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        binding.add_symbol(_symbol(kernel, args), address)
    return dependency


def _referring_to(context: Any, dependency: _Dependency) -> HelperLibrary:
    library = HelperLibrary(context.codegen(), dependency.env_name)
    module = library.create_ir_module(dependency.env_name)
    context.declare_env_global(module, dependency.env_name)
    library.add_ir_module(module)
    return library


def _is_large(compiled: Any) -> bool:
    functions = compiled.library._get_module_for_linking().functions
    wrapper = compiled.fndesc.llvm_cpython_wrapper_name
    blocks = (
        block for function in functions if function.name != wrapper for block in function.blocks
    )
    return any(True for _ in islice(blocks, _MOST_BLOCKS_TO_COPY, None))


@cache
def link(kernel: Any, args: Any, loadable: bool) -> Any:
    """Tell Numba how to call this overload. `loadable` is whether another process could find it."""
    compiled, context = kernel.overloads[args], kernel.targetctx
    callee = copy.copy(compiled.fndesc)
    if loadable and not callee.inline and is_cacheable(args) and _is_large(compiled):
        callee.mangled_name = _symbol(kernel, args)
        libraries = [_referring_to(context, _dependency(kernel, args))]
    else:
        libraries = [_referring_to(context, _dependency()), compiled.library]
    context.remove_user_function(compiled.entry_point)
    context.insert_user_function(compiled.entry_point, callee, libraries)
    return compiled.entry_point
