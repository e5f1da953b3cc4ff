"""From typed IR to LLVM's, for functions without reference counts.

Numba keeps every variable and every array's fields in memory, and leaves it to LLVM to find the
values again. Here they stay values, so there is far less IR to write, parse and optimise.
"""

import operator
import sys
from collections import Counter
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.callconv import CPUCallConv
from numba.core.cpu import CPUContext
from numba.core.lowering import Lower

from .builder import FoldingBuilder
from .codegen import INTP, array_of, struct
from .indexing import get_item, is_basic, set_item, sets_one_number
from .inference import remembering

_ARRAY_FIELDS = {"shape": "shape", "strides": "strides", "size": "nitems"}


class _Calls(CPUCallConv):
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
        return module.globals.get(fndesc.mangled_name) or super().declare_function(module, fndesc)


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
        function, kinds = getattr(fnty, "typing_key", None), signature.args
        if function is len and type(kinds[0]) is types.Array and kinds[0].ndim:
            (array,) = self.fold_call_args(fnty, signature, expr.args, expr.vararg, expr.kws)
            return self.builder.extract_value(array_of(self.builder, array).shape, 0)
        if function is slice and len(kinds) == 2:
            given = self.fold_call_args(fnty, signature, expr.args, expr.vararg, expr.kws)
            ends = zip(given, kinds, (0, sys.maxsize), strict=True)
            start, stop = (INTP(usual) if kind == types.none else end for end, kind, usual in ends)
            return struct(self.builder, [start, stop, INTP(1)])
        return super()._lower_call_normal(fnty, expr, signature)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op not in ("getattr", "static_getitem", "pair_first", "pair_second"):
            return super().lower_expr(resty, expr)
        kind = self.typeof(expr.value.name)
        if isinstance(kind, types.Pair):
            return self.builder.extract_value(
                self.loadvar(expr.value.name), int(expr.op == "pair_second")
            )
        if expr.op == "getattr":
            if type(kind) is types.Array and expr.attr in _ARRAY_FIELDS:
                array = array_of(self.builder, self.loadvar(expr.value.name))
                return getattr(array, _ARRAY_FIELDS[expr.attr])
            if isinstance(kind, types.BaseNamedTuple) and expr.attr in kind.fields:
                place = kind.fields.index(expr.attr)
                field = self.builder.extract_value(self.loadvar(expr.value.name), place)
                return self.context.cast(self.builder, field, kind[place], resty)
        elif type(kind) is types.Array and expr.index_var and not isinstance(expr.index, str):
            signature = self.fndesc.calltypes[expr]
            return self.lower_getitem(resty, expr, expr.value, expr.index_var, signature)
        return super().lower_expr(resty, expr)
