"""Every row and contender as a pytest-benchmark case. Run it with `python -m bench`."""

import time
from functools import lru_cache

import pytest

from . import (
    core,
    estimators,
    glm,
    iterations,
    lasso,
    lasso_losses,
    lasso_structures,
    least_squares,
    lowrank,
    options,
    proximal,
    sparse,
    subsets,
)
from .rows import OURS

FAMILIES = (
    core,
    proximal,
    glm,
    iterations,
    lasso,
    lasso_losses,
    sparse,
    lasso_structures,
    subsets,
    least_squares,
    lowrank,
    options,
    estimators,
)
ROWS = [row for family in FAMILIES for row in family.ROWS]
CASES = [(k, contender) for k, row in enumerate(ROWS) for contender in row.contenders]
SECONDS = 0.3


@lru_cache(maxsize=1)
def data_of(k):
    return ROWS[k].make()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("k", "contender"), CASES, ids=[f"{ROWS[k].section}: {ROWS[k].name}: {c}" for k, c in CASES]
)
def test_speed(benchmark, k, contender):
    row, data = ROWS[k], data_of(k)
    try:
        call = row.contenders[contender](data)
    except ImportError as error:
        pytest.skip(f"{error.name} is not installed")
    benchmark.group = f"{row.section}: {row.name}"
    benchmark.extra_info.update(
        section=row.section,
        row=row.name,
        contender=contender,
        target=row.target,
        count=(row.fewer or {}).get(contender, row.count),
    )
    # The first call compiles, and its answer is checked before anything is timed.
    start = time.perf_counter()
    answer = call()
    elapsed = time.perf_counter() - start
    row.check(data, answer, contender)
    del answer
    least = 3 if contender == OURS or elapsed < SECONDS else 2 if elapsed < 1 else 1
    benchmark.pedantic(call, rounds=min(max(least, int(SECONDS / elapsed)), 300))
