"""A sparse matrix that compiled code can measure, slice and transpose as it does an array.

So a solver takes either kind. Each function that reads a matrix's entries has a `sparse_variant`.
"""

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import (
    intrinsic,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    register_model,
)

from ..compiler.jit import INLINED, Array, inline
from ..compiler.variants import variant
from ..simd import LANES
from ..simd.workspace import Arena, take

Sparse = Any


class Lines(NamedTuple):
    """Compressed vectors, as a rule the columns of X. Line k is its entries − shifts[k]·constant.

    That centres it without filling it in.
    """

    starts: Array  # of each line among the entries, and the end of the last
    places: Array
    values: Array
    shifts: Array
    constant: Array  # of length 1; empty or 0 if nothing is centred
    spare: Array  # scratch: a register for each place
    length: int  # of a line
    skipped: int  # the lines before these, if they are a slice


class _SparseType(types.Type):
    def __init__(self, lines: Any) -> None:
        self.lines = lines
        super().__init__(f"Sparse({lines})")


@register_model(_SparseType)
class _SparseModel(models.StructModel):
    def __init__(self, manager: Any, kind: _SparseType) -> None:
        super().__init__(manager, kind, [("lines", kind.lines), ("by_columns", types.boolean)])


make_attribute_wrapper(_SparseType, "lines", "lines")
make_attribute_wrapper(_SparseType, "by_columns", "by_columns")
#: `@sparse_variant(f)` marks what compiled code calls in place of f, for a sparse argument.
sparse_variant = partial(variant, _SparseType)


@intrinsic
def sparse(typing: Any, lines: Any, by_columns: Any) -> Any:
    """The matrix with these lines as its columns, or else as its rows."""
    kind = _SparseType(lines)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrix = context.make_helper(builder, kind)
        matrix.lines, matrix.by_columns = args
        return matrix._getvalue()

    return kind(lines, types.boolean), generate


@inline
def line_count(lines: Lines) -> int:
    return len(lines.starts) - 1


@inline
def entry_count(lines: Lines) -> int:
    return int(np.intp(lines.starts[line_count(lines)] - lines.starts[0]))


@inline
def is_centred(lines: Lines) -> bool:
    """Before there are lines, the constant may be unwritten."""
    return line_count(lines) > 0 and len(lines.constant) > 0 and lines.constant[0] != 0


@inline
def take_lines(memory: Arena, count: int, length: int, entries: int) -> Lines:
    starts, places = take(memory, count + 1, np.uintp), take(memory, entries, np.uint32)
    values, shifts, constant = take(memory, entries), take(memory, count), take(memory, length)
    return Lines(starts, places, values, shifts, constant, take(memory, (length, LANES)), length, 0)


@inline
def _part(A: Sparse, span: slice, across: bool) -> Sparse:
    """Some of the lines or, `across` them, the first places of each: any later ones must be 0."""
    starts, places, values, shifts, constant, spare, length, skipped = A.lines
    first, last, _ = span.indices(length if across else len(starts) - 1)
    if across:
        first, last, length = 0, len(starts) - 1, last
    entries = starts[first : max(first, last) + 1], places, values
    lines = Lines(*entries, shifts[first:last], constant, spare, length, skipped + first)
    return sparse(lines, A.by_columns)


@overload(operator.getitem, jit_options=INLINED, strict=False)
def _slice(A: Any, index: Any) -> Any:
    """A[rows] and A[:, columns]."""
    if not isinstance(A, _SparseType):
        return None
    if isinstance(index, types.SliceType):
        return lambda A, index: _part(A, index, A.by_columns)
    return lambda A, index: _part(A, index[1], not A.by_columns)


@overload(len, jit_options=INLINED, strict=False)
def _len(A: Any) -> Any:
    return (lambda A: A.shape[0]) if isinstance(A, _SparseType) else None


def _shape(A: Sparse) -> tuple[int, int]:
    count = line_count(A.lines)
    return (A.lines.length, count) if A.by_columns else (count, A.lines.length)


def _attribute(name: str, getter: Any) -> None:
    overload_attribute(_SparseType, name, jit_options=INLINED, strict=False)(lambda A: getter)


_attribute("shape", _shape)
_attribute("size", lambda A: len(A.lines.values))
_attribute("dtype", lambda A: A.lines.values.dtype)
_attribute("T", lambda A: sparse(A.lines, not A.by_columns))
