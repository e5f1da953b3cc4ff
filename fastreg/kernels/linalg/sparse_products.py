"""Products with a sparse matrix, for one vector, (size,), or one in each lane, (size, lanes)."""

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..simd import LANES, Vector, any_lane, entry, lanes, load_first, set_entry, total, zeros
from ..simd.views import shaped
from ..simd.workspace import stack
from .arrays import copy_matrix, dot, fill
from .products import matvec
from .row_sums import combine
from .sparse_matrix import Lines, Sparse, entry_count, is_centred, line_count, sparse_variant

# From this many entries on, one sum would wait on itself for longer than a second loop costs.
_LONG_LINE = 32
# Products that wait in the first-level cache for their sums, and the registers that sum 16.
_BLOCK, _SHORT_REGISTERS = 1024, 16 // LANES


@inline
def zero_entry(array: Array) -> Vector:
    return 0.0 if array.ndim == 1 else zeros(array)


@inline
def dot_entries(a: Array, b: Array) -> Vector:
    """Over len(a) entries. b has lanes if a has."""
    if b.ndim == 1:
        return dot(a, b)
    sums = zeros(b)
    for i in range(len(a)):
        sums += entry(a, i) * entry(b, i)
    return sums


@inline
def dot_line(lines: Lines, k: int, x: Array) -> Vector:
    """With the stored entries of line k."""
    places, values = lines.places, lines.values
    first, end = lines.starts[np.uintp(k)], lines.starts[np.uintp(k + 1)]
    even = odd = zero_entry(x)
    if end - first >= _LONG_LINE:
        one, two = np.uintp(1), np.uintp(2)
        while first + one < end:
            even += values[first] * entry(x, places[first])
            odd += values[first + one] * entry(x, places[first + one])
            first += two
    for at in range(first, end):
        even += values[at] * entry(x, places[at])
    return even + odd


@inline
def add_line(lines: Lines, k: int, factor: Vector, out: Array) -> None:
    """Likewise."""
    for at in range(lines.starts[np.uintp(k)], lines.starts[np.uintp(k + 1)]):
        i = lines.places[at]
        set_entry(out, i, entry(out, i) + lines.values[at] * factor)


@inline
def sum_of_run(values: Array, first: int, end: int, squared: bool) -> float:
    """Of values[first:end], or of their squares. A short run takes no branch."""
    sums = zeros(values, _SHORT_REGISTERS)
    while True:
        part = load_first(sums, values, first, end - first)
        sums, first = sums + (part * part if squared else part), first + lanes(sums)
        if first >= end:
            return total(sums)


@inline
def _dot_short_lines(lines: Lines, x: Array, out: Array) -> None:
    """All products first and then their sums, since each loop's end would be mispredicted."""
    products, count, k = stack(_BLOCK, np.float64), line_count(lines), 0
    while k < count:
        first = lines.starts[k]
        size = min(int(np.intp(lines.starts[count] - first)), _BLOCK)
        values, places = lines.values[np.intp(first) :], lines.places[np.intp(first) :]
        if lines.starts[k + 1] - first > _BLOCK:
            out[k], k = dot_line(lines, k, x), k + 1
            continue
        for at in range(np.uintp(size)):
            products[at] = values[at] * x[places[at]]
        start = 0
        while k < count:
            end = int(np.intp(lines.starts[np.uintp(k + 1)] - first))
            if end > size:
                break
            out[np.uintp(k)] = sum_of_run(products, start, end, False)
            start, k = end, k + 1


@helper
def dot_lines(lines: Lines, x: Array, out: Array) -> None:
    """out[k] = line k · x"""
    if x.ndim == 1 and entry_count(lines) < _LONG_LINE * line_count(lines):
        _dot_short_lines(lines, x, out)
    else:
        for k in range(line_count(lines)):
            set_entry(out, k, dot_line(lines, k, x))
    if is_centred(lines):
        along = dot_entries(lines.constant[: lines.length], x)
        for k in range(line_count(lines)):
            set_entry(out, k, entry(out, k) - lines.shifts[k] * along)


@helper
def sum_lines(lines: Lines, x: Array, out: Array) -> None:
    """out = Σ x[k]·line k"""
    fill(shaped(out, (out.size,)), 0.0)
    along, centred = zero_entry(x), is_centred(lines)
    for k in range(line_count(lines)):
        factor = entry(x, k)
        if any_lane(factor != 0):
            add_line(lines, k, factor, out)
            if centred:
                along += lines.shifts[k] * factor
    if centred:
        for i in range(min(lines.length, len(out))):
            set_entry(out, i, entry(out, i) - lines.constant[i] * along)


@helper
def dot_lines_with_each(lines: Lines, vectors: Array, out: Array, spare: Array) -> None:
    """`dot_lines` for each row of `vectors` and of `out`. `spare` is as in `Lines`."""
    products, centred = shaped(stack(LANES, np.float64), (1, LANES)), is_centred(lines)
    for first in range(0, len(vectors), LANES):
        size = min(LANES, len(vectors) - first)
        if size == 1:
            dot_lines(lines, vectors[first], out[first])
            continue
        copy_matrix(vectors[first : first + size, : lines.length].T, spare)
        along = dot_entries(lines.constant[: lines.length], spare)
        for k in range(line_count(lines)):
            product = dot_line(lines, k, spare)
            set_entry(products, 0, product - lines.shifts[k] * along if centred else product)
            for i in range(size):
                out[first + i, k] = products[0, i]


@sparse_variant(matvec)
@inline
def sparse_matvec(A: Sparse, x: Array, out: Array) -> None:
    if A.by_columns:
        sum_lines(A.lines, x, out[: len(A)])
    else:
        dot_lines(A.lines, x, out)


@sparse_variant(combine)
@inline
def _combine(M: Sparse, x: Array, rows: Array, out: Array) -> None:
    """x is 0 outside `rows`."""
    sum_lines(M[: rows[len(rows) - 1] + 1 if len(rows) else 0].lines, x, out)
