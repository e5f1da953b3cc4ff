"""The Numba types of vectors and masks, and their operators, in generic LLVM IR."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from ..compiler.codegen import INT32, call_llvm, cpu_features, pack, unpack

_FEATURES = cpu_features()
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16


class Packed(types.Type):
    """One or more full registers of `dtype`."""

    def __init__(self, dtype: Any, registers: int) -> None:
        self.dtype, self.registers = dtype, registers
        self.lanes = REGISTER_BYTES * 8 // dtype.bitwidth
        super().__init__(f"{type(self).__name__}({dtype}, {self.lanes}, {registers})")


class VectorType(Packed):
    @property
    def register(self) -> Any:
        element = ir.DoubleType() if self.dtype.bitwidth == 64 else ir.FloatType()
        return ir.VectorType(element, self.lanes)


class MaskType(Packed):
    @property
    def register(self) -> Any:
        return ir.VectorType(ir.IntType(1), self.lanes)


@register_model(VectorType)
@register_model(MaskType)
class _PackedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, packed: Any) -> None:
        super().__init__(manager, packed, ir.ArrayType(packed.register, packed.registers))


def widest(*operands: Any) -> Any:
    """The type of a result: scalars and single registers stretch to match."""
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    return max(vectors, key=lambda vector: vector.registers, default=None)


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, value, INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT32, lanes)(None))


def registers_of(context: Any, builder: Any, value: Any, kind: Any, like: Any) -> list[Any]:
    """`value` as the registers of `like`. A scalar takes its dtype, so literals never promote."""
    if isinstance(kind, Packed):
        return unpack(builder, value) * (like.registers // kind.registers)
    scalar = context.cast(builder, value, kind, like.dtype)
    return [repeat(builder, scalar, like.lanes)] * like.registers


def suffix(register: Any) -> str:
    if not isinstance(register, ir.VectorType):
        return register.intrinsic_name
    return f"v{register.count}{register.element.intrinsic_name}"


def lane_by_lane(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation that applies `emit(builder, *registers)` to each register in turn."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        like = widest(*signature.args) or signature.return_type
        operands = [
            registers_of(context, builder, value, kind, like)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        results = [emit(builder, *registers) for registers in zip(*operands, strict=True)]
        return pack(builder, results)

    return generate


def llvm_function(name: str) -> Callable[..., Any]:
    return lambda builder, x: call_llvm(builder, f"llvm.{name}.{suffix(x.type)}", x.type, x)


def _define_unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda x: widest(x))
    lower_builtin(function, VectorType)(lane_by_lane(emit))


def _define_binary(function: Any, emit: Callable[..., Any], result: type[Packed]) -> None:
    def infer(a: Any, b: Any) -> Any:
        like = widest(a, b)
        return like and result(like.dtype, like.registers)

    type_callable(function)(lambda context: infer)
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *pair)(lane_by_lane(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    compare = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"  # NaN != x, as for scalars
    return lambda builder, a, b: getattr(builder, compare)(symbol, a, b)


_define_unary(abs, llvm_function("fabs"))
_define_unary(operator.neg, lambda builder, x: builder.fneg(x))
for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in "", "i":
        _define_binary(getattr(operator, _prefix + _name), _arithmetic(_opcode), VectorType)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define_binary(getattr(operator, _name), _comparison(_symbol), MaskType)


Vector = Any

#: Lanes in a register of float64.
LANES = REGISTER_BYTES // 8
