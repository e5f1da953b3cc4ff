"""Explicit vectors for kernels, as wide as the CPU's registers.

`zeros(a)` makes a vector of `a`'s dtype, and `zeros(a, 4)` one that spans four registers. Other
functions take such a vector as `like`, the type to return. Vectors have `+ - * /`, `abs` and
comparisons, with each other and with scalars. `where`, `maximum` and `minimum` take plain scalars
too, so one formula serves both. Loads and stores run along the last axis, whose stride must be
one element; they convert between float32 and float64, and obey NUMBA_BOUNDSCHECK.
"""

from .access import (
    list_places,
    load,
    load_at,
    load_down,
    load_first,
    prefetch,
    store,
    store_first,
    transpose_tile,
)
from .bitwise import biased_exponent, low_bits_as_exponent, tag_of, tagged
from .entries import entry, set_entry
from .kinds import LANES, Vector
from .lanewise import (
    add_products,
    add_symmetric,
    floor,
    iota,
    is_single,
    lanes,
    maximum,
    minimum,
    polynomial,
    splat,
    sqrt,
    where,
    zeros,
)
from .reductions import any_lane, bits, differ, largest, smallest, total

__all__ = [
    "LANES",
    "Vector",
    "add_products",
    "add_symmetric",
    "any_lane",
    "biased_exponent",
    "bits",
    "differ",
    "entry",
    "floor",
    "iota",
    "is_single",
    "lanes",
    "largest",
    "list_places",
    "load",
    "load_at",
    "load_down",
    "load_first",
    "low_bits_as_exponent",
    "maximum",
    "minimum",
    "polynomial",
    "prefetch",
    "set_entry",
    "smallest",
    "splat",
    "sqrt",
    "store",
    "store_first",
    "tag_of",
    "tagged",
    "total",
    "transpose_tile",
    "where",
    "zeros",
]
