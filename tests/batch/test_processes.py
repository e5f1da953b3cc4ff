"""Threads, pools, Ctrl-C, the progress bar, and the cache of compiled code."""

import multiprocessing
import pickle
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastreg as fr
from fastreg._batch import resources, sizes, threads

from ..interpreters import PATIENCE_S, ROOT, output_of, start
from ..public_calls import CALLS, assert_same


def solve(k):
    """With a bar, even a short call goes through the pool of threads."""
    return CALLS[k](CALLS[k].data(4), threads=2, progress=True)


@pytest.fixture(scope="module")
def expected():
    return [solve(k) for k in range(len(CALLS))]


POOLS = {
    "threads": lambda: ThreadPoolExecutor(6),
    "fork": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("fork")),
    "spawn": lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
}


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_every_function_works_in_a_pool(kind, expected):
    if kind not in ["threads", *multiprocessing.get_all_start_methods()]:
        pytest.skip(f"this platform cannot {kind}")
    with POOLS[kind]() as pool:
        results = pool.map(solve, 2 * [*range(len(CALLS))], timeout=PATIENCE_S)
        for result, wanted in zip(results, 2 * expected, strict=True):
            assert_same(result, wanted)


def test_kernels_travel_by_name():
    """By value they would lose their compiler and their cache."""
    for name in fr.kernels.__all__:
        assert len(pickle.dumps(getattr(fr.kernels, name))) < 200
    lasso, workspace = fr.kernels.lasso, fr.kernels.lasso_workspace

    def task(l1):
        coef = np.zeros(2)
        lasso(np.eye(2), np.full(2, 3.0), l1, coef, workspace(2, 2))
        return coef[0], sum(lasso.stats.cache_misses.values())

    task(1.0)
    assert joblib.Parallel(2)(map(joblib.delayed(task), [1.0, 2.0])) == [(2, 0), (1, 0)]


def test_a_containers_quotas_are_heeded(monkeypatch, tmp_path):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib treats it as it does a cgroup's quota
    monkeypatch.setattr(resources, "_usable_cores", resources._usable_cores.__wrapped__)
    assert resources.default_threads() == 1

    quotas = {"unlimited": "max\n", "limited": f"{2**29}\n"}
    for name, text in quotas.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_MEMORY_QUOTAS", [tmp_path / name for name in [*quotas, "no"]])
    with pytest.raises(MemoryError, match=r"needs 1\.0 GiB, but this process may use 0\.5 GiB"):
        fr.soft_threshold(np.broadcast_to(1.0, 2**27), 0.5)


def solve_inside_prange():
    import numba
    import numpy as np

    import fastreg as fr
    from fastreg import kernels

    @numba.njit(parallel=True)
    def both_ways(X, y):
        by_kernel, by_function = np.zeros((2, len(y), X.shape[1]))
        for i in numba.prange(len(y)):
            kernels.lasso(X, y[i], 1.0, by_kernel[i], kernels.lasso_workspace(30, 6))
            by_function[i] = through_python(X, y[i])
        return by_kernel, by_function

    @numba.njit
    def through_python(X, y):
        with numba.objmode(coef="float64[:]"):
            coef = fr.lasso(X, y[None], 1.0, threads=2).coef[0]
        return coef

    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 6)), rng.standard_normal((50, 30))
    expected = fr.lasso(X, y, 1.0).coef
    print(*(np.allclose(coef, expected, 0, 1e-12) for coef in both_ways(X, y)))


def test_kernels_and_functions_work_inside_prange():
    """Under the threading layer that aborts on nested parallelism."""
    process = start(solve_inside_prange, NUMBA_THREADING_LAYER="workqueue", NUMBA_NUM_THREADS=2)
    assert output_of(process) == ["True", "True"]


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def many(*shape):
    """A million instances that take no memory and are not seen to be equal."""
    rows = noise(10**6 + shape[0] - 1, *shape[1:])
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(rows, shape[0], 0), -1, 1)


def holed(M):
    return np.where(noise(*M.shape[::-1]).T > 0, np.nan, M)


