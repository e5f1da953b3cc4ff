import inspect
import os
import platform
import time
from dataclasses import fields

import cloudpickle
import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg._batch import lazy

from ..interpreters import output_of, start

RNG = np.random.default_rng(0)
X, Y, S = RNG.normal(size=(30, 6)), RNG.normal(size=(7, 30)), RNG.uniform(0.1, 1, (7, 6))
OWN = RNG.normal(size=(7, 30, 6))
LOW_RANK = RNG.normal(size=(5, 14, 2)) @ RNG.normal(size=(5, 2, 12))
HOLES = np.where(RNG.random(LOW_RANK.shape) < 0.2, np.nan, LOW_RANK + RNG.normal(0, 0.3, (14, 12)))
STRIPES = np.sin(np.add.outer(0.1 * np.arange(40), 0.8 * np.arange(40)))

#: Each call passes some of its arguments through `a`, which makes them lazy or leaves them.
CALLS = {
    "gd_filter": lambda a: fr.gd_filter(a(S), [1, 10], step_size=0.1, z0=a(np.array(1.0))),
    "gd_condition": lambda a: fr.gd_condition(a(S), 10, step_size=a(S[:, 0])),
    "ridge_filter": lambda a: fr.ridge_filter(S, a(S[:, 0])),
    "soft_threshold": lambda a: fr.soft_threshold(a(Y), 0.5),
    "lipschitz": lambda a: fr.lipschitz(a(OWN)),
    "pgd": lambda a: fr.pgd(X, Y, 1.0, a(np.arange(14).reshape(7, 2))),
    "lasso": lambda a: fr.lasso(X, a(Y)[:, None], [1, 2, 3], weights=a(abs(Y[0])), intercept=True),
    "l1_max": lambda a: fr.l1_max(a(OWN), a(Y)),
    "lasso_path": lambda a: fr.lasso_path(a(X), a(Y), n_l1s=4),
    "lasso_cv": lambda a: fr.lasso_cv(X, a(Y), n_l1s=5, folds=a(np.arange(30) % 3)),
    "stability_selection": lambda a: fr.stability_selection(a(OWN), Y, [1, 3], n_resamples=9),
    "omp": lambda a: fr.omp(a(OWN), Y, a(np.arange(14).reshape(7, 2) % 7), noise=a(S[:, 0])),
    "forward_stepwise": lambda a: fr.forward_stepwise(X, a(Y), 3, intercept=True),
    "best_subset": lambda a: fr.best_subset(a(X), a(Y), [1, 4]),
    "basis_pursuit": lambda a: fr.basis_pursuit(X.T, a(S)),
    "glm": lambda a: fr.glm(X, a(abs(Y)), "poisson", offset=a(Y[0]), errors="robust"),
    "ols": lambda a: fr.ols(a(X), a(Y[0])),
    "ridge": lambda a: fr.ridge(X, a(Y)[:, None], a(np.arange(30.0))),
    "ridge_cv": lambda a: fr.ridge_cv(X, a(Y), intercept=True),
    "gradient_descent": lambda a: fr.gradient_descent(a(OWN), Y[0], [1, 100]),
    "conjugate_gradient": lambda a: fr.conjugate_gradient(X, a(Y), [1, 100]),
    "early_stop": lambda a: fr.early_stop(X, a(Y + X.sum(1)), rule="holdout", seed=3),
    "gd_risk": lambda a: fr.gd_risk(a(S), S[0], 0.1, [1, 9], step_size=0.5),
    "ridge_risk": lambda a: fr.ridge_risk(S[0], a(S), 0.1, 2.0),
    "cond": lambda a: fr.cond(a(OWN)),
    "norm": lambda a: fr.norm(a(OWN), 1),
    "svt": lambda a: fr.svt(a(LOW_RANK), 1.0),
    "complete": lambda a: fr.complete(a(HOLES[:4].reshape(2, 2, 14, 12)).swapaxes(0, 1), seed=1),
    "robust_pca": lambda a: fr.robust_pca(a(LOW_RANK)),
    "separate_background": lambda a: fr.separate_background(a(np.stack([LOW_RANK] * 3))),
    "tilt": lambda a: fr.tilt(a(np.stack([STRIPES, STRIPES.T, -STRIPES])), (10, 10, 20, 20)),
}


