"""The share of a long call for which the GIL is held. Its inverse caps the gain from threads.

`python -m bench.gil [REGEX]` prints it for the functions that match. py-spy takes the samples, and
needs permission to trace this process.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import fastreg as fr

from .core import STEP_SIZE, spectra
from .lowrank_problems import checkerboard, corrupted, passing_square
from .proximal import glm_problem
from .rows import regression
from .sparse import sparse_regression

TARGET = 0.01
SAMPLES_A_SECOND, SAMPLED_SECONDS = 1000, 1.5
# A batch repeats a few instances until the call takes this long, or its arrays this much memory.
FEW, CALL_SECONDS, CALL_BYTES = 64, 2.5, 4e9
STEPS, L1 = np.arange(1, 201), 0.1


def on_data(function, *arguments, **options):
    """Two cases: each instance with its own 100×30 X, and all with the same 300×40."""
    loss = options.get("loss")

    def make(n, p, shared):
        if loss:
            X, y, _ = glm_problem(loss, FEW, n, p, k=6, shared=shared)
        else:
            X, y = regression(FEW, n, p, shared=shared)
        if shared:
            return lambda y, **rest: function(X, y, *arguments, **options, **rest), y
        return lambda X, y, **rest: function(X, y, *arguments, **options, **rest), X, y

    return {"own X": partial(make, 100, 30, False), "shared X": partial(make, 300, 40, True)}


def on(make, function, *arguments, **options):
    return {"": lambda: (lambda a, **rest: function(a, *arguments, **options, **rest), make())}


def _exact_fits():
    X = regression(1, 40, 120, shared=True)[0]
    return partial(fr.basis_pursuit, X), X.T[:FEW] + X.T[-FEW:]


def _sparse_fits():
    X, y = sparse_regression(FEW, 1000, 3000, 0.01, 20)
    return partial(fr.lasso, X, l1=1.0), y


def _low_rank(side, missing=0.0):
    M = np.stack([corrupted((side, side), 2, 0.05 * (not missing), seed=k)[0] for k in range(8)])
    return np.where(np.random.default_rng(0).random(M.shape) < missing, np.nan, M)


_spectra = partial(spectra, FEW, 32, float)
_matrices = partial(_low_rank, 32)
_DESCENT = {"steps": STEPS, "step_size": STEP_SIZE}
#: For each function, its cases. Each makes a call, and the arrays that have a batch axis.
CALLS = {
    "gd_filter": on(_spectra, fr.gd_filter, **_DESCENT),
    "gd_condition": on(_spectra, fr.gd_condition, **_DESCENT),
    "gd_condition, momentum": on(_spectra, fr.gd_condition, momentum=0.9, **_DESCENT),
    "gd_risk": on(_spectra, fr.gd_risk, np.ones(32), 0.1, **_DESCENT),
    "ridge_risk": on(_spectra, fr.ridge_risk, np.ones(32), 0.1, STEPS),
    "ridge_filter": on(_spectra, fr.ridge_filter, 0.1),
    "soft_threshold": on(_spectra, fr.soft_threshold, 0.1),
    "norm": on(_spectra, fr.norm),
    "cond": on(lambda: regression(FEW, 100, 30)[0], fr.cond),
    "lipschitz": on(lambda: regression(FEW, 100, 30)[0], fr.lipschitz),
    "pgd": on_data(fr.pgd, L1, 200),
    "pgd, logistic": on_data(fr.pgd, 3.0, 100, loss="logistic"),
    "l1_max": on_data(fr.l1_max),
    "lasso": on_data(fr.lasso, L1),
    "lasso, logistic": on_data(fr.lasso, 3.0, loss="logistic"),
    "lasso, sparse X": {"": _sparse_fits},
    "lasso_path": on_data(fr.lasso_path),
    "lasso_cv": on_data(fr.lasso_cv),
    "stability_selection": on_data(fr.stability_selection, L1),
    "ols": on_data(fr.ols),
    "ols with errors": on_data(fr.ols, errors="classical"),
    "ridge": on_data(fr.ridge, 0.1),
    "ridge, intercept": on_data(fr.ridge, 0.1, intercept=True),
    "ridge_cv": on_data(fr.ridge_cv),
    "ridge_cv, 5 folds": on_data(fr.ridge_cv, folds=5),
    "glm": on_data(fr.glm, loss="logistic", l2=1.0),
    "gradient_descent": on_data(fr.gradient_descent, [10, 100, 1000]),
    "conjugate_gradient": on_data(fr.conjugate_gradient, 20),
    "early_stop": on_data(fr.early_stop),
    "early_stop, hold-out": on_data(fr.early_stop, rule="holdout"),
    "omp": on_data(fr.omp, 8),
    "forward_stepwise": on_data(fr.forward_stepwise, 8),
    "best_subset": on_data(fr.best_subset, 4),
    "basis_pursuit": {"shared X": _exact_fits},
    "svt": on(_matrices, fr.svt, 1.0),
    "robust_pca": on(_matrices, fr.robust_pca),
    "complete": on(partial(_low_rank, 32, 0.3), fr.complete),
    "separate_background": on(lambda: passing_square(20, 24, 24)[None], fr.separate_background),
    "tilt": on(lambda: checkerboard(80, 5, 20, 0)[0][None], fr.tilt, (20, 20, 40, 40)),
}


def _bytes(result):
    arrays = vars(result).values() if isinstance(result, fr.Result) else [result]
    return sum(getattr(array, "nbytes", 0) for array in arrays)


def long_call(make):
    function, *few = make()
    batch, slow = few, 0
    while slow < 2:  # once may be a first call of some route
        batch = batch if slow else [np.concatenate([array] * 2) for array in batch]
        start = time.process_time()
        result = function(*batch, threads=1)
        seconds = time.process_time() - start
        slow = slow + 1 if seconds > CALL_SECONDS / 100 else 0
    size = _bytes(result) + sum(array.nbytes for array in batch)
    copies = max(int(min(CALL_SECONDS / seconds, CALL_BYTES / size)), 1)
    return partial(function, *(np.concatenate([array] * copies) for array in batch), threads=1)


def held_share(call):
    """Of the time inside `call`; and that time."""
    with tempfile.NamedTemporaryFile("r") as stacks:
        options = f"--gil --nonblocking --full-filenames --format raw --rate {SAMPLES_A_SECOND}"
        command = ["py-spy", "record", *options.split(), f"-p{os.getpid()}", "-o", stacks.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as sampler:
            assert b"Sampling" in sampler.stdout.readline(), "py-spy could not attach"
            times = []
            while sum(times) < SAMPLED_SECONDS:
                start = time.perf_counter()
                result = call()
                times.append(time.perf_counter() - start)
                del result
            sampler.send_signal(signal.SIGINT)
            sampler.communicate()
        ours = (line for line in stacks if str(Path(fr.__file__).parent) + os.sep in line)
        samples = max(sum(int(line.split()[-1]) for line in ours), 1)
    return samples / (SAMPLES_A_SECOND * sum(times)), min(times)


def described(share, seconds):
    return f"{share:.1%} of {seconds:.1f} s, which allows {1 / share:,.0f} cores"


def shares(pattern=""):
    """Lines of the table of overheads."""
    for name in filter(partial(re.search, pattern), CALLS):
        with warnings.catch_warnings(action="ignore"):
            found = {case: held_share(long_call(make)) for case, make in CALLS[name].items()}
        figures = (f"{case}: " * bool(case) + described(*one) for case, one in found.items())
        target = f"≤ {TARGET:.0%}" + ", missed" * (max(found.values())[0] > TARGET)
        yield f"GIL held: {name}", "; ".join(figures), target


if __name__ == "__main__":
    for line in shares(*sys.argv[1:]):
        print(*line, sep=" | ", flush=True)
