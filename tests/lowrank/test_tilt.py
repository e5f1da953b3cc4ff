import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import fastreg as fr
from bench import lowrank_numpy
from bench.lowrank_problems import axis_error, barred_grid, checkerboard, nuclear_norm

WINDOW = (50, 50, 100, 100)


def apply(transform, x, y):
    X, Y, Z = np.tensordot(transform, np.broadcast_arrays(x, y, 1), 1)
    return X / Z, Y / Z


@settings(max_examples=150)
@given(
    rotation=st.integers(-30, 30),
    skew=st.sampled_from([-0.4, -0.25, 0, 0.1, 0.4]),
    square=st.integers(5, 22),
    window=st.sampled_from([WINDOW, (60, 30, 80, 140), (30, 60, 140, 80)]),
    seed=st.integers(0, 1000),
)
def test_the_axes_of_a_corrupted_checkerboard(rotation, skew, square, window, seed):
    image, axes = checkerboard(200, square, rotation, skew, seed=seed)
    assert axis_error(fr.tilt(image, window).transform, window, axes) < 0.5


@pytest.mark.parametrize("window", [WINDOW, (60, 30, 80, 140)])
def test_perspective_is_undone(window):
    image, axes = checkerboard(200, 12, 15, 0.2, perspective=(2e-3, -1.5e-3))
    result = fr.tilt(image, window, model="projective")
    assert axis_error(result.transform, window, axes) < 0.5
    # Back on the board, the patch's edges run along its axes.
    x, y = apply(result.transform, np.array([0, window[3]]), np.array([[0], [window[2]]]))
    place = np.tensordot(np.linalg.inv(axes), [x - 99.5, y - 99.5], 1)
    u, v = place / (1 - 2e-3 * place[0] + 1.5e-3 * place[1])
    assert np.abs(u[0] - u[1]).max() < 0.7 and np.abs(v[:, 0] - v[:, 1]).max() < 0.7


def test_the_fields_agree_and_the_window_neither_shrinks_nor_drifts():
    image = checkerboard(200, 12, -20, 0.3)[0]
    result = fr.tilt(image, (40, 55, 90, 110))
    x, y = apply(result.transform, np.arange(110), np.arange(90)[:, None])
    expected = ndimage.map_coordinates(image, [y, x], order=1, mode="nearest")
    np.testing.assert_allclose(result.rectified, expected, atol=1e-12)
    np.testing.assert_allclose(result.low_rank + result.sparse, result.rectified, atol=1e-4)
    assert (x.mean(), y.mean()) == pytest.approx((55 + 54.5, 40 + 44.5))
    assert np.linalg.det(result.transform) == pytest.approx(1)


@pytest.mark.parametrize("model", ["affine", "projective"])
def test_the_numpy_twin_finds_the_same_warp(model):
    image = checkerboard(200, 12, 20, 0.25)[0]
    twin = lowrank_numpy.tilt(image, WINDOW, 2 if model == "affine" else 4)[0]
    ours = fr.tilt(image, WINDOW, model=model).transform
    np.testing.assert_allclose(apply(ours, [0, 99], 0), apply(twin, [0, 99], 0), atol=0.2)


@pytest.mark.parametrize("texture", ["squares", "lines"])
@pytest.mark.parametrize("share", [0, 0.1, 0.2])
@pytest.mark.parametrize(("rotation", "bar_angle", "sign"), [(12, 35, 1), (-20, 15, -1)])
def test_a_faint_grid_wins_over_a_vivid_bar(texture, share, rotation, bar_angle, sign):
    for seed in range(20):
        image, axes = barred_grid(texture, 10 + seed % 10, rotation, bar_angle, share, seed)
        assert axis_error(fr.tilt(sign * image, WINDOW).transform, WINDOW, axes) < 1


def test_colour_of_even_brightness():
    board, axes = checkerboard(200, 12, 25, -0.2)
    image = np.dstack([200 * board, 200 - 200 * board, 0 * board]).astype(np.uint8)
    result = fr.tilt(image, WINDOW)
    assert result.rectified.shape == result.low_rank.shape == (100, 100, 3)
    assert axis_error(result.transform, WINDOW, axes) < 0.5


