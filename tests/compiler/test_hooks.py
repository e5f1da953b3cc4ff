"""The private parts of Numba that `kernels/compiler` uses. Look here first if a new Numba fails."""

import re
import tomllib
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name

import numba
import numpy as np
import pytest
from packaging.requirements import Requirement

from fastreg.kernels.compiler import cache, codegen, libraries
from fastreg.kernels.compiler.jit import helper, kernel

ROOT = Path(__file__).parents[2]
#: What is called or overridden. An override of a method that has gone would fail silently.
HOOKS = {
    "numba.core.caching:FunctionCache": "cache_path load_overload save_overload",
    "numba.core.caching:IndexDataCacheFile": "save load _dump _load_data _save_data",
    "numba.core.codegen:JITCodeLibrary": "add_ir_module codegen create_ir_module finalize "
    "enable_object_caching get_pointer_to_function _ensure_finalized _get_module_for_linking "
    "_optimize_final_module _optimize_functions",
    "numba.core.codegen": "get_host_cpu_features",
    "numba.core.compiler:Compiler": "compile_extra define_pipelines",
    "numba.core.compiler:CompileResult": "_find_referenced_environments",
    "numba.core.dispatcher:Dispatcher": "get_call_template get_overload typeof_pyval",
    "numba.core.environment:Environment": "consts env_name _memo",
    "numba.np.ufunc.wrappers:GufWrapperCache": "load_overload",
    "numba.core.analysis": "dead_branch_prune rewrite_semantic_constants",
    "numba.core.compiler_machinery": "FunctionPass PassManager register_pass",
    "numba.core.ir_utils": "build_definitions",
    "numba.core.rewrites:rewrite_registry": "rewrites",
    "numba.core.ssa": "reconstruct_ssa",
    "numba.core.transforms": "canonicalize_cfg",
    "numba.core.untyped_passes": "FixupArgs RewriteDynamicRaises TranslateByteCode",
    "numba.core.typed_passes": "InlineOverloads NopythonTypeInference NoPythonBackend",
    "numba.core.typed_passes:NativeLowering": "lowering_class",
    "numba.core.typed_passes:PreLowerStripPhis": "_strip_phi_nodes",
    "numba.core.lowering:Lower": "fold_call_args getvar init loadvar lower_assign lower_binop "
    "lower_expr lower_getitem lower_inst lower_setitem pre_block setup_function storevar "
    "_cast_var _lower_call_normal",
    "numba.core.cgutils": "alloca_once alloca_once_value do_boundscheck get_item_pointer "
    "is_neg_int get_or_insert_function if_unlikely make_anonymous_struct pack_array unpack_tuple",
    "numba.core.cpu:CPUContext": "add_dynamic_addr add_linking_libs call_conv call_internal "
    "cast declare_env_global "
    "declare_function enable_boundscheck get_function insert_user_function make_tuple pack_value "
    "refresh remove_user_function unpack_value",
    "numba.core.callconv:CPUCallConv": "return_status_propagate return_user_exc "
    "decorate_function _get_arg_packer _get_excinfo_argument _return_errcode_raw",
    "numba.core.datamodel": "ArgPacker",
    "numba.cpython.builtins": "do_minmax",
    "numba.core.imputils": "lower_constant",
    "numba.np.arrayobj": "fix_integer_index",
    "llvmlite.ir:IRBuilder": "extract_value insert_value _insert",
    "llvmlite.binding": "add_symbol create_new_module_pass_manager create_pass_builder "
    "create_pipeline_tuning_options",
}


@pytest.mark.parametrize("owner", HOOKS)
def test_each_hook_is_where_it_was(owner):
    missing = [name for name in HOOKS[owner].split() if not hasattr(resolve_name(owner), name)]
    assert not missing, f"Numba {numba.__version__} moved these from {owner}: see kernels/compiler"


def test_an_array_has_the_fields_that_it_had():
    model = numba.core.datamodel.default_manager[numba.float64[:]]
    assert model._fields == codegen.ArrayFields._fields


def test_the_hooks_take_effect(tmp_path, monkeypatch):
    @helper
    def callee(x, factor):
        return x * factor

    @kernel
    def caller(x):
        return callee(x[0], 2) + callee(x[1], 3)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache.FunctionCache, "_index_key", lambda *_: "key")
    assert caller(np.ones(2)) == 5
    (compiled,), (linked,) = caller.overloads.values(), callee.overloads.values()
    assert type(compiled.library) is libraries.KernelLibrary, "the pipeline was not used"
    assert type(linked.library) is libraries.HelperLibrary, "the pipeline was not used"
    assert "NRT_incref" not in caller.inspect_llvm(compiled.signature.args), "_nrt was ignored"
    assert [*map(attrgetter("suffix"), tmp_path.rglob("*.nb?"))] == [".nbc"], "the cache is Numba's"


def test_no_other_folder_has_a_hook():
    private = re.compile(
        r"numba\.(core|np)\b|from numba import .*\b(core|np)\b|make_array|call_conv"
        r"|pass_manager|pass_builder|get_call_template|typeof_pyval|\._cache\b"
    )
    for path in (ROOT / "fastreg").rglob("*.py"):
        assert path.parent.name == "compiler" or not private.search(path.read_text("utf-8")), path


def test_numba_is_capped_at_the_series_that_is_tested():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = (r.specifier for r in map(Requirement, needed) if r.name == "numba")
    major, minor = numba.version_info.short
    assert numba.__version__ in allowed and f"{major}.{minor + 1}.0" not in allowed
