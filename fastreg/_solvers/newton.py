"""A chunk as the lanes of `kernels.newton` take it."""

from .._batch import Chunk, c_ordered, frozen
from .._inputs.containers import Array
from ..kernels.newton.group import Options, Problems


def problems_of(c: Chunk, l2: Array, support: Array, contrasts: Array) -> tuple[Problems, Options]:
    X, transposed = c_ordered(c.X)
    blocks = X, c.y, c.weights, c.offset, l2, support, contrasts
    problems = Problems(*(frozen(block.reshape(len(block), -1)) for block in blocks))
    return problems, Options(transposed, c.centre, c.standardize)
