"""Running a function in a new interpreter."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Only a hang waits this long: it leaves time to compile on a busy machine.
PATIENCE_S = 300


def start(function, folder=ROOT, **environment):
    """Run a function's source in a new interpreter."""
    script = f"{inspect.getsource(function)}\n{function.__name__}()"
    environment = {name: str(value) for name, value in (os.environ | environment).items() if value}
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
