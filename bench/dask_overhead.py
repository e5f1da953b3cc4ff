"""What Dask costs beside the plain call, and a batch that is larger than the workers' memory.

Run it as `python -m bench.dask_overhead`. It starts its own workers, on loopback.
"""

import os
import resource
import sys
import timeit
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from threadpoolctl import threadpool_limits

import fastreg as fr

from .rows import regression

BLOCKS, LIMIT = 3, 2**30


@contextmanager
def workers(count, memory_limit):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=count, threads_per_worker=1, memory_limit=memory_limit, **loopback
    )
    with cluster, Client(cluster) as client:
        yield client


def seconds(*calls):
    """The best of three for each call, in turns, so that they share any noise."""
    times = [[timeit.timeit(call, number=1) for call in calls] for _ in range(3)]
    return np.min(times, axis=0)


def overhead(client, name, solve, n, p, shared):
    """One worker against one thread, each with the data in its memory, in blocks of a second."""
    X, y = regression(20_000 if shared else 500, n, p, shared=shared, k=8)
    copies = max(round(1 / seconds(lambda: solve(X, y))[0]), 1)

    def repeated(a):
        block = np.concatenate([a] * copies)
        (future,) = client.scatter([block], hash=False)
        lazy = da.from_delayed(future, block.shape, block.dtype)
        return block, da.concatenate([lazy] * BLOCKS)

    (X, lazy_X), (y, lazy_y) = (X, X) if shared else repeated(X), repeated(y)
    plain, kept, fetched = seconds(
        lambda: [solve(X, y) for _ in range(BLOCKS)],
        lambda: wait(dask.persist(*vars(solve(lazy_X, lazy_y)).values())),
        lambda: solve(lazy_X, lazy_y).compute(),
    )
    size = sum(field.nbytes for field in vars(solve(lazy_X, lazy_y)).values())
    print(
        f"{name}, {len(lazy_y):,} × ({n}×{p}), {plain:.1f} s: overhead {kept / plain - 1:+.0%}, "
        f"or {fetched / plain - 1:+.0%} with {size / 2**20:.0f} MiB of results sent to the client"
    )


def peak_memory():
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def stream(client):
    X, started = regression(1, 300, 40, shared=True)[0], client.run(os.getpid)
    y = da.random.default_rng(0).random((3_600_000, 300), chunks=(20_000, 300))
    fit = fr.lasso(X, y, 0.5, intercept=True)
    start = timeit.default_timer()
    _, converged = dask.compute((fit.coef != 0).mean(axis=0), fit.converged.sum())
    elapsed, peak = timeit.default_timer() - start, max(client.run(peak_memory).values())
    assert converged == len(y) and client.run(os.getpid) == started
    print(
        f"{y.nbytes / 2**30:.1f} GiB ({len(y):,} lassos) through {len(started)} workers of "
        f"{LIMIT / 2**30:.0f} GiB in {elapsed:.0f} s; peak use of one: {peak / 2**30:.2f} GiB"
    )


def main():
    # Workers inherit this process's peak memory, so the stream comes before any large array.
    fr.lasso([[1.0]], [1.0], 0.0)
    with workers(2, LIMIT) as client:
        stream(client)
    with workers(1, None) as client, threadpool_limits(1):
        overhead(client, "lasso", lambda X, y: fr.lasso(X, y, 0.02, threads=1), 200, 50, True)
        overhead(client, "lasso_cv", lambda X, y: fr.lasso_cv(X, y, threads=1), 100, 30, False)


if __name__ == "__main__":
    main()
