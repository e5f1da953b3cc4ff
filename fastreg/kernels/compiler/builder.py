"""An IR builder that takes tuples and arrays apart at compile time.

A solver's scratch is a named tuple of dozens of arrays. Packing and unpacking it would be most of
the instructions that Numba writes, and LLVM would only delete them again.
"""

from typing import Any

from llvmlite import ir

from .codegen import INT32, struct

# In characters: about four arrays. A larger tuple is loaded and stored in parts, since LLVM takes
# quadratic time to split it.
_LONGEST_TYPE = 250


class _Aggregate(ir.Value):
    """`base` with some parts replaced. It is written out only if an instruction needs it whole."""

    opname = "insertvalue"

    def __init__(self, block: Any, base: Any, parts: dict[int, Any]) -> None:
        self.type, self.block, self.base, self.parts = base.type, block, base, parts
        self.name = ""

    def get_reference(self) -> str:
        if not self.name:
            self.name = self.block.scope.register("whole", deduplicate=True)
            for part in self.base, *self.parts.values():
                part.get_reference()
        return f"%{self.name}_{len(self.parts)}"

    def __str__(self) -> str:
        lines, so_far = [], self.base.get_reference()
        for count, (place, part) in enumerate(self.parts.items(), 1):
            operands = f"{self.type} {so_far}, {part.type} {part.get_reference()}, {place}"
            so_far = f"%{self.name}_{count}"
            lines.append(f"{so_far} = insertvalue {operands}")
        return "\n".join(lines)


class Declaration(ir.GlobalValue):
    """A function that is only called, without llvmlite's object for each of its arguments."""

    def __str__(self) -> str:
        kind = self.function_type
        return (
            f"declare {kind.return_type} {self.get_reference()}({', '.join(map(str, kind.args))})"
        )


def _single(index: Any) -> int | None:
    """llvmlite takes a place, or a path of them."""
    if isinstance(index, list | tuple):
        return index[0] if len(index) == 1 else None
    return index


def _is_large(kind: Any) -> bool:
    return isinstance(kind, ir.Aggregate) and len(str(kind)) > _LONGEST_TYPE


class FoldingBuilder(ir.IRBuilder):
    def _fields_of(self, pointer: Any) -> list[Any]:
        places = range(len(pointer.type.pointee))
        return [self.gep(pointer, [INT32(0), INT32(place)], inbounds=True) for place in places]

    def load(self, ptr: Any, *args: Any, **options: Any) -> Any:
        if options or not _is_large(kind := ptr.type.pointee):
            return super().load(ptr, *args, **options)
        return struct(self, [*map(self.load, self._fields_of(ptr))], kind)

    def store(self, value: Any, ptr: Any, align: int | None = None) -> Any:
        if align or isinstance(value, ir.Constant) or not _is_large(value.type):
            return super().store(value, ptr, align)
        for place, field in enumerate(self._fields_of(ptr)):
            self.store(self.extract_value(value, place), field)

    def insert_value(self, agg: Any, value: Any, idx: Any, name: str = "") -> Any:
        if (place := _single(idx)) is None:
            return super().insert_value(agg, value, idx)
        base, parts = (agg.base, agg.parts) if type(agg) is _Aggregate else (agg, {})
        whole = _Aggregate(self.block, base, {**parts, place: value})
        self._insert(whole)
        return whole

    def extract_value(self, agg: Any, idx: Any, name: str = "") -> Any:
        if type(agg) is _Aggregate and (place := _single(idx)) is not None:
            if place in agg.parts:
                return agg.parts[place]
            agg = agg.base
        return super().extract_value(agg, idx)


def drop_unused(module: Any) -> None:
    """Remove the aggregates that no instruction's text refers to."""
    blocks = [block for function in module.functions for block in function.blocks]
    for block in blocks:
        for instruction in block.instructions:
            if type(instruction) is not _Aggregate:
                str(instruction)
    for block in blocks:
        block.instructions = [
            each for each in block.instructions if type(each) is not _Aggregate or each.name
        ]
