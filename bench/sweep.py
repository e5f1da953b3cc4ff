"""Every function, through every interface, against its fastest peer on randomly drawn shapes.

`python -m bench.sweep` rewrites docs/sweep.md. With --only, it prints the cells that match.
"""

import argparse
import os
import re
import subprocess
import sys
import time
import warnings
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np

from .cells import FAMILIES, Shape
from .environment import ONE_THREAD
from .report import DOCS, duration, table, versions
from .rows import OURS

PAGE = """\
# The sweep

`python -m bench.sweep` writes this page (seed {seed}, {versions}), by the method and on the machine
of [Benchmarks](benchmarks.md). It draws {each} cells for each function and interface: p from 1 to
2,000, n from 2 to 100,000 and batches from 1 to a million, all log-uniform within a budget of work;
either dtype; own, shared or partly broadcast X; C or Fortran order; easy or ill-conditioned.
[Speed limits](limits.md#speed) gives the causes of the losses.

Of {cells} cells, {losses} are slower than their fastest peer. The median ratio is {median:.1f}×.

![The ratio of each cell](figures/sweep.png)

## The ten worst cells

{worst}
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

    def line(self):
        times = duration(self.ours), self.peer, duration(self.theirs)
        return [self.family, self.shape, *times, f"{self.ratio:.2f}×"]


def seconds_each(row, data, contender):
    call, times = row.contenders[contender](data), []
    answer = call()
    if contender == OURS:
        row.check(data, answer, contender)
    while not times or (len(times) < 200 and sum(times) < 0.05):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) / (row.fewer or {}).get(contender, row.count)


def measure(family, shape):
    row = FAMILIES[family].row(shape)
    data, times = row.make(), {}
    for contender in row.contenders:
        try:
            times[contender] = seconds_each(row, data, contender)
        except ImportError as error:
            print(f"skipped {contender}: {error}")
    ours = times.pop(OURS)
    peer = min(times, key=times.get)
    return Cell(family, shape, ours, peer, times[peer])


def draw_chart(cells):
    figure, axis = plt.subplots(figsize=(9, 1.2 + 0.3 * len(FAMILIES)), layout="constrained")
    for single, marker, label in (False, "o", "a batch"), (True, "x", "one problem"):
        chosen = [cell for cell in cells if (cell.shape.count == 1) == single]
        places = [list(FAMILIES).index(cell.family) for cell in chosen]
        axis.scatter([cell.ratio for cell in chosen], places, marker=marker, alpha=0.6, label=label)
    axis.axvline(1, color="k", linewidth=1)
    axis.set_yticks(range(len(FAMILIES)), FAMILIES)
    axis.set(xscale="log", ylim=(len(FAMILIES), -1), xlabel="fastest peer's time / ours")
    axis.xaxis.set_major_formatter("{x:g}×")
    axis.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2)
    figure.savefig(DOCS / "figures" / "sweep.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=8, help="cells for each function")
    parser.add_argument("--only", metavar="REGEX", help="the functions to time")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = []
    for k, (name, family) in enumerate(FAMILIES.items()):
        rng = np.random.default_rng([arguments.seed, k])
        for _ in range(arguments.each if re.search(arguments.only or "", name) else 0):
            cells.append(measure(name, family.draw(rng)))
            print(*cells[-1].line(), sep=" | ", flush=True)
    if arguments.only:
        return
    cells.sort(key=lambda cell: cell.ratio)
    header = ["Function", "Problem", OURS, "Fastest peer", "Its time", "Ratio"]
    page = PAGE.format(
        seed=arguments.seed,
        versions=versions(),
        each=arguments.each,
        cells=len(cells),
        losses=sum(cell.ratio < 1 for cell in cells),
        median=np.median([cell.ratio for cell in cells]),
        worst=table(header, [cell.line() for cell in cells[:10]]),
    )
    (DOCS / "sweep.md").write_text(page)
    draw_chart(cells)


if __name__ == "__main__":
    if dict(os.environ) != ONE_THREAD:
        command = [sys.executable, "-m", "bench.sweep", *sys.argv[1:]]
        sys.exit(subprocess.run(command, env=ONE_THREAD).returncode)
    main()
