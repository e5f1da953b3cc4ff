from dataclasses import replace

import numpy as np
import pytest

from bench.soak import judge, soak, solve
from bench.soak_problems import Batch, draw

NULL = np.array([1, -1, 0, 0])


def test_a_slice_of_the_soak_has_no_fault():
    statuses, faults = soak(20_000, seed=0, most=60)
    assert not faults
    assert all(statuses[function, "CONVERGED"] > 5000 for function in ("lasso", "ridge", "ols"))


def nudged(fit):
    return replace(fit, coef=fit.coef * (1 + 1e-3))


@pytest.mark.parametrize(
    ("function", "penalty", "spoil", "fault"),
    [
        ("lasso", {"l1": 1.0}, nudged, "not optimal"),
        ("lasso", {"l1": 1.0, "max_iter": 1}, lambda f: replace(f, gap=0 * f.gap), "gap too small"),
        ("ridge", {"l2": 1.0}, lambda f: replace(f, coef=f.coef * (1 + 1e-10)), "not optimal"),
        (
            "ridge",
            {"l2": 1.0},
            lambda f: replace(f, intercept=f.intercept + 1e-9),
            "wrong intercept",
        ),
        ("ols", {}, lambda f: replace(f, coef=f.coef + 1e-8 * NULL), "not the shortest"),
        ("ols", {}, lambda f: replace(f, rank=f.rank - 1), "wrong rank"),
    ],
)
def test_the_checks_notice_small_errors(function, penalty, spoil, fault, rng):
    X = rng.standard_normal((1, 1, 20, 3))[..., [0, 0, 1, 2]]
    y = X.sum(-1) + rng.standard_normal((2, 3, 20))
    batch = Batch(function, "duplicated", {"X": X, "y": y, "intercept": True, **penalty})
    fit = solve(batch)
    assert all((error <= 1).all() for error in judge(batch, fit).values())
    assert (judge(batch, spoil(fit))[fault] > 1).all()


@pytest.mark.parametrize(
    ("seed", "number"),
    [(1, 348), (1, 645), (2, 1065), (2, 2412), (3, 876), (3, 3596), (4, 423), (4, 2147)],
)
def test_batches_at_the_edge_of_precision(seed, number):
    batch = draw(seed, number)
    assert all((errors <= 1).all() for errors in judge(batch, solve(batch)).values())
