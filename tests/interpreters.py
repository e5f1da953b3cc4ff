"""Running a function in a new interpreter."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Only a hang waits this long: it leaves time to compile on a busy machine.
PATIENCE_S = 300


def copy_package(folder):
    """A copy with nothing compiled."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "fastreg", folder / "site" / "fastreg", ignore=ignored)


def environment_of(**changes):
    return {name: str(value) for name, value in (os.environ | changes).items() if value}


def start(function, folder=ROOT, **environment):
    """Run a function's source in a new interpreter."""
    script = f"{inspect.getsource(function)}\n{function.__name__}()"
    environment = environment_of(**environment)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script], cwd=folder, env=environment, **pipes)


def output_of(process):
    with process:
        try:
            out, errors = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")
    return out.split()
