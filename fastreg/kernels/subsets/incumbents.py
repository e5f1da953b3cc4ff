"""The best subset of each size that a search has found so far."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import copy, fill
from ..simd.workspace import Arena, take
from .instances import Solution
from .span import Span, exact_rss, extend, is_new, project, rewind, size_of

# Subsets whose rss is within this share of each other's are tied, so that the search ends.
_TIED = 1e-12


class Incumbents(NamedTuple):
    """Arrays are by size, from 0. A size stands for all subsets up to it."""

    wanted: Array
    holder: Array  # the size of the subset that is best for this size
    to_beat: Array  # the rss below which a subset of this size is of use; 0 beyond the last
    rss: Array  # this and the next two are of the holders
    support: Array
    coef: Array


@inline
def take_incumbents(memory: Arena, capacity: int) -> Incumbents:
    sizes = capacity + 1
    return Incumbents(
        take(memory, sizes, np.uint8),
        take(memory, sizes, np.intp),
        take(memory, sizes + 1),
        take(memory, sizes),
        take(memory, (sizes, capacity), np.uint32),
        take(memory, (sizes, capacity)),
    )


@inline
def to_beat(incumbents: Incumbents, size: int) -> float:
    return incumbents.to_beat[np.uintp(min(size, len(incumbents.to_beat) - 1))]


@inline
def best_of(incumbents: Incumbents, size: int) -> Solution:
    k = incumbents.holder[size]
    return Solution(incumbents.support[k, :k], incumbents.coef[k], incumbents.rss[k])


@inline
def start_empty(incumbents: Incumbents, span: Span, outside: float) -> None:
    rewind(span, 0)
    fill(incumbents.holder, 0)
    fill(incumbents.to_beat, np.inf)
    incumbents.to_beat[-1] = 0.0
    _keep(incumbents, span, outside)


@helper
def offer(
    incumbents: Incumbents, span: Span, columns: Array, outside: float, subset: Array
) -> None:
    """Fit a subset from its columns, and keep it if they are independent and it is of use.

    `outside` is the rss that no column can lower. The span keeps what the last offer shared.
    """
    shared = 0
    while (
        shared < min(size_of(span), len(subset)) and span.factor.support[shared] == subset[shared]
    ):
        shared += 1
    if shared < size_of(span):
        rewind(span, shared)
    for slot in range(shared, len(subset)):
        copy(columns[subset[slot]], span.candidate)
        pivot = project(span, span.candidate)
        if not is_new(span, subset[slot], pivot):
            return
        extend(span, subset[slot], pivot)
    _keep(incumbents, span, outside)


@helper
def _keep(incumbents: Incumbents, span: Span, outside: float) -> None:
    k, rss = size_of(span), outside + span.tally[0].rss
    if not rss < incumbents.to_beat[k]:
        return
    incumbents.rss[k] = rss
    copy(span.factor.support[:k], incumbents.support[k])
    copy(span.coef[:k], incumbents.coef[k])
    # Nothing beats an exact fit.
    bar, needed = 0.0 if rss <= exact_rss(span) else (1 - _TIED) * rss, 0.0
    for size in range(len(incumbents.wanted) - 1, -1, -1):
        if incumbents.wanted[size]:
            if size >= k and bar <= incumbents.to_beat[size]:
                incumbents.holder[size], incumbents.to_beat[size] = k, bar
            needed = incumbents.to_beat[size]
        incumbents.to_beat[size] = needed
