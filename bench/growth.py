"""Time and memory at ten times the benchmarks' sizes. Memory is that beyond inputs and outputs."""

import time
import tracemalloc
from functools import partial
from types import SimpleNamespace

import numpy as np

import fastreg as fr

from .lowrank_problems import checkerboard, corrupted, passing_square, ratings, sampled
from .report import duration
from .rows import SHAPES, named_problem, regression
from .sparse import sparse_regression


def time_and_memory(call):
    """The least of each over a few calls, of which the first may compile."""
    times, extras = [], []
    while len(times) < 6 and sum(times) < 15:
        if len(times) < 2:
            tracemalloc.start()
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if tracemalloc.is_tracing():
            kept, peak = tracemalloc.get_traced_memory()
            extras.append(peak - kept)
            tracemalloc.stop()
        assert np.all(getattr(result, "converged", True))
        del result
    return min(times), min(extras)


def _batched(name, scale):
    X, y, l1 = named_problem(name, count=scale * SHAPES[name]["count"])
    return {
        "pgd": partial(fr.pgd, X, y, l1, 200),
        "lasso": partial(fr.lasso, X, y, l1),
        "ridge": partial(fr.ridge, X, y, 0.1),
        "early_stop": partial(fr.early_stop, X, y),
    }


def batches():
    for name in "tiny", "small", "voxel":
        few, many = _batched(name, 1), _batched(name, 10)
        for key in few:
            (short, little), (long, much) = map(time_and_memory, (few[key], many[key]))
            memory = f"{little / 2**20:.1f} and {much / 2**20:.1f} MiB"
            result = f"{long / short:.1f}× the time; {memory}"
            yield f"ten times the batch: {key}, {name}", result, "≤ 11×; level"


def _large_problems(stretch):
    """Each is (name, call, its input), with `stretch` times the usual length on each side."""
    side = round(1000 * stretch)
    M = corrupted((side, side), side // 20, 0.1)[0]
    yield "robust_pca", partial(fr.robust_pca, M), M
    M = sampled((side, side), 10, 6 * 10 * (2 * side - 10))[0]
    yield "complete, penalty 0", partial(fr.complete, M, 0), M
    M = sampled((side * side // 1000, 1000), 10, side * side // 2)[0].astype(np.float32)
    M += np.random.default_rng(0).standard_normal(M.shape, np.float32)
    yield "complete, cross-validated, float32", partial(fr.complete, M), M
    M = passing_square(200, round(130 * stretch), round(160 * stretch))
    yield "separate_background", partial(fr.separate_background, M), M
    window = round(100 * stretch)
    M = checkerboard(2 * window, window / 8, rotation=20, skew=0.25)[0]
    yield "tilt", partial(fr.tilt, M, (window // 2, window // 2, window, window)), M
    X, y, l1 = named_problem("large", n=side, p=5 * side)
    yield "lasso", partial(fr.lasso, X, y, l1), X
    X, y = regression(1, 4 * side, side // 2, shared=True)
    yield "ridge_cv", partial(fr.ridge_cv, X, y), X
    X, y = sparse_regression(1, 10 * side, 50 * side, 1e-3, side // 10)
    stored = SimpleNamespace(shape=X.shape, nbytes=X.data.nbytes + X.indices.nbytes)
    yield "lasso, sparse X", partial(fr.lasso, X, y, fr.l1_max(X, y) / 100), stored
    yield "ridge, sparse X", partial(fr.ridge, X, y, 1, intercept=True), stored


def single_problems():
    for pair in zip(_large_problems(1), _large_problems(10**0.5), strict=True):
        figures = []
        for _, call, data in pair:
            seconds, memory = time_and_memory(call)
            size = "×".join(map(str, data.shape))
            figures.append(f"{size}: {duration(seconds)}, {memory / data.nbytes:.1f}×")
        yield f"time, and memory over the input's: {pair[0][0]}", "; ".join(figures), "≤ 8×"
    yield _large_ratings()


def _large_ratings():
    """One call of each size, whose memory counts the input and the result too."""
    figures = []
    for tenths in 1, 10:
        M = ratings((10_000 * tenths, 2000 * tenths), 10, 10**6 * tenths, 0.5)[0]
        tracemalloc.start()
        start = time.perf_counter()
        assert fr.complete(M).converged
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size = (peak + M.data.nbytes + M.row.nbytes + M.col.nbytes) / 2**30
        figures.append(f"{M.shape[0]}×{M.shape[1]}: {duration(seconds)}, {size:.2f} GiB")
    name = "time and memory: complete, cross-validated, sparse, 100 entries a row"
    return name, "; ".join(figures), "≤ 2 GiB"
