import numpy as np
import pytest

import fastreg as fr
from bench.lowrank_problems import pursuit_objective


def clip(rng, channels=(), side=8, speed=1.0, noise=2.0):
    """(uint8 frames, background, mask): a dark square crosses a scene whose light flickers."""
    scene = rng.uniform(120, 220, (40, 50, *channels))
    background = np.multiply.outer(1 + 0.05 * np.sin(np.arange(60)), scene)
    mask = np.zeros((60, 40, 50), bool)
    for t in range(60):
        left = int(25 + speed * (t - 30) - side / 2)
        mask[t, 10 : 10 + side, max(left, 0) : max(left + side, 0)] = True
    frames = background + noise * rng.standard_normal(background.shape)
    frames[mask] = 20
    return frames.round().astype(np.uint8), background, mask


def f_measure(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_dark_object_leaves_a_uint8_scene(rng, channels, noise):
    frames, background, mask = clip(rng, channels, noise=noise)
    result = fr.separate_background(frames)
    assert result.background.dtype == np.float64
    assert np.abs(result.background - background)[mask].mean() < 3
    assert result.foreground[mask].max() < -80
    np.testing.assert_allclose(result.background + result.foreground, frames, atol=0.02)
    assert f_measure(result.mask, mask) > 0.9


def test_a_large_object_leaves_no_ghost(rng):
    frames, background, mask = clip(rng, side=24, speed=2)
    result, standard = fr.separate_background(frames), (40 * 50) ** -0.5
    assert result.sparse_weight == pytest.approx(standard)
    assert np.abs(result.background - background)[mask].mean() < 5
    plain = fr.separate_background(frames, sparse_weight=standard)
    assert np.abs(plain.background - background)[mask].mean() > 20


LIGHTS = {
    "steady": lambda t, x: 1,
    "dawn": lambda t, x: 0.4 + t / 100,
    "lamp": lambda t, x: 1 - 0.5 * (t > 35) * np.exp(-((x / 25) ** 2)),
}


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize(("side", "pedestal"), [(12, 0), (26, 0), (12, 5000), (12, -150)])
def test_an_object_that_stands_still_is_no_background_but_light_is(light, side, pedestal):
    t, _, x = np.indices((60, 40, 50))
    mask = np.zeros(t.shape, bool)
    mask[25:45, 8 : 8 + side, 20 : 20 + side] = True
    for seed in range(3):
        rng = np.random.default_rng(seed)
        scene, lighting = rng.uniform(120, 220, (40, 50)), LIGHTS[light](t, x)
        frames = np.where(mask, rng.uniform(20, 60, (40, 50)), scene) * lighting
        result = fr.separate_background(pedestal + frames + rng.standard_normal(t.shape))
        assert f_measure(result.mask, mask) > 0.9
        assert np.abs(result.background - pedestal - scene * lighting)[mask].mean() < 10


@pytest.mark.parametrize("shape", [(1, 8, 8), (2, 1, 9), (5, 9, 5), (3, 1, 1, 1), (300, 4, 5)])
def test_clips_of_odd_shapes(rng, shape):
    frames = rng.random(shape)
    result = fr.separate_background(frames)
    np.testing.assert_allclose(result.background + result.foreground, frames, atol=1e-4)


@pytest.mark.parametrize("gap", [np.r_[:36], np.r_[:25, 45:60]])
def test_a_patch_that_is_mostly_missing_is_filled_in(rng, gap):
    frames, background, _ = clip(rng, side=0)
    frames = frames.astype(float)
    frames[:, 20:32, 20:32][gap] = np.nan
    result = fr.separate_background(frames)
    assert np.abs(result.background - background).max() < 20 and not result.mask.any()


def test_an_empty_scene_has_an_empty_mask(rng):
    assert not fr.separate_background(clip(rng, side=0)[0]).mask.any()
    assert not fr.separate_background(np.zeros((10, 8, 8))).mask.any()
    assert not fr.separate_background(np.full((10, 8, 8), 9)).mask.any()


def test_units_batches_and_dead_pixels(rng):
    frames = clip(rng)[0]
    batch = np.stack([frames, frames / 255, frames * 1e20]).astype(np.float32)
    batch[2][rng.random(frames.shape) < 0.01] = np.nan
    result = fr.separate_background(batch)
    assert result.background.dtype == np.float32
    np.testing.assert_allclose(255 * result.background[1], result.background[0], atol=0.5)
    assert min(f_measure(mask, result.mask[0]) for mask in result.mask) > 0.97


@pytest.mark.parametrize("shape", [(40, 50), (40, 50, 3)])
def test_a_single_picture_is_refused(shape):
    with pytest.raises(ValueError, match="frames must be a clip"):
        fr.separate_background(np.zeros(shape))


def test_the_escalator_clip_is_closer_to_the_optimum_than_pyrpca_stops(data_dir):
    frames = np.load(data_dir / "video" / "escalator.npz")["frames"]
    result = fr.separate_background(frames)
    ours = pursuit_objective(*(x.reshape(len(x), -1) for x in (frames, result.background)))
    assert ours * (1 - result.gap) <= 488_851 <= ours <= 488_920


@pytest.mark.parametrize(
    ("name", "least"), [("waving_trees", 0.85), ("camouflage", 0.85), ("time_of_day", 0.75)]
)
def test_the_masks_of_wallflower_clips(data_dir, name, least):
    data = np.load(data_dir / "video" / f"{name}.npz")
    mask = fr.separate_background(data["frames"].astype(np.float32)).mask
    assert f_measure(mask[data["mask_index"]], data["mask"]) > least


@pytest.mark.parametrize("channels", [(), (3,)])
def test_the_plot_shows_the_busiest_frame(rng, channels):
    from fastreg import plot

    result = fr.separate_background(clip(rng, channels)[0])
    shown = plot.decomposition(result).axes[3].images[0].get_array()
    assert shown.sum() == result.mask.sum(axis=(1, 2)).max()
    with pytest.raises(ValueError, match="frame must be below 60"):
        plot.decomposition(result, frame=60)
