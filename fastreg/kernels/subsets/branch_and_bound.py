"""The best subset of each size, by branch and bound.

A node has some columns fixed in the fit, and the rest free. Its first free column is either fixed
too or dropped. No subset below a node fits better than all its columns together, and that bound
rises fastest if the columns that matter most come first. See Furnival and Wilson (1974), and
Hofmann, Gatu and Kontoghiorghes (2007).
"""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import copy, fill
from ..linalg.householder import eliminate, tail_norm
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from .incumbents import Incumbents, offer, start_empty, take_incumbents, to_beat
from .span import Span, take_span
from .triangles import (
    Triangle,
    drop_costs,
    drop_first,
    factor_forward,
    single_gains,
    target_squares,
    to_columns,
    to_rows,
)

_NODE = np.dtype(
    [
        ("bound", float),  # the rss of the fit on all its columns
        ("first", int),  # the position of its first free column
        ("rows", int),
        ("owner", int),  # the depth whose memory holds its triangle
        ("labeller", int),  # the depth whose labels name its columns
        ("branched", bool),  # all subsets with its first free column are done
    ],
    align=True,
)
# Putting a node's columns in order pays if it can still improve on so many sizes.
_SIZES_FOR_ORDERING = 7
# Rounding in a gain, as a share of the rss that it is taken from.
_GAIN_ERROR = 2.0**-48


class Search(NamedTuple):
    """Depth k is the node on the current branch that has k columns fixed."""

    span: Span
    incumbents: Incumbents
    nodes: Array  # by depth: records of _NODE
    triangles: Array  # by depth
    labels: Array  # by depth: the column at each position
    fixed: Array
    unexplored: Array  # by size: a bound on what the search had no nodes left for
    by_position: Array
    positions: Array
    scratch: Array


@inline
def take_search(memory: Arena, height: int, p: int, capacity: int) -> Search:
    span, depths = take_span(memory, height, p, capacity), max(capacity, 1)
    width = padded(p + 1, span.coef)
    return Search(
        span,
        take_incumbents(memory, capacity),
        take(memory, depths, _NODE),
        take(memory, (depths, height, width)),
        take(memory, (depths, p), np.intp),
        take(memory, depths, np.intp),
        take(memory, capacity + 1),
        take(memory, width),
        take(memory, p, np.intp),
        take(memory, width * len(span.target)),
    )


@inline
def _triangle(search: Search, k: int) -> Triangle:
    node = search.nodes[k]
    rows = search.triangles[node.owner, k - node.owner : k - node.owner + node.rows]
    return Triangle(rows, node.first, len(search.positions))


@helper
def _adopt(search: Search, k: int, factored: Array, rank: int) -> None:
    """Give a node the triangle of a new factorisation, whose labels are at its own depth."""
    node = search.nodes[k]
    node.rows, node.owner, node.labeller = min(rank, search.triangles.shape[1]), k, k
    for i in range(node.rows, factored.shape[1]):
        node.bound += factored[-1, i] ** 2
    to_rows(factored, _triangle(search, k))


@helper
def _plant(search: Search, columns: Array, outside: float, control: Array) -> None:
    """Make the root, and take the fits of forward stepwise as the first to beat."""
    span, labels, p, root = search.span, search.labels[0], len(columns), search.nodes[0]
    first = p
    for j in range(p - 1, -1, -1):  # empty columns get no position
        if tail_norm(columns, j, 0) > 0:
            first -= 1
            labels[first] = j
    factored = shaped(search.scratch, (p - first + 1, len(span.target)))
    for j in range(first, p):
        copy(columns[labels[j]], factored[j - first])
    copy(span.target, factored[-1])
    root.first, root.bound, root.branched = first, outside, False
    _adopt(
        search,
        0,
        factored,
        factor_forward(factored, labels[first:], span.rounding, span.spare, control),
    )
    start_empty(search.incumbents, span, outside)
    for size in range(1, min(root.rows, len(span.factor.R)) + 1):
        offer(search.incumbents, span, columns, outside, labels[first : first + size])


