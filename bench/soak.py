"""Solve a million random regressions, and fewer of the slower kinds, and check each one."""

import argparse
import faulthandler
import itertools
import sys
import warnings
from collections import Counter

import numpy as np

import fastreg as fr

from . import soak_choices, soak_completion, soak_losses, soak_structures
from .soak_checks import (
    UnitForm,
    beyond_precision,
    check_intercept,
    check_lasso,
    check_least_squares,
)
from .soak_problems import draw

# Long enough for a batch that has to compile its kernels.
HANG_S = 240
# For each problem of these kinds, so many plain ones are solved.
PER_LOSS, PER_CHOICE, PER_COMPLETION = 100, 1000, 500


def solve(batch):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", fr.SolverWarning)
        return getattr(fr, batch.function)(**batch.arguments)


def judge(batch, fit):
    """For each kind of fault, every instance's error over what is allowed."""
    form = UnitForm(**batch.arguments)
    check = check_lasso if batch.function == "lasso" else check_least_squares
    with np.errstate(all="ignore"):
        errors = check(form, fit, **batch.arguments) | check_intercept(form, fit)
    if not {"tol", "max_iter"} & set(batch.arguments):
        errors["not converged"] = 2.0 * ~(fit.converged | beyond_precision(form, fit))
    refused = (fit.status == fr.Status.NOT_FINITE) & np.isnan(fit.coef).all(-1)
    errors = {kind: np.where(form.usable, error, 0) for kind, error in errors.items()}
    return errors | {"unusable data accepted": 2.0 * ~(form.usable | refused)}


def soak(problems, seed, most=400, watch=lambda number: None):
    """Counts by (function, status) and by (function, fault). Prints each faulty batch."""
    statuses, faults = Counter(), Counter()
    for number in itertools.count():
        if (left := problems - statuses.total()) <= 0:
            return statuses, faults
        watch(number)
        batch = draw(seed, number, min(most, left))
        fit = solve(batch)
        for status, count in zip(*np.unique(fit.status, return_counts=True), strict=True):
            statuses[batch.function, fr.Status(status).name] += int(count)
        for kind, error in judge(batch, fit).items():
            if count := np.count_nonzero(~(error <= 1)):
                faults[batch.function, kind] += count
                worst = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
                print(
                    f"draw({seed}, {number}): {count} {kind}, {error[worst]:.2g} times the "
                    f"allowance at {worst}; {batch}",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--problems", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    statuses, faults = soak(
        options.problems,
        options.seed,
        watch=lambda number: faulthandler.dump_traceback_later(HANG_S, exit=True),
    )
    faulthandler.cancel_dump_traceback_later()
    faults += soak_losses.soak(options.problems // PER_LOSS, options.seed)
    faults += soak_structures.soak(options.problems // PER_LOSS, options.seed)
    faults += soak_choices.soak(options.problems // PER_CHOICE, options.seed)
    for line in soak_completion.soak(options.seed, options.problems // PER_COMPLETION):
        faults["complete", "much worse than a plain fill"] += 1
        print(line)
    for (function, outcome), count in sorted(statuses.items()) + sorted(faults.items()):
        print(f"{function:10} {outcome:24} {count:9,}")
    print(f"{statuses.total():,} problems, {faults.total():,} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
