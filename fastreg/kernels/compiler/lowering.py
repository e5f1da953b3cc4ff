"""From typed IR to LLVM's, for functions without reference counts.

Numba keeps every variable and every array's fields in memory, and leaves it to LLVM to find the
values again. Here they stay values, so there is far less IR to write, parse and optimise.
"""

import operator
from collections import Counter
from functools import cache, partial
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.callconv import CPUCallConv
from numba.core.cpu import CPUContext
from numba.core.datamodel import ArgPacker
from numba.core.lowering import Lower

from .builder import Declaration, FoldingBuilder
from .builtin_calls import next_in_range, shortcut, start_range
from .codegen import array_of
from .indexing import get_item, is_basic, set_item, sets_one_number
from .inference import remembering

_ARRAY_FIELDS = {"shape": "shape", "strides": "strides", "size": "nitems"}
_OF_ONE_VALUE = {"getattr", "getiter", "iternext", "pair_first", "pair_second", "static_getitem"}
_packer = cache(ArgPacker)


class _Calls(CPUCallConv):
    def _get_arg_packer(self, argtypes: Any) -> Any:
        return _packer(self.context.data_model_manager, tuple(argtypes))

    def decorate_function(
        self, fn: Any, args: Any, fe_argtypes: Any, noalias: bool = False
    ) -> None:
        """Hundreds of arguments go without names."""
        super().decorate_function(fn, (), fe_argtypes, noalias)

    def return_status_propagate(self, builder: Any, status: Any) -> None:
        if not isinstance(builder, FoldingBuilder):
            return super().return_status_propagate(builder, status)
        # With no `try` to look for, an error always returns.
        builder.store(status.excinfoptr, self._get_excinfo_argument(builder.function))
        self._return_errcode_raw(builder, status.code)


class _Context(CPUContext):
    call_conv = property(_Calls)

    def get_function(self, fn: Any, sig: Any, _firstcall: bool = False) -> Any:
        """Numba would reload its registries after each of the many look-ups that fail."""
        return super().get_function(fn, sig, False)

    def declare_function(self, module: Any, fndesc: Any) -> Any:
        if fndesc is self.fndesc:
            return super().declare_function(module, fndesc)
        if fndesc.mangled_name not in module.globals:
            kind = self.call_conv.get_function_type(fndesc.restype, fndesc.argtypes)
            module.add_global(Declaration(module, kind.as_pointer(), fndesc.mangled_name))
        return module.globals[fndesc.mangled_name]


class ValueLower(Lower):
    def init(self) -> None:
        self.context.refresh()
        self.context.__class__ = _Context
        self._typing = remembering(self.context.typing_context)
        assignments = (s for block in self.blocks.values() for s in block.find_insts(ir.Assign))
        self._assignments = Counter(statement.target.name for statement in assignments)
        self._values: dict[str, Any] = {}

    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.builder = FoldingBuilder(self.entry_block)

    def pre_block(self, block: Any) -> None:
        """There is no `try` to find."""

    def lower_inst(self, inst: Any) -> None:
        if not isinstance(inst, ir.Assign):
            return super().lower_inst(inst)
        self.storevar(self.lower_assign(self.typeof(inst.target.name), inst), inst.target.name)

    def getvar(self, name: str) -> Any:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, kind)
        return self.varmap[name]

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """In SSA form, a variable's only assignment comes before every use."""
        if self._assignments[name] == 1 and name not in self.varmap:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def _cast(self, variables: Any, kinds: Any) -> list[Any]:
        return [self._cast_var(*pair) for pair in zip(variables, kinds, strict=True)]

    def _apply(self, function: Any, signature: Any, *variables: Any) -> Any:
        kind = self._typing.resolve_value_type(function)
        chosen = self._typing.resolve_function_type(kind, signature.args, {})
        args = self._cast(variables, signature.args)
        return self.context.get_function(kind, chosen)(self.builder, args)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        if expr.static_rhs is not ir.UNDEFINED:  # a constant exponent
            return super().lower_binop(resty, expr, op)
        signature = self.fndesc.calltypes[expr]
        result = self._apply(op, signature, expr.lhs, expr.rhs)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if is_basic(*signature.args):
            args = self._cast((value, index), signature.args)
            result = get_item(self.context, self.builder, signature, args)
        else:
            result = self._apply(operator.getitem, signature, value, index)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if not sets_one_number(*signature.args):
            return super().lower_setitem(target_var, index_var, value_var, signature)
        args = self._cast((target_var, index_var, value_var), signature.args)
        return set_item(self.context, self.builder, signature, args)

    def _lower_call_normal(self, fnty: Any, expr: Any, signature: Any) -> Any:
        args = partial(self.fold_call_args, fnty, signature, expr.args, expr.vararg, expr.kws)
        if generate := shortcut(getattr(fnty, "typing_key", None), signature.args):
            return generate(self.context, self.builder, args())
        if type(fnty) is types.Dispatcher:
            # Always by its IR: a kernel for one instance gains a fifth from its constant arguments.
            callee = fnty.dispatcher.overloads[signature.args]
            self.context.add_linking_libs([callee.library])
            return self.context.call_internal(self.builder, callee.fndesc, signature, args())
        return super()._lower_call_normal(fnty, expr, signature)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op not in _OF_ONE_VALUE:
            return super().lower_expr(resty, expr)
        kind, value = self.typeof(expr.value.name), partial(self.loadvar, expr.value.name)
        match expr.op:
            case "pair_first" | "pair_second":
                return self.builder.extract_value(value(), int(expr.op == "pair_second"))
            case "getiter" if kind == types.RangeType(types.intp):
                return start_range(self.context, self.builder, value())
            case "iternext" if kind == types.RangeIteratorType(types.intp):
                return next_in_range(self.context, self.builder, value())
            case "getattr" if type(kind) is types.Array and expr.attr in _ARRAY_FIELDS:
                return getattr(array_of(self.builder, value()), _ARRAY_FIELDS[expr.attr])
            case "getattr" if isinstance(kind, types.BaseNamedTuple) and expr.attr in kind.fields:
                place = kind.fields.index(expr.attr)
                field = self.builder.extract_value(value(), place)
                return self.context.cast(self.builder, field, kind[place], resty)
            case "static_getitem" if expr.index_var and is_basic(
                kind, self.typeof(expr.index_var.name)
            ):
                signature = self.fndesc.calltypes[expr]
                return self.lower_getitem(resty, expr, expr.value, expr.index_var, signature)
        return super().lower_expr(resty, expr)