@helper
def _put_in_order(search: Search, k: int, control: Array) -> None:
    """Factor a node again, with the columns that cost most to drop first.

    Dependent columns have no such cost. They take the order of forward stepwise, which reveals
    their rank and so tightens the bound.
    """
    node, triangle, positions = search.nodes[k], _triangle(search, k), search.positions
    (rows, first, p), labels, costs = triangle, search.labels[node.labeller], search.by_position
    rounding, regular = search.span.rounding, first + len(rows) == p
    for i in range(len(rows)):
        regular &= abs(rows[i, first + i]) > rounding[labels[first + i]]
    if regular:
        drop_costs(triangle, shaped(search.scratch, rows.shape), costs)
    for j in range(first, p):
        place = j
        while regular and place > first and costs[positions[place - 1]] < costs[j]:
            positions[place] = positions[place - 1]
            place -= 1
        positions[place] = j
    factored, rank = shaped(search.scratch, (p - first + 1, padded(len(rows), rows))), len(rows)
    to_columns(triangle, positions, factored)
    for j in range(first, p):
        positions[j] = labels[positions[j]]
    copy(positions[first:], search.labels[k, first:])
    if regular:
        for step in range(rank - 1):
            eliminate(factored, step)
    else:
        rank = factor_forward(
            factored, search.labels[k, first:], rounding, search.span.spare, control
        )
    _adopt(search, k, factored, min(rank, len(rows)))


@inline
def _try_each_column(search: Search, k: int, columns: Array, outside: float) -> None:
    """Finish a node at which only one more column can be of use."""
    node, triangle, gains = search.nodes[k], _triangle(search, k), search.by_position
    single_gains(triangle, gains)
    rss = node.bound + (1 - _GAIN_ERROR) * target_squares(triangle)
    bar = to_beat(search.incumbents, k + 1)
    for j in range(np.uintp(node.first), np.uintp(triangle.p)):
        if rss - gains[j] < bar:
            search.fixed[k] = search.labels[node.labeller, j]
            offer(search.incumbents, search.span, columns, outside, search.fixed[: k + 1])
            bar = to_beat(search.incumbents, k + 1)


@inline
def _fix_first(search: Search, k: int, columns: Array, outside: float) -> bool:
    """Make the node at the next depth, unless the column adds nothing to the fixed ones."""
    node, child = search.nodes[k], search.nodes[k + 1]
    node.branched, search.fixed[k] = True, search.labels[node.labeller, node.first]
    if abs(_triangle(search, k).rows[0, node.first]) <= search.span.rounding[search.fixed[k]]:
        return False
    child.first, child.rows, child.branched = node.first + 1, node.rows - 1, False
    child.bound, child.owner, child.labeller = node.bound, node.owner, node.labeller
    if node.bound + target_squares(_triangle(search, k + 1)) < to_beat(search.incumbents, k + 1):
        offer(search.incumbents, search.span, columns, outside, search.fixed[: k + 1])
    return True


@inline
def is_settled(search: Search, size: int) -> bool:
    return search.unexplored[size] >= to_beat(search.incumbents, size)


@inline
def run_search(
    search: Search, columns: Array, outside: float, max_nodes: int, control: Array
) -> int:
    """Fill the incumbents for the span's target, depth first. Returns the nodes made.

    `columns` holds a column a row, and `outside` is the rss that none of them can lower.
    """
    incumbents, k, count = search.incumbents, 0, 1
    _plant(search, columns, outside, control)
    if search.nodes[0].first + search.nodes[0].rows == len(columns):
        _put_in_order(search, 0, control)
    fill(search.unexplored, np.inf)
    while k >= 0 and not interrupted(control):
        node = search.nodes[k]
        if node.rows == 0 or node.bound >= to_beat(incumbents, k + 1):
            k -= 1
        elif node.rows == 1 or node.bound >= to_beat(incumbents, k + 2):
            _try_each_column(search, k, columns, outside)
            k -= 1
        elif not node.branched:
            k += _fix_first(search, k, columns, outside)
        else:
            triangle = _triangle(search, k)
            node.rows, rise = drop_first(triangle, search.by_position, search.triangles[k])
            node.bound, node.first = node.bound + rise, node.first + 1
            node.owner, node.branched = k, False
            if count >= max_nodes:
                for size in range(k + 1, len(search.unexplored)):
                    search.unexplored[size] = min(search.unexplored[size], node.bound)
                k -= 1
                continue
            count += 1
            if node.bound < to_beat(incumbents, k + _SIZES_FOR_ORDERING):
                _put_in_order(search, k, control)
    return count
