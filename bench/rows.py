"""A benchmark row: one problem, fastreg and its peers, and a check on every answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import fastreg as fr

OURS = "fastreg"


@dataclass(frozen=True)
class Row:
    """`contenders` maps a name to `prepare(data)`, which returns the call to time.

    The entry named OURS is measured against the fastest other. `prepare` imports its library, so
    an absent peer is skipped; it does no work that a user would have to pay for.
    """

    section: str
    name: str
    make: Callable[[], Any]
    contenders: dict[str, Callable[[Any], Callable[[], Any]]]
    #: check(data, answer, contender) asserts that the answer is right.
    check: Callable[[Any, Any, str], None]
    #: The least ratio of the fastest peer's time to ours.
    target: float = 1.0
    #: Instances in one call.
    count: int = 1
    #: Slow peers that solve only this many instances; times are compared per instance.
    fewer: dict[str, int] | None = None


def in_order(X, order):
    """X with each of its matrices in C or Fortran order."""
    return np.ascontiguousarray(X) if order == "C" else np.ascontiguousarray(X.mT).mT


def regression(count, n, p, *, shared=False, k=5, rho=0.5, dtype=np.float64, order="C", seed=0):
    """X with AR(1) columns, scaled by 1/√n, and y from k Gaussian coefficients plus noise."""
    rng = np.random.default_rng(seed)
    k = min(k, p)
    X = rng.standard_normal((n, p) if shared else (count, n, p))
    for j in range(1, p if rho else 0):
        X[..., j] = rho * X[..., j - 1] + np.sqrt(1 - rho**2) * X[..., j]
    X /= np.sqrt(n)
    w = np.zeros((count, p))
    w[:, :k] = rng.standard_normal((count, k))
    w = rng.permuted(w, axis=1)
    signal = w @ X.T if shared else (X @ w[..., None])[..., 0]
    y = signal + 0.1 * np.sqrt(k / n) * rng.standard_normal((count, n))
    return in_order(X.astype(dtype, copy=False), order), y.astype(dtype, copy=False)


def sample(count, most=12):
    """Instances spread over the batch, for checks too slow to run on all."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


#: The named problems; l1 is `fraction` of the smallest penalty that gives all zeros.
SHAPES = {
    name: dict(zip(("count", "n", "p", "shared", "k", "rho", "fraction"), values, strict=True))
    for name, values in {
        "tiny": (100_000, 32, 8, False, 3, 0.5, 0.05),
        "small": (10_000, 100, 30, False, 6, 0.5, 0.05),
        "wide": (2000, 64, 256, False, 10, 0, 0.05),
        "correlated": (4000, 200, 50, False, 10, 0.95, 0.01),
        "coding": (20_000, 64, 256, True, 8, 0.3, 0.1),
        "voxel": (100_000, 300, 40, True, 6, 0.5, 0.05),
        "large": (1, 1000, 5000, True, 100, 0.5, 0.02),
    }.items()
}


def named_problem(name, **changes):
    """X, y and l1."""
    shape = SHAPES[name] | changes
    fraction = shape.pop("fraction")
    X, y = regression(**shape)
    return X, y, fraction * fr.l1_max(X, y).astype(float)
