"""Kernels inside users' compiled functions, and inside the caches of those."""

import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba import njit

import fastreg as fr
from fastreg import kernels

from ..interpreters import PATIENCE_S, copy_package, environment_of

# It returns nothing, so code that was compiled to call the old one could not even call it.
NEW_KERNELS = """
from .compiler.jit import kernel, tiny_kernel

@kernel
def ridge(X, y, l2, coef, work):
    coef[0] = 7

@tiny_kernel
def soft_threshold(x, t):
    return 7.0
"""


def test_a_solver_is_called_where_it_lies_and_a_tiny_kernel_is_inlined():
    @njit
    def fit(X, y, coef, work):
        kernels.ridge(X, y, 1.0, coef, work)
        return kernels.soft_threshold(coef[0], 1.0)

    assert fit(np.eye(2), np.full(2, 6.0), np.zeros(2), kernels.ridge_workspace(2, 2)) == 2
    module = fit.overloads[fit.signatures[0]].library._final_module
    ours = [function for function in module.functions if "fastreg" in function.name]
    assert [(f.name.split(".")[-2], f.is_declaration) for f in ours] == [("ridge", True)]


def test_cached_callers_work_in_other_processes_and_see_an_upgrade(tmp_path):
    package = copy_package(tmp_path)
    script = shutil.copy(Path(__file__).with_name("user.py"), package.parent)
    environment = environment_of(NUMBA_CACHE_DIR=None, PYTHONPATH=None)

    def run(*names):
        pipes = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
        done = subprocess.run([sys.executable, script, *names], env=environment, **pipes)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    names = ["outer", "parallel", "broadcast", "tiny"]
    assert run("inner") == ["inner=3 compiled"]
    assert run(*names) == [f"{name}=3 compiled" for name in names]  # around a cached `inner`
    assert run(*names) == [f"{name}=3 cached" for name in names]

    for entry in package.rglob("*.nbc"):
        entry.unlink()
    assert run("outer", "parallel") == ["outer=3 compiled", "parallel=3 cached"]

    with (package / "kernels" / "__init__.py").open("a") as exports:
        exports.write(NEW_KERNELS)
    assert run(*names[::-1]) == [f"{name}=7 compiled" for name in names[::-1]]
    assert run(*names) == [f"{name}=7 cached" for name in names]


def test_a_custom_loss_keeps_its_caller_out_of_the_cache(tmp_path, monkeypatch):
    """It holds addresses that mean nothing to another process."""
    square = njit(lambda eta, y: (eta - y) ** 2)
    loss = fr.losses.Custom(square, square, square)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.core.caching.FunctionCache, "_index_key", lambda *_: "key")

    @njit(cache=True)
    def address():
        return loss.slope_address

    with pytest.warns(numba.NumbaWarning, match="dynamic globals"):
        assert address() == loss.slope_address
