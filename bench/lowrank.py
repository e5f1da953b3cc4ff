"""The nuclear norm: thresholding, robust PCA, background modelling, completion and TILT."""

import os
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import fastreg as fr

from . import lowrank_numpy
from .lowrank_problems import (
    axis_error,
    checkerboard,
    corrupted,
    low_rank,
    noisy_and_corrupted,
    nuclear_norm,
    pursuit_objective,
    ratings,
    sampled,
)
from .rows import OURS, Row

SECTION = "Nuclear norm"


def _label(count, m, n, dtype):
    return f"{count:,} × " * (count > 1) + f"{m}×{n}" + ", float32" * (dtype == np.float32)


def _error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def _in_chunks(solve, batch, *args):
    size = max(2**15 // batch[0].size, 1)
    return np.concatenate([solve(batch[i : i + size], *args) for i in range(0, len(batch), size)])


def _pyrpca(M):
    from pyrpca import rpca_pcp_ialm

    return lambda: rpca_pcp_ialm(M, max(M.shape) ** -0.5, verbose=False)[0]


def middling(m, n):
    """Near the median singular value of a Gaussian matrix."""
    return 0.8 * max(m, n) ** 0.5 + 0.2 * abs(m**0.5 - n**0.5)


def svt_row(count, m, n, dtype=np.float64, target=3.0):
    threshold = middling(m, n)

    def check(A, answer, _):
        expected = lowrank_numpy.svt_by_svd(A[:50].astype(float), threshold)
        assert np.abs(answer[:50] - expected).max() < 1e4 * np.finfo(dtype).eps

    def numpy_route(route):
        return lambda A: partial(_in_chunks, route, A, threshold)

    return Row(
        SECTION,
        f"svt, {_label(count, m, n, dtype)}",
        lambda: np.random.default_rng(0).standard_normal((count, m, n)).astype(dtype),
        {
            OURS: lambda A: partial(fr.svt, A, threshold, threads=1),
            "NumPy, SVD": numpy_route(lowrank_numpy.svt_by_svd),
            "NumPy, Gram": numpy_route(lowrank_numpy.svt_by_gram),
        },
        check,
        target,
        count,
    )


def robust_pca_batch_row(count, m, n, dtype=np.float64, target=3.0):
    def check(M, low_rank, contender):
        best = fr.robust_pca(M[:50].astype(float), tol=1e-7).low_rank
        excess = pursuit_objective(M[:50], low_rank[:50]) / pursuit_objective(M[:50], best) - 1
        assert excess.max() < (2e-4 if contender == OURS else 0.2)

    def numpy_route(svt):
        return lambda M: partial(_in_chunks, lowrank_numpy.robust_pca, M, svt)

    # A float32 Gram matrix is too coarse for the last thresholds.
    gram = {"NumPy, Gram": numpy_route(lowrank_numpy.svt_by_gram)} if dtype == np.float64 else {}
    return Row(
        SECTION,
        f"robust PCA, {_label(count, m, n, dtype)}",
        lambda: corrupted((count, m, n), max(min(m, n) // 16, 1), 0.05)[0].astype(dtype),
        {
            OURS: lambda M: lambda: fr.robust_pca(M, threads=1).low_rank,
            "NumPy, SVD": numpy_route(lowrank_numpy.svt_by_svd),
            **gram,
        },
        check,
        target,
        count,
    )


def robust_pca_row(m, n, rank, share=0.1, target=1.0):
    def check(data, low_rank, contender):
        assert _error(low_rank, data[1]) <= (2.4e-6 if contender == OURS else 1e-4)

    return Row(
        SECTION,
        f"robust PCA, {m}×{n}, rank {rank}",
        lambda: corrupted((m, n), rank, share),
        {
            OURS: lambda data: lambda: fr.robust_pca(data[0], threads=1).low_rank,
            "pyrpca": lambda data: _pyrpca(data[0]),
            "NumPy, Gram": lambda data: lambda: lowrank_numpy.robust_pca(data[0][None])[0],
            "NumPy, partial SVD": lambda data: (
                lambda: lowrank_numpy.robust_pca(data[0][None], lowrank_numpy.PartialSVD())[0]
            ),
        },
        check,
        target,
    )


def background_row(name, make, target=1.0):
    """Ours may end 1e-4 above the NumPy peer's objective, or more if it avoids a ghost."""

    def as_matrix(frames):
        return np.ascontiguousarray(frames.reshape(len(frames), -1).T, float)

    def numpy_gram(frames):
        M = as_matrix(frames)[None]
        return lambda: lowrank_numpy.robust_pca(M)[0]

    def check(frames, answer, contender):
        M, reference = as_matrix(frames), numpy_gram(frames)()
        L = as_matrix(answer.background) if contender == OURS else answer
        excess = pursuit_objective(M, L) / pursuit_objective(M, reference) - 1
        ghosts = [np.linalg.norm(Z - np.median(M, 1, keepdims=True)) for Z in (L, reference)]
        assert excess <= (1e-4 if contender == OURS else 1e-2) or ghosts[0] < 0.95 * ghosts[1]

    contenders = {
        OURS: lambda frames: partial(fr.separate_background, frames, threads=1),
        "pyrpca": lambda frames: _pyrpca(as_matrix(frames)),
        "NumPy, Gram": numpy_gram,
    }
    return Row(SECTION, f"background, {name}", make, contenders, check, target)


def _escalator():
    return np.load(Path(os.environ["FASTREG_DATA"], "video", "escalator.npz"))["frames"]


def completion_row(m, n, rank, oversampling=6):
    cells = oversampling * rank * (m + n - rank)

    def check(data, answer, _):
        assert _error(answer, data[1]) <= 1e-5

    return Row(
        SECTION,
        f"exact completion, {m}×{n}, rank {rank}, {cells:,} cells",
        lambda: sampled((m, n), rank, cells),
        {
            OURS: lambda data: lambda: fr.complete(data[0], 0, threads=1).matrix,
            "SciPy, sparse SVT": lambda data: partial(
                lowrank_numpy.exact_completion, data[0], 5e-6
            ),
        },
        check,
    )


def ratings_row(name, make, most_error):
    """`make` gives a COO table, and the rows, columns and values of some other cells."""

    def check(data, predict, _):
        _, rows, columns, values = data
        assert np.sqrt(np.mean((predict(rows, columns) - values) ** 2)) <= most_error

    contenders = {
        OURS: lambda data: lambda: fr.complete(data[0], threads=1).predict,
        "SciPy, soft-impute": lambda data: partial(lowrank_numpy.cv_soft_impute, data[0]),
    }
    return Row(SECTION, f"cross-validated completion, {name}", make, contenders, check)


def _movielens():
    data = np.load(Path(os.environ["FASTREG_DATA"], "movielens", "movielens.npz"))
    user, film, rating = data["user"], data["film"], data["rating"].astype(float)
    held = (np.random.default_rng(0).random(len(user)) < 0.1) & (np.bincount(film)[film] > 4)
    M = sparse.coo_array((rating[~held], (user[~held], film[~held])))
    return M, user[held], film[held], rating[held]


def _random_ratings():
    M, left, right = ratings((1300, 470), 4, 50_000, 1.0)
    rows, columns = np.random.default_rng(1).integers(0, M.shape, (10_000, 2)).T
    return M, rows, columns, np.vecdot(left[rows], right[columns])


def stable_pca_row(count, m, n, rank, noise=0.1):
    def check(data, low_rank, _):
        assert _error(low_rank, data[1]) < noise

    return Row(
        SECTION,
        f"robust PCA with noise, {_label(count, m, n, float)}",
        lambda: noisy_and_corrupted((count, m, n), rank, noise, 0.05),
        {
            OURS: lambda data: lambda: fr.robust_pca(data[0], noise=noise, threads=1).low_rank,
            "NumPy, Gram": lambda data: partial(
                _in_chunks, lowrank_numpy.stable_pca, data[0], noise
            ),
        },
        check,
        count=count,
    )


def soft_impute_row(count, m, n, dtype=np.float64):
    """Half the cells of noisy low-rank matrices, at a penalty near the noise's largest value."""
    penalty = 0.15 * (m**0.5 + n**0.5)

    def make():
        rng, shape = np.random.default_rng(0), (count, m, n)
        M = n * low_rank(shape, max(min(m, n) // 16, 1), rng) + 0.3 * rng.standard_normal(shape)
        seen = rng.random(shape) < 0.5
        seen[:, 0], seen[..., 0] = True, True  # nothing can fill an empty row or column
        return np.where(seen, M, np.nan).astype(dtype)

    def objective(M, Z):
        return np.nansum((M - Z) ** 2, axis=(1, 2)) / 2 + penalty * nuclear_norm(Z)

    def check(M, Z, _):
        best = lowrank_numpy.soft_impute(M[:5].astype(float), penalty, 1e-5)
        assert (objective(M[:5], Z[:5]) <= 1.001 * objective(M[:5], best)).all()

    return Row(
        SECTION,
        f"completion, {_label(count, m, n, dtype)}",
        make,
        {
            OURS: lambda M: lambda: fr.complete(M, penalty, center=False, threads=1).matrix,
            "NumPy": lambda M: partial(_in_chunks, lowrank_numpy.soft_impute, M, penalty, 1e-4),
        },
        check,
        count=count,
    )


def tilt_row(side, model="affine", target=5.0):
    window = (side // 2, side // 2, side, side)

    def check(data, transform, _):
        assert axis_error(transform, window, data[1]) < 0.5

    parameters = 2 if model == "affine" else 4
    return Row(
        SECTION,
        f"TILT, {side}×{side} window, {model}",
        lambda: checkerboard(2 * side, side / 8, rotation=20, skew=0.25),
        {
            OURS: lambda data: lambda: fr.tilt(data[0], window, model=model, threads=1).transform,
            "NumPy and SciPy": lambda data: (
                lambda: lowrank_numpy.tilt(data[0], window, parameters)[0]
            ),
        },
        check,
        target,
    )


ROWS = [
    robust_pca_row(1000, 1000, 50),
    *([background_row("escalator clip", _escalator)] if "FASTREG_DATA" in os.environ else []),
    stable_pca_row(200, 80, 60, 3),
    stable_pca_row(1, 900, 370, 12),
    completion_row(1000, 1000, 10),
    *([ratings_row("MovieLens", _movielens, 0.93)] if "FASTREG_DATA" in os.environ else []),
    ratings_row("1300×470, 8% observed", _random_ratings, 0.9),
    soft_impute_row(500, 30, 20),
    svt_row(10_000, 16, 16),
    svt_row(4000, 32, 32),
    svt_row(4000, 21, 27, np.float32),
    robust_pca_batch_row(2000, 16, 16),
    robust_pca_batch_row(1000, 32, 32),
    tilt_row(100),
    tilt_row(100, "projective"),
]
