"""Run the benchmarks on one thread each, and rewrite docs/benchmarks.md.

With -k, only the matching rows run, and the docs are left alone.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from .environment import ONE_THREAD
from .report import write_page

RESULTS = Path(".benchmarks")


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("-k", metavar="EXPRESSION", help="as for pytest, such as 'Lasso and tiny'")
    parser.add_argument("--report", action="store_true", help="only redraw from the last results")
    arguments = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    rows, overheads = RESULTS / "rows.json", RESULTS / "overheads.json"
    suite = [sys.executable, "-m", "pytest", "bench", "-q", "-rs", "--benchmark-columns=min,rounds"]
    if arguments.k:
        sys.exit(subprocess.run([*suite, "-k", arguments.k], env=ONE_THREAD).returncode)
    if not arguments.report:
        subprocess.run([*suite, f"--benchmark-json={rows}"], env=ONE_THREAD, check=True)
        subprocess.run(
            [sys.executable, "-m", "bench.overheads", overheads], env=ONE_THREAD, check=True
        )
    write_page(json.loads(rows.read_text()), json.loads(overheads.read_text()))


main()
