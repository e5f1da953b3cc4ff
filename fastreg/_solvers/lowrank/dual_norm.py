"""The top of the spectrum of a dual variable Y, which is feasible if ‖Y‖₂ ≤ 1.

Each upper bound tries to prove a guess.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._inputs.containers import Array
from ...kernels.linalg.large_symmetric import is_below

# The chance, over the random start of the Lanczos iteration, that its bound is false.
_FAILURE = 1e-10
# It looks at its bound every few steps. A guess that fails still gets enough for a bound within 1%.
_STEPS_BETWEEN_LOOKS, _STEPS_IF_FAILING, _MOST_STEPS = 10, 100, 4000
# These resolve the top half percent of the spectrum.
_COUNTING_STEPS = 40
# A guess allows for this much more than its estimate's excess over 1.
_MARGIN = 0.25


def guess_from(estimate: float, slack: float) -> float:
    """For an estimate from below."""
    return max(estimate, 1) + _MARGIN * max(estimate - 1, 0) + slack


def gram_bound(gram: Callable[[], Array], guess: float | None) -> float:
    """`gram()` forms the lower triangle of YᵀY."""
    if guess and is_below(gram(), guess**2):
        return guess
    return math.sqrt(max(np.linalg.eigvalsh(gram())[-1], 0))


def _beside(basis: Array, x: Array) -> Array:
    return x - basis @ (basis.T @ x)


def _lanczos(Y: Any, basis: Array, rng: Generator) -> Iterator[tuple[list[float], list[float]]]:
    """After each step on YᵀY beside an orthonormal basis, the diagonals of the tridiagonal."""
    following = _beside(basis, rng.standard_normal(len(basis)))
    q, diagonal, lengths = np.zeros_like(following), [], [float(np.linalg.norm(following))]
    while True:
        before, q = q, following / (lengths[-1] or 1)
        following = _beside(basis, Y.T @ (Y @ q) - lengths[-1] * before)
        diagonal.append(float(q @ following))
        following -= diagonal[-1] * q
        yield diagonal, lengths[1:]
        lengths.append(float(np.linalg.norm(following)))


def count_beside(Y: Any, basis: Array, rng: Generator) -> float:
    """About how many singular values above 1 the basis misses, by Gauss's quadrature."""
    from scipy.linalg import eigh_tridiagonal

    values, vectors = eigh_tridiagonal(
        *next(islice(_lanczos(Y, basis, rng), _COUNTING_STEPS, None))
    )
    return len(basis) * float(np.sum(vectors[0, values > 1] ** 2))


def lanczos_bound(
    Y: Any, basis: Array, guess: float, rng: Generator, heed: Callable[[], None]
) -> float:
    """For a sparse Y, and an orthonormal basis near its leading right singular vectors.

    YᵀY is known on the basis. Beside it, k Lanczos steps find the largest eigenvalue to within a
    share that depends on k alone (Kuczyński and Woźniakowski 1992). `heed` raises on Ctrl-C.
    """
    from scipy.linalg import eigvalsh_tridiagonal

    def bound(found: float, steps: int) -> float:
        failure = _FAILURE * _STEPS_BETWEEN_LOOKS / _MOST_STEPS  # each look has its share
        error = (math.log(1.648 * math.sqrt(len(basis)) / failure) / (2 * steps - 1)) ** 2
        if error >= 1:
            return math.inf
        rest = found / (1 - error) * np.eye(len(known))
        return math.sqrt(np.linalg.eigvalsh(np.block([[known, coupling.T], [coupling, rest]]))[-1])

    image = Y.T @ (Y @ basis)
    known, coupling = basis.T @ image, np.linalg.qr(_beside(basis, image)).R
    for d, e in islice(_lanczos(Y, basis, rng), 0, _MOST_STEPS, _STEPS_BETWEEN_LOOKS):
        heed()
        k = len(d)
        found = eigvalsh_tridiagonal(d, e, select="i", select_range=(k - 1, k - 1))[0]
        proved = bound(found, k)
        # What is found only rises, so a guess may be beyond proof long before the last step.
        if proved <= guess or (k >= _STEPS_IF_FAILING and bound(found, _MOST_STEPS) > guess):
            break
    return proved
