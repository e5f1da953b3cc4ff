"""One lasting R process for each package, so that starting R is not timed."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

_SERVER = """
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) { eval(parse(text = line)); cat("\\n") }
"""


class Session:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._process = subprocess.Popen(["Rscript", "-e", _SERVER], **pipes)

    def run(self, line):
        print(line, file=self._process.stdin)
        if not self._process.stdout.readline():
            session.cache_clear()  # so that the next row starts it again
            raise AssertionError("R has stopped")

    def send(self, name, stack):
        """Make a list of the vectors or matrices along the first axis."""
        shape = ", ".join(map(str, (*stack.shape[1:], len(stack))))
        with tempfile.TemporaryDirectory() as folder:
            (stack.mT if stack.ndim == 3 else stack).tofile(path := Path(folder, "numbers"))
            values = f"array(readBin({str(path)!r}, 'double', {stack.size}), c({shape}))"
            self.run(f"{name} <- asplit({values}, {stack.ndim})")

    def fetch(self, expression):
        """The value of a list of numbers, flattened."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "numbers")
            self.run(f"writeBin(unlist({expression}), {str(path)!r})")
            return np.fromfile(path)


@cache
def session(package):
    found = f"invisible(find.package('{package}'))"
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", found]):
        raise ImportError(name=package)
    r = Session()
    r.run(f"suppressMessages(library({package}))")
    return r
