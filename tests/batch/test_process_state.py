"""A call leaves the process as it found it."""

import gc
import platform
import threading
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import fastreg as fr
from fastreg._batch import Job, Spec, blas, values
from fastreg._results.base import Values
from fastreg.kernels.compiler.jit import kernel
from fastreg.kernels.compiler.pipeline import _rare_collections

from ..interpreters import output_of, start


def blas_threads():
    """Of each BLAS that has threads: CVXPY loads one that was built without."""
    libraries = (entry for entry in threadpool_info() if entry["user_api"] == "blas")
    return {e["num_threads"] for e in libraries if e.get("threading_layer") != "disabled"}


@pytest.fixture
def three_blas_threads():
    """Set from a thread that then ends, so that no thread has a claim on the limit."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 3, "blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits)


def reading(probe):
    """What `probe` returns in each of the chunks of a batch of large matrices."""

    def solve(chunk):
        chunk.values[:] = probe()
        chunk.flag_nan(True)

    job = Job({"A": Spec("m n")}, {"values": Spec()}, Values, solve, cost=lambda chunk: 1e8)
    return lambda A, **options: values(job, {"A": A}, options.get("threads"), None)


CALLERS = {
    "a plain call": lambda call, A: call(A, threads=2),
    "Dask's threads": lambda call, A: call(da.from_array(A, (2, -1, -1))).compute(num_workers=4),
    "a user's threads": lambda call, A: [*ThreadPoolExecutor(4).map(call, [A] * 8)],
}


@pytest.mark.parametrize("caller", CALLERS.values(), ids=CALLERS)
def test_blas_is_held_to_one_thread_and_then_let_go(caller, three_blas_threads):
    assert_array_equal(caller(reading(lambda: max(blas_threads())), np.ones((16, 64, 64))), 1)
    assert blas_threads() == {3}
    with threadpool_limits(2):
        assert blas_threads() == {2}
        caller(reading(lambda: 0), np.ones((16, 64, 64)))
        assert blas_threads() == {2}
    assert blas_threads() == {3}


class LimitForEachThread(threading.local):
    """As threadpoolctl presents MKL."""

    user_api, prefix, filepath, num_threads = "blas", "libmkl_rt", "libmkl_rt.so", 8

    def info(self, *_, **__):
        return {"user_api": self.user_api, "num_threads": self.num_threads}

    def set_num_threads(self, count):
        self.num_threads = count


@pytest.mark.parametrize("caller", CALLERS.values(), ids=CALLERS)
def test_a_limit_for_each_thread_reaches_the_workers(caller, monkeypatch):
    mkl = LimitForEachThread()
    monkeypatch.setattr(blas._libraries(), "lib_controllers", [mkl])
    assert_array_equal(caller(reading(lambda: mkl.num_threads), np.ones((16, 64, 64))), 1)
    assert mkl.num_threads == 8


def test_overlapping_calls_agree_to_the_bit(rng, three_blas_threads):
    X, y = rng.standard_normal((40, 300, 100)), rng.standard_normal(300)
    alone = fr.ridge(X, y, 1.0).coef
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(lambda _: fr.ridge(X, y, 1.0), range(8)):
            assert_array_equal(fit.coef, alone)


def test_compiling_leaves_the_collector_to_its_user():
    usual = gc.get_threshold()
    assert kernel(eval("lambda x: x + 1"))(1) == 2  # without a file, nothing is cached
    assert gc.isenabled() and gc.get_threshold() == usual
    try:
        with _rare_collections():
            assert gc.isenabled()
            gc.set_threshold(123)
        assert gc.get_threshold()[0] == 123
    finally:
        gc.set_threshold(*usual)


def count_page_faults_after_dask():
    import os
    from resource import RUSAGE_SELF, getrusage

    import dask.array as da
    import numpy as np

    import fastreg as fr

    os.environ["MALLOC_TRIM_THRESHOLD_"] = "65536"  # as starting a cluster does
    fr.soft_threshold(da.ones(4, chunks=2), 0.5).compute()
    before = getrusage(RUSAGE_SELF).ru_minflt
    for _ in range(50):
        np.ones(2**18)
    print((getrusage(RUSAGE_SELF).ru_minflt - before) // 512)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_allocator_still_reuses_memory():
    """An earlier test's cluster may have left the variable, which the child must not inherit."""
    (arrays_faulted_in,) = output_of(start(count_page_faults_after_dask, MALLOC_TRIM_THRESHOLD_=""))
    assert int(arrays_faulted_in) < 5


def show_a_bar():
    import contextlib
    import io
    import multiprocessing
    import threading

    import fastreg as fr

    with contextlib.redirect_stderr(io.StringIO()):
        fr.soft_threshold([1.0, 2.0], 0.5, progress=True)
    for thread in threading.enumerate()[1:]:
        thread.join(5)
    print(threading.active_count(), multiprocessing.get_start_method(allow_none=True))


def test_a_bar_leaves_no_thread_and_no_start_method():
    assert output_of(start(show_a_bar)) == ["1", "None"]
