"""Plain functions take a shorter way through the compiler, to the results of Python's."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from numba import typeof, types
from numpy.testing import assert_array_equal

from fastreg.kernels.compiler import cache, jit, passes, pipeline
from fastreg.kernels.compiler.variants import variant

uncached = jit._compiler(cached=False, _nrt=False, pipeline_class=pipeline.KernelCompiler)


def views(A, i, j, out):
    parts = A[i:j, :], A[:j, i:], A[None, i:j, 1], A[-1, None, :j], A[1:, ::-2], A[i % 3][None]
    out[0] = parts[0].size
    out[1], out[2], out[3] = checksum(parts[0]), checksum(parts[1]), checksum(parts[2])
    out[4], out[5], out[6] = checksum(parts[3]), checksum(parts[4]), checksum(parts[5])
    A[-1, np.uint8(1)] = i > j
    out[-1] = A[2, 1] + len(A[i:]) + A.strides[1]


@jit.formula
def checksum(view):
    total = 1000.0 * view.shape[0] + 100 * view.shape[1]
    for i in range(len(view)):
        for j in range(view.shape[1]):
            total += (1 + i + 3 * j) * view[i, j]
    return total


@pytest.mark.parametrize("order", "CF")
def test_indexing_is_numpys(order):
    compiled = uncached(views)
    for i, j in itertools.product(range(-6, 7), repeat=2):
        found = []
        for function in views, compiled:
            found.append(np.zeros(8))
            function(np.arange(12.0).reshape(3, 4).copy(order), i, j, found[-1])
        assert_array_equal(*found)


def loops(start, stop, step):
    digits = 0
    for i in range(start, stop, step):
        digits = 20 * digits + i + 7
    for i in range(start, stop):
        digits += 3**i if i > 0 else 1
    for i in range(stop):
        digits -= i + 1
    return (
        digits,
        len(range(start, stop, step)),
        min(start, stop, 0.5),
        max(step, 2),
        max((1, step)),
    )


def test_ranges_and_extremes_are_pythons():
    compiled = uncached(loops)
    for bounds in itertools.product(range(-6, 7), range(-6, 7), [-5, -2, -1, 1, 2, 3, 20]):
        assert compiled(*bounds) == loops(*bounds)


def test_a_range_may_end_at_the_largest_integer():
    @uncached
    def last(stop):
        for i in range(0, stop, 2**62):
            found = i
        return found

    assert last(2**63 - 1) == 2**62


class Pair(NamedTuple):
    row: np.ndarray
    flag: bool


def swapping(A, steps):
    a, b, previous = Pair(A[0], True), Pair(A[1], False), -1.0
    for step in range(steps):
        previous = a.row[step] ** 2 if a.flag else previous
        a, b = b, Pair(a.row, not a.flag or step == 2)
    return a.row[0], a.flag, b.flag, previous


def test_variables_that_change_in_a_loop_keep_their_values():
    A, compiled = np.arange(10.0).reshape(2, 5), uncached(swapping)
    for steps in range(6):
        assert compiled(A, steps) == swapping(A, steps)


def test_large_tuples_come_back_whole():
    @jit.helper
    def rows(A, flag):
        pairs = Pair(A[0], flag), Pair(A[1], not flag), Pair(A[2], True)
        return pairs, (A[::-1], A[1:], A.T), pairs[::-1]

    @uncached
    def pick(A, flag):
        chosen = rows(A, flag) if A[0, 0] else rows(A[1:], not flag)
        return chosen[0][1].row[1], chosen[0][1].flag, chosen[1][2][1, 0], chosen[2][2].flag

    A = np.arange(8.0).reshape(4, 2)
    assert pick(A, True) == (5, True, 3, False)
    assert pick(A + 1, True) == (4, False, 2, True)


def test_a_variant_takes_the_calls_that_hold_its_kind():
    general, special = jit.helper(lambda x: 1), jit.helper(lambda x: 2)
    variant(types.Float, general)(special)
    assert uncached(lambda: (general(0), general(0.5), general((0, (0.5, 0)))))() == (1, 2, 2)


def test_a_foreign_class_is_seen_at_any_depth():
    assert cache.is_cacheable([typeof((1, (np.ones(2), 0.5)))])
    assert not cache.is_cacheable([typeof((1, (Pair(np.ones(2), True), 0.5)))])


def test_an_error_comes_up_through_helpers():
    @jit.helper
    def last(n, step):
        for i in range(0, n, step):
            n = i
        return n

    compiled = uncached(lambda step: last(9, step))
    assert compiled(4) == 8
    with pytest.raises(ValueError, match="must not be zero"):
        compiled(0)


def test_other_functions_get_all_of_numbas_passes():
    def plain(x):
        return x + 1

    def closure(x):
        return (lambda: x + 1)()

    def guarded(x):
        try:
            return x + 1
        except Exception:
            return 0

    def by_type(x):
        return x + 1 if isinstance(x, int) else 0

    for function in plain, closure, guarded, by_type:
        compiled = uncached(function)
        assert compiled(2) == 3
        (times,) = compiled.get_metadata(compiled.signatures[0])["pipeline_times"].values()
        assert (times is passes.PLAIN.exec_times) == (function is plain)
