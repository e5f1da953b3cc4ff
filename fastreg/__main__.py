"""Run the three core kernels on a large batch, and draw the four-case figure."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import gd_condition, gd_filter, pgd
from ._inputs.containers import Array

STEPS = np.arange(1, 2001)
PGD_STEPS = 200


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m fastreg", description=__doc__)
    parser.add_argument("--batch", type=_positive, default=10_000, help="instances (%(default)s)")
    parser.add_argument("--threads", type=_positive, help="threads (all cores)")
    parser.add_argument(
        "--figure", type=Path, default="four_cases.png", help="where to save it (%(default)s)"
    )
    arguments = parser.parse_args()
    if not arguments.figure.parent.is_dir():
        parser.error(f"there is no folder {arguments.figure.parent} for the figure")
    return arguments


def _report(name: str, count: int, solve: Callable[[], Array], say: Callable[[Array], str]) -> None:
    start = time.perf_counter()
    result = solve()
    seconds = time.perf_counter() - start
    print(f"{name:<32}{1e3 * seconds:>9.1f}{count / seconds:>14,.0f}   {say(result)}")


def _run_kernels(count: int, threads: int | None) -> None:
    rng = np.random.default_rng(0)
    s = np.c_[np.ones(count), np.geomspace(1e-3, 1e-1, count)]
    X, truth = rng.standard_normal((count, 32, 8)), np.array([2, -1, 1, 0, 0, 0, 0, 0])
    y = X @ truth + 0.1 * rng.standard_normal((count, 32))

    def filters(part: slice = slice(None)) -> Array:
        return gd_filter(s[part], STEPS[9::10], step_size=0.01, threads=threads)

    def conditions(part: slice = slice(None)) -> Array:
        return gd_condition(s[part], STEPS, step_size=0.01, threads=threads)

    def iterates(part: slice = slice(None)) -> Array:
        return pgd(X[part], y[part], 3.0, PGD_STEPS, threads=threads)

    print("Compiling the kernels (about 10 s the first time, then cached)...", flush=True)
    for solve in filters, conditions, iterates:
        solve(slice(2))
    print(f"\n{f'{count:,} instances':<32}{'ms':>9}{'instances/s':>14}   result")
    _report("gd_filter, 2000 steps", count, filters, lambda z: f"first z = {z[0, -1].round(4)}")
    _report(
        "gd_condition, each of 2000 steps",
        count,
        conditions,
        lambda k: f"first falls from {k[0, 0]:.0f} to {k[0, -1]:.1f}",
    )
    _report(
        f"pgd, 32x8, {PGD_STEPS} steps",
        count,
        iterates,
        lambda w: f"true support found in {((w != 0) == (truth != 0)).all(1).mean():.0%}",
    )


def main() -> None:
    arguments = _arguments()
    _run_kernels(arguments.batch, arguments.threads)
    try:
        from .plot import four_cases
    except ImportError as error:
        print(f"\nNo figure: {error}")
        return
    four_cases().savefig(arguments.figure, dpi=120)
    print(f"\nSaved {arguments.figure}")


if __name__ == "__main__":
    main()
