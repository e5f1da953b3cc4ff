"""How a batch is cut, and what each chunk is handed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastreg._batch import Job, Spec, in_groups, repeated, values
from fastreg._results.base import Values


def job_of(solve, cost, **options):
    def solve_and_flag(c):
        solve(c)
        c.flag_nan(True)

    inputs = {"a": Spec("n"), "b": Spec("n")}
    return Job(inputs, {"values": Spec("n")}, Values, solve_and_flag, lambda c: cost, **options)


def sizes(count, cost, threads=1, dtype=float, n=1, **options):
    found, a = [], np.ones((count, n), dtype)
    job = job_of(lambda c: found.append(c.count) or c.values.fill(0), cost, **options)
    values(job, {"a": a, "b": np.ones(n)}, threads, None)
    assert sum(found) == count
    return sorted(found)


@pytest.mark.parametrize("seconds", [2, 10, 100])
def test_a_long_call_has_long_chunks_and_enough_of_them(seconds):
    cost = seconds * 1e9 / 10_000
    found = sizes(10_000, cost)
    assert len(found) >= 64 and 2e7 <= max(found) * cost <= 1.1e8
    assert sizes(10_000, cost, threads=5) == found


def test_temporaries_keep_chunks_short():
    free = max(sizes(20_000, 1e6))
    assert max(sizes(20_000, 1e6, scratch=lambda c: 2**20)) == 16 < free
    assert max(sizes(200, 1e7, dtype=np.int8, n=2**16, scratch=lambda c: 2**23)) == 2


def test_few_long_chunks_share_the_spare_threads():
    def solve(c):
        groups = in_groups(c, 50, 1e6, 1)
        assert sum(c.map(len, groups)) == 50
        seen.append((c.spare_threads, groups))

    job, found = job_of(solve, 5e7, least_chunk=lambda c: 10), {}
    for threads in 1, 7:
        found[threads] = seen = []
        values(job, {"a": np.ones((20, 1)), "b": np.ones(1)}, threads, None)
    assert [spare for spare, _ in found[1] + found[7]] == [1, 1, 4, 4]
    assert found[1][0][1] == found[7][0][1]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 5), st.booleans(), st.booleans()), max_size=4), st.data())
def test_each_instance_gets_its_own_inputs(axes, data):
    def add(c):
        part = c.variant(np.arange(c.count)[::-1], ["values"])
        part.values[:] = repeated(part.a, c.count) + 1000 * repeated(part.b, c.count)
        c.values[:] = part.values[::-1]

    shapes = ([size if axis[k] else 1 for size, *axis in axes] + [2] for k in (0, 1))
    a, b = (np.arange(np.prod(shape), dtype=float).reshape(shape) for shape in shapes)
    b = data.draw(st.sampled_from([b, b.astype(int), np.asfortranarray(b)]))
    job = job_of(add, data.draw(st.sampled_from([1e5, 1e6, 1e7])), design=("a",))
    assert_array_equal(values(job, {"a": a, "b": b}, 2, None), a + 1000 * b)