@pytest.mark.parametrize(("dtype", "scale"), [(float, 1e-200), (float, 1e200), (np.float32, 1)])
def test_units_offsets_and_missing_pixels(rng, dtype, scale):
    image, axes = checkerboard(200, 12, 25, -0.2)
    image[rng.random(image.shape) < 0.05] = np.nan
    result = fr.tilt((scale * (image + 1000)).astype(dtype), WINDOW)
    assert result.low_rank.dtype == dtype and np.isfinite(result.low_rank).all()
    assert axis_error(result.transform, WINDOW, axes) < 0.5


@pytest.mark.parametrize("rotation", [-30, 30])
def test_a_window_that_fills_the_image(rotation):
    image, axes = checkerboard(120, 12, rotation, -0.4)
    result = fr.tilt(image, (0, 0, 120, 120))
    assert axis_error(result.transform, (0, 0, 120, 120), axes) < 0.5


def test_stripes_are_turned_without_needless_skew():
    y, x = np.indices((200, 200))
    image = np.sin((y * np.cos(0.3) - x * np.sin(0.3)) / 3)
    turn = [[np.cos(0.3), -np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]]
    result = fr.tilt(image, WINDOW)
    assert np.ptp(result.rectified, axis=1).max() < 0.1
    assert axis_error(result.transform, WINDOW, np.array(turn)) < 12


@pytest.mark.parametrize("model", ["affine", "projective"])
def test_a_flat_window_keeps_the_identity(rng, model):
    image = rng.random((60, 60))
    image[10:40, 20:50] = 0.1
    result = fr.tilt(image, (10, 20, 30, 30), model=model)
    np.testing.assert_array_equal(result.transform, [[1, 0, 20], [0, 1, 10], [0, 0, 1]])
    np.testing.assert_allclose(result.low_rank, 0.1, atol=1e-6)


def test_many_windows_and_one_bad_one():
    image = checkerboard(300, 10, 20, 0.1)[0]
    windows = np.array([[[top, left, 50, 40] for left in (20, 120, 220)] for top in (20, 200)])
    alone = fr.tilt(image, windows[1, 2])
    image[30, 30] = np.inf
    with pytest.warns(fr.SolverWarning, match="1 of 6.*NOT_FINITE"):
        result = fr.tilt(image, windows, threads=2)
    assert np.isnan(result.rectified[0, 0]).all() and np.isnan(result.transform[0, 0]).all()
    np.testing.assert_array_equal(result.low_rank[1, 2], alone.low_rank)


def test_too_few_steps_are_reported():
    with pytest.warns(fr.SolverWarning, match="MAX_ITER"):
        fr.tilt(
            checkerboard(200, 12, 15, 0.2, (2e-3, 0))[0], WINDOW, model="projective", max_iter=1
        )


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ((-1, 0, 20, 20), "must lie within the 50×60 image"),
        ((0, 41, 20, 20), "must lie within"),
        ((0, 0, 20), "top, left, height, width"),
        ((0.5, 0, 20, 20), "whole"),
        ((0, 0, 4, 20), "at least 8 pixels"),
        ([(0, 0, 20, 20), (0, 0, 20, 30)], "one size"),
    ],
)
def test_bad_windows_are_refused(window, message):
    with pytest.raises(ValueError, match=message):
        fr.tilt(np.zeros((50, 60)), window)


def test_a_facade_comes_out_straight(data_dir):
    from PIL import Image

    image = np.asarray(Image.open(data_dir / "tilt_photos" / "building1.jpg").convert("L"))
    patches = [image[400:700, 300:650]]
    patches += [
        fr.tilt(image, (400, 300, 300, 350), model=m).rectified for m in ("affine", "projective")
    ]
    before, affine, projective = (nuclear_norm(P - P.mean()) / P.std() for P in patches)
    assert projective < 0.9 * affine < 0.9 * 0.85 * before


def test_the_plots():
    from fastreg import plot

    image = checkerboard(200, 12, 20, 0.25)[0]
    result = fr.tilt(image, (40, 55, 90, 110), model="projective")
    _, before, after = (
        axes.images[0].get_array() for axes in plot.rectification(image, result).axes
    )
    np.testing.assert_array_equal(before, image[40:130, 55:165])
    np.testing.assert_array_equal(after, result.rectified)
    split = fr.robust_pca(after)
    np.testing.assert_array_equal(
        plot.decomposition(split).axes[1].images[0].get_array(), split.low_rank
    )
    with pytest.raises(ValueError, match="one instance"):
        plot.decomposition(fr.robust_pca(np.ones((2, 5, 5))))
