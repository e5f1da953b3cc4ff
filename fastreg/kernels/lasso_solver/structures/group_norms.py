"""Sums over groups whose members lie in any order. Each member gets its group's sum."""

from typing import Any

from ...compiler.jit import Array, helper
from ...simd import LANES, load, sqrt, store, total, where, zeros


@helper
def sum_by_group(groups: Any, values: Array, size: int) -> None:
    label, sums = groups.label[:size], groups.shared.by_group
    for group in label:
        sums[group] = 0.0
    for j, group in enumerate(label):
        sums[group] += values[j]
    for j, group in enumerate(label):
        values[j] = sums[group]


@helper
def group_norms(groups: Any, w: Array, size: int, out: Array) -> None:
    zero = zeros(w)
    for j in range(0, size, LANES):
        term = load(zero, groups.weight, j) * load(zero, w, j)
        store(term * term, out, j)
    sum_by_group(groups, out, size)
    for j in range(0, size, LANES):
        store(sqrt(load(zero, out, j)), out, j)


@helper
def norms_rise(groups: Any, old: Array, new: Array, size: int) -> float:
    """The change in the sum of the norms, without the cancellation of a difference.

    It fills `norms` and `new_norms` of the scratch.
    """
    zero = rise = zeros(old)
    scratch = groups.shared.scratch
    group_norms(groups, old, size, scratch.norms)
    group_norms(groups, new, size, scratch.new_norms)
    for j in range(0, size, LANES):
        before, after, weight = load(zero, old, j), load(zero, new, j), load(zero, groups.weight, j)
        norms = load(zero, scratch.norms, j) + load(zero, scratch.new_norms, j)
        rise += where(norms > 0, weight * (after - before) * (weight * (after + before) / norms), 0)
    return total(rise)