#: Each takes many seconds. `size` shrinks it to a call that compiles the same kernels.
LONG_CALLS = {
    "a batch": lambda size: fr.lasso_cv(many(300, 4)[: 8 + size * 10**6], noise(300), folds=300),
    "pgd, tiny": lambda size: fr.pgd(noise(9, 6, 4), noise(6), 0, 1 + size * 1e13, step_size=1e-12),
    "pgd, one": lambda size: fr.pgd(
        noise(60, 90), noise(60), 0.1, 1 + size * 1e13, step_size=1e-12
    ),
    "pgd, shared": lambda size: fr.pgd(
        noise(60, 40), noise(99, 60), 0.1, 1 + size * 1e13, step_size=1e-12
    ),
    "lasso_path": lambda size: fr.lasso_path(noise(1000, 4), noise(1000), n_l1s=1 + size * 10**7),
    "lasso_cv": lambda size: fr.lasso_cv(noise(9000, 90), noise(9000), folds=2 + size * 8998),
    "stability_selection": lambda size: fr.stability_selection(
        noise(40, 9), noise(40), [1], n_resamples=1 + size * 10**9
    ),
    "early_stop, Nesterov": lambda size: fr.early_stop(
        np.diag(np.geomspace(1, 1e-9**size, 128)),
        noise(100, 128),
        momentum="nesterov",
        rule="discrepancy",
        noise=0.01,
    ),
    "best_subset": lambda size: fr.best_subset(
        noise(300, 90), noise(600)[300:], 1 + 40 * size, max_nodes=10**15
    ),
    "robust_pca, small": lambda size: fr.robust_pca(noise(250, 250), tol=1e-15**size),
    "robust_pca, large": lambda size: fr.robust_pca(noise(400, 400), tol=1e-15**size),
    "complete": lambda size: fr.complete(holed(noise(400, 400)), 0, tol=1e-15**size),
}


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("fastreg")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a signal that can be sent to a thread")
@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_ctrl_c_ends_a_long_call_and_its_threads(call, rng):
    call(0)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    press = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    began = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            press.start()
            call(1)
    finally:
        press.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - began < 10
    for worker in workers():
        worker.join(120)  # it may be compiling a route that the short call never took
    assert not workers()
    assert_array_equal(fr.lasso(np.eye(3), np.full((2, 3), 2), 1).coef, np.ones((2, 3)))


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
@pytest.mark.parametrize("batch", [(), (5,)], ids=["one", "batch"])
def test_a_bar_that_is_asked_for_fills_and_changes_nothing(call, batch, capsys):
    data = call.data(*batch)
    quiet = call(data)
    assert capsys.readouterr() == ("", "")
    assert_same(call(data, progress=True), quiet, 1e-12)
    out, errors = capsys.readouterr()
    assert not out and "100%" in errors.split("\r")[-1]


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, None, True), (False, None, False), (True, False, False)],
)
def test_a_bar_comes_unasked_only_on_a_terminal(terminal, progress, shown, capsys, monkeypatch):
    monkeypatch.setattr(threads, "_BAR_DELAY_S", 0)
    monkeypatch.setattr(sizes, "_QUICK_NS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    fr.pgd(noise(60, 90), noise(60), 0.1, 100, progress=progress)
    assert ("fastreg" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("progress", [None, True])
def test_a_process_may_have_no_stderr(progress, monkeypatch):
    monkeypatch.setattr(threads, "_BAR_DELAY_S", 0)
    monkeypatch.setattr(sizes, "_QUICK_NS", 0)
    monkeypatch.setattr(sys, "stderr", None)
    assert_array_equal(fr.soft_threshold([[3, 4]], 1, progress=progress), [[2, 3]])


@pytest.fixture
def install(tmp_path):
    """A copy of the package with nothing compiled, and a way to start a process on it."""
    package = tmp_path / "site" / "fastreg"
    shutil.copytree(ROOT / "fastreg", package, ignore=shutil.ignore_patterns("__pycache__"))
    home = tmp_path / "home"
    unset = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONPATH"])
    return package, home, lambda function: start(function, package.parent, HOME=home, **unset)


def threshold_and_count_compilations():
    import numpy as np
    from numba.core import event

    import fastreg as fr

    with event.install_recorder("numba:compile") as compiled:
        values = [fr.soft_threshold(np.full(3, 5, dtype), 2)[0] for dtype in "fd"]
    print(*values, "compiled" if compiled.buffer else "cached")


def test_processes_compile_at_once_and_an_edit_elsewhere_is_seen(install):
    package, _, run = install
    for process in [run(threshold_and_count_compilations) for _ in range(3)]:
        assert output_of(process)[:2] == ["3.0", "3.0"]
    assert output_of(run(threshold_and_count_compilations)) == ["3.0", "3.0", "cached"]

    for entry in package.rglob("*.nbc"):  # as a full disk or a power cut may leave it
        entry.write_bytes(entry.read_bytes()[:100])
    assert output_of(run(threshold_and_count_compilations)) == ["3.0", "3.0", "compiled"]

    with (package / "kernels" / "simd" / "__init__.py").open("a") as callee:
        callee.write("\nminimum = maximum\n")
    *values, how = output_of(run(threshold_and_count_compilations))
    assert how == "compiled" and "3.0" not in values


def test_a_zipped_package_is_cached_and_its_edits_are_seen(install):
    package, home, _ = install

    def run():
        archive = shutil.make_archive(home.parent / "packed", "zip", package.parent)
        places = {"PYTHONPATH": archive, "HOME": home, "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
        return output_of(start(threshold_and_count_compilations, home.parent, **places))

    assert [run(), run()] == [["3.0", "3.0", "compiled"], ["3.0", "3.0", "cached"]]
    with (package / "kernels" / "simd" / "__init__.py").open("a") as callee:
        callee.write("\nminimum = maximum\n")
    assert "3.0" not in run()


def test_nothing_needs_to_be_writable(install):
    """Files stand where the cache folders would go, since permissions do not bind root."""
    package, home, run = install
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    home.touch()
    assert output_of(run(threshold_and_count_compilations)) == ["3.0", "3.0", "compiled"]
    assert not [*home.parent.rglob("*.nbc")]
