"""Between a vector that spans several registers and a tuple of vectors of one."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ..compiler.codegen import pack, unpack
from .kinds import VectorType


@intrinsic
def joined(typing: Any, parts: Any) -> Any:
    return VectorType(parts.dtype.dtype, len(parts))(parts), lambda _, builder, __, args: pack(
        builder, [builder.extract_value(part, 0) for part in unpack(builder, args[0])]
    )


@intrinsic
def parted(typing: Any, vector: Any) -> Any:
    parts = types.UniTuple(VectorType(vector.dtype, 1), vector.registers)
    return parts(vector), lambda _, builder, __, args: pack(
        builder, [pack(builder, [register]) for register in unpack(builder, args[0])]
    )
