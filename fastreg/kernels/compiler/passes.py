"""A short list of Numba's passes, for the plain functions that nearly all kernels are.

The full list looks for closures and array expressions, and works out a dozen times when each
variable dies, which matters only to reference counts.
"""

import inspect
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.analysis import dead_branch_prune, rewrite_semantic_constants
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.rewrites import rewrite_registry
from numba.core.ssa import reconstruct_ssa
from numba.core.transforms import canonicalize_cfg

from .inference import remembering
from .lowering import ValueLower

_NEED_MORE_PASSES = {"hasattr", "isinstance", "literal_unroll", "literally"}
_register = register_pass(mutates_CFG=True, analysis_only=False)


def is_plain(state: Any) -> bool:
    """Whether it has no reference counts, debug information, closure, `yield`, `try` or `with`."""
    code = state.func_id.code
    return not (
        state.flags.nrt
        or state.flags.debuginfo
        or code.co_exceptiontable
        or state.func_id.is_generator
        or any(map(inspect.iscode, code.co_consts))
        or _NEED_MORE_PASSES.intersection(code.co_names)
    )


@_register
class _Simplify(FunctionPass):
    _name = "fastreg_simplify"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        function.blocks, function.generator_info = canonicalize_cfg(function.blocks), None
        rewrite_semantic_constants(function, state.args)
        dead_branch_prune(function, state.args)
        for kind in rewrite_registry.rewrites["before-inference"]:
            rewrite = kind(state)
            for label in function.blocks:
                while rewrite.match(function, function.blocks[label], None, None):
                    function.blocks[label] = rewrite.apply()
        dead_branch_prune(function, state.args)
        function._definitions = build_definitions(reconstruct_ssa(function).blocks)
        dead_branch_prune(function, state.args)
        return True


@_register
class _Infer(typed_passes.NopythonTypeInference):
    _name = "fastreg_infer"

    def run_pass(self, state: Any) -> bool:
        context = state.typingctx
        state.typingctx = remembering(context)
        super().run_pass(state)
        state.typingctx = context
        function = typed_passes.PreLowerStripPhis()._strip_phi_nodes(state.func_ir)
        function._definitions = build_definitions(function.blocks)
        return True


@_register
class _Lower(typed_passes.NativeLowering):
    _name = "fastreg_lower"
    lowering_class = ValueLower


PLAIN = PassManager("nopython")
for _pass in (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    _Simplify,
    untyped_passes.RewriteDynamicRaises,
    _Infer,
    typed_passes.InlineOverloads,
    _Lower,
    typed_passes.NoPythonBackend,
):
    PLAIN.add_pass(_pass, _pass.name())
PLAIN.finalize()
