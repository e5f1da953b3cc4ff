import numpy as np
import pytest

from fastreg._solvers.least_squares.svd import SVD


def svd(A):
    return SVD(A, True, len(A))


def awkward(rng, count, n, p):
    """Stacks that trip QR iterations: zeros on the diagonal, splits, ties, clusters, grading."""
    r = min(n, p)

    def with_spectrum(s):
        u, v = (np.linalg.qr(rng.standard_normal((count, size, r)))[0] for size in (n, p))
        return u * s[:, None] @ v.mT

    gaussian = rng.standard_normal((count, n, p))
    band = np.eye(n, p) + np.eye(n, p, 1)
    yield gaussian
    yield gaussian * (rng.random(gaussian.shape) < 0.15)
    yield gaussian * 10.0 ** rng.uniform(-20, 20, (count, 1, p))
    yield gaussian * 10.0 ** rng.uniform(-250, 250, (count, 1, 1))
    yield band * rng.integers(-1, 2, gaussian.shape)
    yield band * 10.0 ** rng.uniform(-18, 0, gaussian.shape)
    yield np.eye(n, p) + gaussian * 10.0 ** rng.uniform(-17, -12, (count, 1, 1))
    yield np.ones_like(gaussian) * rng.integers(0, 2, (count, 1, p))
    yield with_spectrum(rng.integers(0, 3, (count, r)).astype(float))
    yield with_spectrum(10.0 ** rng.uniform(-18, 0, (count, r)))


@pytest.mark.parametrize(
    ("count", "n", "p"),
    [
        *[(99, n, p) for n, p in [(1, 1), (1, 5), (2, 2), (3, 3), (7, 5), (32, 8), (9, 21)]],
        (11, 40, 33),
        (2, 70, 60),
        (2, 50, 120),
        (1, 8000, 20),
        (1, 5000, 30),
    ],
)
def test_svd_is_backward_stable(rng, count, n, p):
    # A sum of n equal terms can be off by a multiple of n·eps.
    tolerance = 1e-13 + max(n, p) * np.finfo(float).eps / 4
    for A in awkward(rng, count, n, p):
        u, s, v = svd(A)
        expected = np.linalg.svd(A, compute_uv=False)
        error = tolerance * expected[:, :1]
        assert (abs(s - expected) <= error).all()
        assert (abs(SVD(A, False, len(A)).s - expected) <= error).all()
        assert (abs(u.mT * s[:, None] @ v - A) <= error[..., None]).all()
        for vectors in u, v:
            assert abs(vectors @ vectors.mT - np.eye(min(n, p))).max() < tolerance


def test_no_lane_affects_another(rng):
    A = np.concatenate([*awkward(rng, 3, 9, 6)])
    A[4, 2, 1] = np.nan
    together = svd(A)
    assert np.isnan(together.s[4]).all()
    for i in range(len(A)):
        for alone, part in zip(svd(A[i : i + 1]), together, strict=True):
            np.testing.assert_array_equal(alone[0], part[i])
