"""Every function, through every interface, against its fastest peers on random shapes.

`python -m bench.sweep` rewrites docs/sweep.md. With --only, it prints the cells that match.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np

from .cells import FAMILIES as SQUARED
from .environment import ONE_THREAD
from .general_cells import FAMILIES as GENERAL
from .report import DOCS, duration, table, versions
from .rows import OURS
from .shapes import Shape

FAMILIES = SQUARED | GENERAL
PEER_SECONDS = 2
# In a shorter call, the Python around the kernels is a large share of the time.
LONG_SECONDS = 3e-4
PAGE = """\
# The sweep

`python -m bench.sweep` writes this page (seed {seed}, {versions}), by the method and on the machine
of [Benchmarks](benchmarks.md). It draws {each} cells for each function and interface: p from 1 to
2,000, n from 2 to 100,000 and batches from 1 to a million, all log-uniform within a budget of work;
either dtype; own, shared or partly broadcast X; C or Fortran order; easy or ill-conditioned.
[Speed limits](limits.md#speed) gives the causes of the losses. Cells for other losses and
penalties, `glm`, the subset methods, momentum and conjugate gradients are in float64.

Times are for the whole call, and a call is long if either side needs {long}. A peer counts only if
its answer passes the same check as fastreg's.

{summary}

![The ratio of each cell](figures/sweep.png)

## The ten worst cells

{worst}

## The ten worst long calls

{worst_long}
"""


class Cell(NamedTuple):
    family: str
    shape: Shape
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self):
        return self.theirs / self.ours

    @property
    def long(self):
        return max(self.ours, self.theirs) >= LONG_SECONDS

    def line(self):
        times = duration(self.ours), self.peer, duration(self.theirs)
        return [self.family, self.shape, *times, f"{self.ratio:.2f}×"]


@contextmanager
def time_limit(seconds):
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def seconds(row, data, contender):
    """The best time for the whole batch. A peer that is cut short is credited with the limit."""
    call, times = row.contenders[contender](data), []
    share = (row.fewer or {}).get(contender, row.count) / row.count
    try:
        with time_limit(0 if contender == OURS else PEER_SECONDS):
            answer = call()
    except TimeoutError:
        return PEER_SECONDS / share
    row.check(data, answer, contender)
    del answer
    while len(times) < 200 and sum(times) < (0.3 if len(times) < 3 else 0.03):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) / share


def measure(family, shape):
    """The cell, or None if no peer gives a right answer. A wrong one from fastreg is an error."""
    row = FAMILIES[family].row(shape)
    data, times = row.make(), {}
    ours = seconds(row, data, OURS)
    for peer in (name for name in row.contenders if name != OURS):
        try:
            times[peer] = seconds(row, data, peer)
        except (ImportError, AssertionError, ValueError) as error:
            print(f"{family} | {shape} | {peer} does not count: {type(error).__name__}")
    peer = min(times, key=times.get, default=None)
    return peer and Cell(family, shape, ours, peer, times[peer])


def draw_chart(cells):
    figure, axis = plt.subplots(figsize=(9, 1.2 + 0.3 * len(FAMILIES)), layout="constrained")
    for long, marker, label in (True, "o", "a long call"), (False, "x", "a short call"):
        chosen = [cell for cell in cells if cell.long == long]
        places = [list(FAMILIES).index(cell.family) for cell in chosen]
        axis.scatter([cell.ratio for cell in chosen], places, marker=marker, alpha=0.6, label=label)
    axis.axvline(1, color="k", linewidth=1)
    axis.set_yticks(range(len(FAMILIES)), FAMILIES)
    axis.set(xscale="log", ylim=(len(FAMILIES), -1), xlabel="fastest peer's time / ours")
    axis.xaxis.set_major_formatter("{x:g}×")
    axis.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2)
    figure.savefig(DOCS / "figures" / "sweep.png", dpi=90)


def write_page(cells, arguments):
    cells.sort(key=lambda cell: cell.ratio)
    header = ["Function", "Problem", OURS, "Fastest peer", "Its time", "Ratio"]
    groups = {
        "long": [cell.ratio for cell in cells if cell.long],
        "short": [cell.ratio for cell in cells if not cell.long],
    }
    page = PAGE.format(
        seed=arguments.seed,
        versions=versions(),
        each=arguments.each,
        long=duration(LONG_SECONDS),
        summary=table(
            ["Calls", "Cells", "Slower than the fastest peer", "Median ratio"],
            [
                [name, len(ratios), sum(r < 1 for r in ratios), f"{np.median(ratios):.1f}×"]
                for name, ratios in groups.items()
            ],
        ),
        worst_long=table(header, [cell.line() for cell in cells if cell.long][:10]),
        worst=table(header, [cell.line() for cell in cells[:10]]),
    )
    (DOCS / "sweep.md").write_text(page)
    draw_chart(cells)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=8, help="cells for each function")
    parser.add_argument("--only", metavar="REGEX", help="matches 'function | problem'")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cells, wrong = [], []
    for k, (name, family) in enumerate(FAMILIES.items()):
        rng = np.random.default_rng([arguments.seed, k])
        for shape in (family.draw(rng) for _ in range(arguments.each)):
            if not re.search(arguments.only or "", f"{name} | {shape}"):
                continue
            try:
                if cell := measure(name, shape):
                    cells.append(cell)
                    print(*cell.line(), sep=" | ", flush=True)
            except AssertionError as error:
                wrong.append(f"{name} | {shape} | fastreg fails the check: {error}")
    if not arguments.only:
        write_page(cells, arguments)
    sys.exit("\n".join(wrong) or 0)


if __name__ == "__main__":
    if dict(os.environ) != ONE_THREAD:
        command = [sys.executable, "-m", "bench.sweep", *sys.argv[1:]]
        sys.exit(subprocess.run(command, env=ONE_THREAD).returncode)
    main()
