"""The benchmark page and its chart."""

from collections import defaultdict
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import matplotlib.pyplot as plt

from .lasso import BATCH_ROWS
from .rows import OURS, SHAPES

DOCS = Path(__file__).parents[1] / "docs"
LIBRARIES = "numba numpy scipy scikit-learn spams-bin celer skglm jax pyrpca EarlyStoppingPy"
COLOURS = plt.get_cmap("tab20").colors[::2] + plt.get_cmap("tab20").colors[1::2]

INTRODUCTION = """\
# Benchmarks

`python -m bench` writes this page. It needs `pip install ".[bench,peers]"`, and R with glmnet and
leaps; an absent peer is skipped. Rows on real data run when `FASTREG_DATA` names their folder (see
[Architecture](architecture.md#tests)). [The sweep](sweep.md) covers randomly drawn shapes.

## Summary

Each ratio is the fastest peer's time over ours.

{summary}

## Method

Each figure is the best of several calls through the public API, with input checks and set-up
included and compilation excluded. Everything runs on one thread, BLAS too, and OpenBLAS picks its
own kernels. Every answer is checked before it is timed. Times are per instance. The machine is a
virtual one on a shared host: a ratio often moves by a quarter between runs, and now and then by
half. A difference of two times can thus come out below 0.

Unless a row says otherwise, data is float64 in C order. Rows of X are Gaussian, with correlation
ρ^|i−j| between columns, divided by √n. The signal has k Gaussian non-zeros, the noise is
0.1·√(k/n), and l1 is a fraction of `l1_max`. Lasso peers need only reach a gap of 1e-6·½‖y‖², while
fastreg meets its default of 1e-8 of the objective. NumPy baselines work in place, in their best
chunk size. For other losses, columns have variance 1 and the k effects have size 2/√k, or a quarter
of that for counts; Huber's noise is Student's t with 3 degrees of freedom.

With squared loss and L1, `pgd` may leap in closed form over steps that NumPy takes one by one. It
cannot with FISTA, or with another loss or penalty: those rows have a section of their own.

The GIL's share is from `py-spy record --gil` on one thread, for calls of about 2.5 s or 4 GB. Its
inverse caps the gain from threads. It falls with the square root of a call's length, until
temporaries limit the chunks.

{shapes}

Measured on {machine}, with {versions}.

![The ratio of each row, beside its target](figures/benchmarks.png)
"""


class Outcome(NamedTuple):
    name: str
    ours: float
    peer: str
    theirs: float
    target: float

    @property
    def ratio(self):
        return self.theirs / self.ours


def outcomes(results):
    """Each section's rows, from pytest-benchmark's JSON."""
    rows, sections = defaultdict(dict), defaultdict(list)
    for case in results["benchmarks"]:
        info = case["extra_info"]
        key = info["section"], info["row"], info["target"]
        rows[key][info["contender"]] = case["stats"]["min"] / info["count"]
    for (section, name, target), times in rows.items():
        ours = times.pop(OURS)
        if times:
            peer = min(times, key=times.get)
            sections[section].append(Outcome(name, ours, peer, times[peer], target))
    return sections


def duration(seconds):
    unit, size = next(
        pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= pair[1]
    )
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _section(title, rows):
    cells = [
        [
            row.name,
            duration(row.ours),
            row.peer,
            duration(row.theirs),
            f"**{row.ratio:.2f}×**",
            f"{row.target:.2g}×" + ", missed" * (row.ratio < row.target),
        ]
        for row in rows
    ]
    text = f"## {title}\n\n" + table(
        ["Row", OURS, "Fastest peer", "Its time", "Ratio", "Target"], cells
    )
    if batch := [row.ratio for row in rows if row.name in BATCH_ROWS]:
        text += f"\n\nThe geometric mean of the first {len(batch)} rows is "
        text += f"**{geometric_mean(batch):.2f}×**, against a target of 8×."
    return text


def _summary(sections):
    lines = []
    for title, rows in sections.items():
        ratios = sorted(row.ratio for row in rows)
        spread = (f"{ratio:.3g}×" for ratio in (ratios[0], median(ratios), ratios[-1]))
        missed = sum(row.ratio < row.target for row in rows)
        lines.append([title, len(rows), *spread, missed])
    return table(["Section", "Rows", "Least", "Median", "Most", "Targets missed"], lines)


def _draw(sections):
    everything = [(k, row) for k, rows in enumerate(sections.values()) for row in rows]
    half = (len(everything) + 1) // 2
    figure, axes = plt.subplots(
        1, 2, figsize=(13, 1.2 + 0.19 * half), layout="constrained", sharex=True
    )
    for axis, part in zip(axes, (everything[:half], everything[half:]), strict=True):
        for place, (k, row) in enumerate(part):
            axis.barh(place, row.ratio - 1, left=1, color=COLOURS[k])
            axis.plot(row.target, place, "k|")
        axis.set_yticks(range(len(part)), [row.name for _, row in part], fontsize=8)
        axis.set(
            xscale="log", ylim=(half, -1), xlabel="fastest peer's time / ours (| is the target)"
        )
        axis.xaxis.set_major_formatter("{x:g}×")
        axis.grid(axis="x", alpha=0.3)
    patches = [plt.Rectangle((0, 0), 1, 1, color=COLOURS[k]) for k in range(len(sections))]
    figure.legend(patches, sections, loc="outside upper center", ncols=4)
    figure.savefig(DOCS / "figures" / "benchmarks.png", dpi=80)


def versions():
    installed = {package.name.lower(): package.version for package in distributions()}
    names = (name for name in LIBRARIES.split() if name.lower() in installed)
    return ", ".join(f"{name} {installed[name.lower()]}" for name in names)


def write_page(results, overheads):
    sections, machine = outcomes(results), results["machine_info"]
    cpu = machine["cpu"]
    vectors = next(
        (flag for flag in ("avx512f", "avx2") if flag in cpu.get("flags", ())), cpu["arch"]
    )
    shapes = [
        [
            name,
            f"{s['count']:,} × ({s['n']}×{s['p']})",
            "shared" if s["shared"] else "own",
            s["k"],
            s["rho"],
            s["fraction"],
        ]
        for name, s in SHAPES.items()
    ]
    introduction = INTRODUCTION.format(
        summary=_summary(sections),
        shapes=table(["Name", "Batch × (n×p)", "X", "k", "ρ", "Fraction"], shapes),
        machine=f"{cpu['brand_raw']} (family {cpu.get('family')}, {vectors}, {cpu['count']} cores)",
        versions=f"Python {machine['python_version']}, {versions()}",
    )
    parts = [introduction.rstrip(), *(_section(*item) for item in sections.items())]
    parts.append("## Overheads and scaling\n\n" + table(["Measure", "Result", "Target"], overheads))
    (DOCS / "benchmarks.md").write_text("\n\n".join(parts) + "\n")
    _draw(sections)
