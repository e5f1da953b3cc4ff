"""Thread scaling, precision, call overhead, start-up, memory and growth. Writes a JSON table."""

import json
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import fastreg as fr

from .gil import shares
from .growth import batches, single_problems
from .interfaces import lasso_loop, pgd_loop, ridge_loop
from .report import duration
from .rows import SHAPES, named_problem
from .start_up import first_calls, warm_starts


def best(call, repeat=7, number=1):
    call()
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def calls(name, **changes):
    X, y, l1 = named_problem(name, **changes)
    return {
        "pgd": partial(fr.pgd, X, y, l1, 200),
        "lasso": partial(fr.lasso, X, y, l1),
        "ridge": partial(fr.ridge, X, y, 0.1),
    }


def scaling():
    s = np.random.default_rng(0).uniform(0.01, 1, (40_000, 32))
    work = {"gd_condition, r = 32": partial(fr.gd_condition, s, np.arange(1, 1001), step_size=0.01)}
    for name in "small", "coding":
        work |= {f"{key}, {name}": call for key, call in calls(name).items() if key != "ridge"}
    for label, call in work.items():
        ratio = best(partial(call, threads=1), 15) / best(partial(call, threads=2), 15)
        yield f"two threads against one: {label}", f"{ratio:.2f}×", "≥ 1.8×"


def precision():
    for name in "tiny", "small", "voxel", "coding":
        count = SHAPES[name]["count"] // 2
        double, single = (
            calls(name, dtype=dtype, count=count) for dtype in (np.float64, np.float32)
        )
        ratios = ", ".join(
            f"{key} {best(double[key], 3) / best(single[key], 3):.2f}×" for key in double
        )
        yield f"float32 against float64: {name}", ratios, "≥ 1×; pgd ≥ 1.5×"


def own_loops():
    targets = {"tiny": "≤ 3× (lanes)", "small": "≤ 1.5×; ridge ≤ 3× (lanes)"}
    for name, target in targets.items():
        (X, y, l1), batched = named_problem(name), calls(name)
        loops = {
            "pgd": partial(pgd_loop, X, y, l1),
            "lasso": partial(lasso_loop, X, y, l1, None),
            "ridge": partial(ridge_loop, X, y),
        }
        ratios = (f"{key} {best(loop) / best(batched[key]):.2f}×" for key, loop in loops.items())
        label = f"time of a kernel in your own loop over the batch's: {name}"
        yield label, ", ".join(ratios), target


def one_call():
    X, y, l1 = (a[0] for a in named_problem("tiny", count=1))
    ours = duration(best(lambda: fr.lasso(X, y, l1), number=2000))
    try:
        import spams
    except ImportError:
        theirs = "SPAMS is not installed"
    else:
        seconds = best(
            lambda: spams.lasso(y[:, None], np.asfortranarray(X), lambda1=l1, numThreads=1),
            number=2000,
        )
        theirs = f"≤ {duration(seconds)}, one SPAMS call"
    yield "one 32×8 lasso through the Python API", ours, theirs


if __name__ == "__main__":
    table = []
    measures = (
        scaling,
        shares,
        precision,
        own_loops,
        one_call,
        first_calls,
        warm_starts,
        batches,
        single_problems,
    )
    for measure in measures:
        for line in measure():
            print(*line, sep=" | ", flush=True)
            table.append(line)
    Path(sys.argv[1]).write_text(json.dumps(table))
