"""What compiling costs: a first call, a warm start, and a kernel in a user's function."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fastreg as fr

PRELUDE = """
import numpy as np, fastreg as fr
X = np.random.default_rng(0).random((32, 8))
y = X[:, 0].copy()
"""
FIRST_CALLS = {
    "gd_condition": "fr.gd_condition(X, np.arange(99), step_size=0.1)",
    "pgd": "fr.pgd(X, y, 0.1, 9)",
    "ols": "fr.ols(X, y)",
    "ridge_cv": "fr.ridge_cv(X, y)",
    "early_stop": "fr.early_stop(X, y)",
    "robust_pca": "fr.robust_pca(X)",
    "best_subset": "fr.best_subset(X, y, 3)",
    "logistic lasso_cv": "fr.lasso_cv(X, y > 0.5, loss='logistic', min_ratio=0.1)",
    "lasso": "fr.lasso(X, y, 0.1)",
}
TRIVIAL = "import numba\n@numba.njit(cache=True)\ndef f(x):\n    return x + 1\nf(1)"
#: The README's study, with a workspace and a solver to fill in.
STUDY = """
from numba import njit, prange
@njit(parallel={parallel})
def study(threads, trials):
    coef = np.zeros((threads, trials, 50))
    for t in prange(threads):
        work = {workspace}
        for i in range(trials):
            X = np.random.standard_normal((40, 50))
            {solve}
    return coef
study(1, 1)
"""
WITH_KERNEL = {
    "workspace": "fr.kernels.lasso_workspace(40, 50, np.float64)",
    "solve": "fr.kernels.lasso(X, X[:, 0] + X[:, 1], 1.0, coef[t, i], work)",
}
WITHOUT = {"workspace": "np.zeros(1)", "solve": "coef[t, i, 0] = (X[:, 0] + X[:, 1])[0] + work[0]"}


def seconds_to_run(folder, code, repeat=1):
    """The least time of a new process, with `folder` as its cache."""
    script = Path(folder) / f"script{abs(hash(code))}.py"
    script.write_text(code)
    places = {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(Path(fr.__file__).parents[1])}
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        subprocess.run([sys.executable, script], env=os.environ | places, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def first_calls():
    times = []
    for name, call in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as folder:
            times.append(f"{name} {seconds_to_run(folder, PRELUDE + call):.1f} s")
    yield "first call, in a new process with no cache", ", ".join(times), "≤ 10 s"


def warm_starts():
    with tempfile.TemporaryDirectory() as folder:
        codes = PRELUDE + FIRST_CALLS["lasso"], TRIVIAL
        ours, bare = (seconds_to_run(folder, code, 5) for code in codes)
        label = "warm import and first lasso, over a trivial cached function"
        yield label, f"{ours / bare:.2f}×", "≤ 2×"
        for parallel, kind, target in (False, "plain", "≤ 0.6 s"), (True, "`prange`", "≤ 1.5 s"):
            codes = (STUDY.format(parallel=parallel, **parts) for parts in (WITH_KERNEL, WITHOUT))
            ours, bare = (seconds_to_run(folder, PRELUDE + code, 3) for code in codes)
            label = f"what `kernels.lasso` adds to compiling a {kind} function, with a warm cache"
            yield label, f"{ours - bare:.2f} s", target