def in_blocks(array):
    """About two blocks along every axis, the core axes too."""
    return da.from_array(array, chunks=tuple(-(-size // 2) for size in array.shape))


def arrays_of(result):
    if not isinstance(result, fr.Result):
        return {"values": result}
    return {field.name: getattr(result, field.name) for field in fields(result)}


def assert_same(result, expected):
    promised, computed = arrays_of(result), arrays_of(result.compute())
    for name, array in arrays_of(expected).items():
        assert isinstance(promised[name], da.Array), name
        assert promised[name].shape == computed[name].shape == array.shape, name
        assert promised[name].dtype == computed[name].dtype == array.dtype, name
        tolerance = 1e-4 if array.dtype == np.float32 else 1e-9
        assert_allclose(computed[name], array, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.fixture
def solved_blocks(monkeypatch):
    """The batch shape and threads of each block that is solved in this process."""
    calls, solve = [], lazy.solve_in_memory

    def record(job, shapes, arrays, options, threads, progress):
        calls.append((shapes.batch, threads))
        return solve(job, shapes, arrays, options, threads, progress)

    monkeypatch.setattr(lazy, "solve_in_memory", record)
    return calls


def test_every_function_is_covered():
    assert set(CALLS) == {name for name in fr.__all__ if inspect.isfunction(getattr(fr, name))}


@pytest.mark.parametrize("name", CALLS)
def test_lazy_results_equal_those_in_memory(name, solved_blocks):
    result = CALLS[name](in_blocks)
    assert not solved_blocks
    assert_same(result, CALLS[name](np.asarray))


@settings(max_examples=30)
@given(st.data())
def test_any_blocking_and_broadcasting(data):
    batch = data.draw(st.lists(st.integers(0, 4), max_size=3))

    def argument(core, lazily):
        shape = [size if data.draw(st.booleans()) else 1 for size in batch]
        shape = shape[data.draw(st.integers(0, len(batch))) :] + core
        array = np.random.default_rng(len(core)).random(shape)
        chunks = tuple(data.draw(st.integers(2, 5)) for _ in shape)
        return array, da.from_array(array, chunks) if lazily else array

    chosen = data.draw(st.sets(st.integers(0, 2), min_size=1))
    pairs = [argument(core, k in chosen) for k, core in enumerate([[5, 3], [5], []])]
    plain, blocked = zip(*pairs, strict=True)
    assert_same(fr.lasso(*blocked), fr.lasso(*plain))


def test_float32_and_integers_set_the_dtype_as_in_memory():
    for x in Y.astype(np.float32), (3 * Y).astype(int):
        assert_same(fr.soft_threshold(in_blocks(x), 0.5), fr.soft_threshold(x, 0.5))


def test_axes_that_only_a_broadcast_view_has_are_kept():
    repeated = np.broadcast_to(X, (4, 1, 30, 6))
    assert_same(fr.lasso(repeated, in_blocks(Y), 1.0), fr.lasso(repeated, Y, 1.0))
    repeated = da.broadcast_to(X, (7, 30, 6), chunks=(3, 30, 6))
    assert_same(fr.lasso(repeated, Y[0], 1.0), fr.lasso(repeated.compute(), Y[0], 1.0))


def test_each_block_is_solved_once_on_one_thread(solved_blocks):
    fit = fr.lasso(X, da.from_array(Y, (3, 30)), 1.0)
    for compute in fit.compute, lambda: dask.compute(fit.coef.sum(), fit.gap, fit.converged.all()):
        solved_blocks.clear()
        compute()
        assert sorted(solved_blocks) == [((1,), 1), ((3,), 1), ((3,), 1)]
    solved_blocks.clear()
    fit.coef[4].compute()
    assert solved_blocks == [((3,), 1)]


def test_a_shared_design_is_in_the_graph_once(rng):
    design = rng.normal(size=(500, 500))
    fit = fr.lasso(design, da.ones((50, 500), chunks=(1, 500)), 1.0)
    (coef,) = dask.optimize(fit.coef)
    assert sum(len(cloudpickle.dumps(task)) > design.nbytes for task in coef.dask.values()) == 1
    assert len(cloudpickle.dumps(fit)) < 1.1 * design.nbytes


def test_blocks_do_not_swell():
    with dask.config.set({"array.chunk-size": "1MiB"}):
        dates_first = da.ones((30, 200, 300), chunks=(1, 200, 300))
        fit = fr.lasso(X, da.moveaxis(dates_first, 0, -1), 1.0)
        path = fr.lasso_path(X, da.ones((4000, 30), chunks=-1))
    assert 2**18 < np.prod(fit.intercept.chunksize) * 30 * 8 <= 2**20
    assert 2**18 < np.prod(path.coef.chunksize) * 8 <= 2**20


@pytest.mark.parametrize("solve", [lambda y: fr.lasso(X, y, 1), lambda y: fr.lasso_path(X, y)])
@pytest.mark.parametrize("y", [Y, Y[0]])
@pytest.mark.parametrize("new", [X[:4], OWN])
def test_predictions_stay_lazy(solve, y, new):
    expected = solve(y).predict(new)
    assert_same(solve(in_blocks(y)).predict(new), expected)
    assert_same(solve(y).predict(in_blocks(new)), expected)


def test_failures_stay_visible_and_warn_once():
    y = Y.copy()
    y[[1, 5], 0] = np.nan
    fit = fr.lasso(X, in_blocks(y), 1.0)
    with pytest.warns(fr.SolverWarning, match=r"2 of 7 .* index \(1,\)") as caught:
        solved = fit.compute()
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(np.flatnonzero(~solved.converged), [1, 5])
    assert_array_equal(np.isnan(solved.coef).all(axis=1), ~solved.converged)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="targets go on the leading axis"):
        fr.lasso(X, in_blocks(Y.T), 1.0)
    with pytest.raises(ValueError, match="l1 must be finite and at least 0"):
        fr.lasso(X, in_blocks(Y), -1.0)
    with pytest.raises(ValueError, match=r"y\.compute_chunk_sizes"):
        fr.lasso(X, in_blocks(Y)[in_blocks(Y[:, 0]) > 0], 1.0)
    with pytest.raises(ValueError, match="progress=True would be ignored"):
        fr.lasso(X, in_blocks(Y), 1.0, progress=True)


def test_lazy_values_are_checked_when_computed():
    fit = fr.lasso(X, Y, in_blocks(np.arange(7) - 1.0))
    with pytest.raises(ValueError, match="l1 must be finite and at least 0, but got -1"):
        fit.compute()
    fit = fr.lasso(X, da.ma.masked_greater(in_blocks(Y), 1), 1.0)
    with pytest.raises(ValueError, match="y has masked entries"):
        fit.compute()


def solve_in_blocks():
    import dask.array as da
    import numpy as np

    import fastreg as fr

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 6)), rng.normal(size=(4, 7, 30))
    for targets in y, y[0, 0]:
        fit = fr.ridge(X, da.from_array(targets, 3), 1.0).compute()
        print(np.allclose(fit.coef, fr.ridge(X, targets, 1.0).coef))
    print(np.allclose(fr.norm(da.from_array(y, 3)).compute(), fr.norm(y)))


def test_dasks_query_planning():
    assert output_of(start(solve_in_blocks, DASK_ARRAY__QUERY_PLANNING=True)) == ["True"] * 3


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


class TestOnACluster:
    LIMIT = 800 * 2**20

    @pytest.fixture(scope="class")
    @classmethod
    def client(cls):
        fr.lasso(X, Y, 1.0), fr.gd_filter(S, 1, step_size=1)  # so that workers need not compile
        place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=cls.LIMIT, **place)
        with cluster, Client(cluster) as client:
            yield client

    @pytest.mark.parametrize("name", CALLS)
    def test_results_equal_those_in_memory(self, client, name):
        expected = CALLS[name](np.asarray)
        assert_same(CALLS[name](in_blocks), expected)

    def test_a_bare_array_warns_the_client(self, client, recwarn):
        fr.gd_filter(in_blocks(S), 5, step_size=[0.1] * 6 + [50]).compute()
        wait_until(lambda: any(w.category is fr.SolverWarning for w in recwarn))
        assert "DIVERGED (1, first at index (6,))" in str(recwarn.pop(fr.SolverWarning).message)

    @pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
    def test_scratch_memory_is_reused_while_a_block_is_solved(self, client):
        def page_faults():
            from resource import RUSAGE_THREAD, getrusage

            before = getrusage(RUSAGE_THREAD).ru_minflt
            with lazy.reusing_freed_memory():
                for _ in range(50):
                    np.ones(2**18)
            return getrusage(RUSAGE_THREAD).ru_minflt - before

        pages = 8 * 2**18 / 4096
        assert client.submit(page_faults).result() < 3 * pages

    def test_a_batch_larger_than_memory_streams(self, client):
        design, workers = np.tile(X, (10, 1)), client.run(os.getpid)
        scale = da.arange(800_000, chunks=10_000)
        y = scale[:, None] * design[:, 0]
        assert y.nbytes > 2 * self.LIMIT
        fit = fr.lasso(design, y, 0.0)
        error, converged = dask.compute(abs(fit.coef[:, 0] - scale).max(), fit.converged.all())
        assert converged and error < 1e-6
        assert client.run(os.getpid) == workers

    def test_a_killed_worker_changes_nothing(self, client, rng, tmp_path):
        y, readers, gate = rng.normal(size=(80, 30)), tmp_path / "readers", tmp_path / "gate"
        readers.mkdir()

        def read(block):
            """Lets each worker's first block through, and holds the rest until the gate opens."""
            mark = readers / str(os.getpid())
            if mark.exists():
                mark.write_text("waiting")
                wait_until(gate.exists)
            mark.touch()
            return block

        blocks = da.from_array(y, (10, 30)).map_blocks(read, meta=y[:0])
        (fit,) = dask.persist(fr.lasso(X, blocks, 1.0))
        wait_until(lambda: any(mark.read_text() for mark in readers.iterdir()))
        victim = next(int(mark.name) for mark in readers.iterdir() if mark.read_text())
        psutil.Process(victim).kill()
        gate.touch()
        assert_same(fit, fr.lasso(X, y, 1.0))
        assert victim not in client.run(os.getpid).values()


def test_dask_keeps_the_loss_and_the_labels_of_a_result_in_memory():
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((30, 2)), columns=["a", "b"]), rng.random(30) < 0.5
    fit, lazy = fr.glm(X, y, "logistic"), da.ones(3).sum()
    passed = dask.delayed(lambda result: result)(fit).compute()
    for same in dask.compute(fit)[0], dask.compute(fit, lazy)[0], dask.persist(fit)[0], passed:
        np.testing.assert_array_equal(same.predict(X), fit.predict(X))
        assert list(same.to_pandas()["coef"].columns) == ["a", "b"]
