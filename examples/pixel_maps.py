"""Unmix a stack of images, pixel by pixel, into non-negative amounts of three materials.

Clouds hide different bands at different pixels, so each has its own standard errors: the t maps
show where a material is surely present. Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import fastreg as fr

SIDE, BANDS = (64 if "--small" in sys.argv else 512), 24
MATERIALS = "soil", "plants", "water"
LEVEL = 0.01

rng = np.random.default_rng(0)


def blobs(count, width):
    field = gaussian_filter(rng.standard_normal((count, SIDE, SIDE)), (0, width, width))
    return field / field.std()


spectra = np.exp(-((np.linspace(0, 1, BANDS)[:, None] - [0.2, 0.5, 0.8]) ** 2) / 0.08)
truth = blobs(3, SIDE / 20).clip(0)
stack = np.tensordot(spectra, truth, 1) + 0.05 * rng.standard_normal((BANDS, SIDE, SIDE))
stack[blobs(BANDS, SIDE / 40) > 0.5] = np.nan

# Pixels are the batch, so they lead. A weight of 0 leaves a band out, even if it holds NaN.
y = np.moveaxis(stack, 0, -1)
seen = np.isfinite(y)
fit = fr.lasso(spectra, y, 0, positive=True, weights=seen)
maps = np.moveaxis(fit.coef, -1, 0)
print(f"{fit.converged.sum()} pixels solved; root mean square error {(maps - truth).std():.3f}")

# Tests need the fit without the constraint, whose errors are symmetric.
tests = fr.ols(spectra, y, weights=seen, errors="classical")
t_maps, found = np.moveaxis(tests.statistic, -1, 0), np.moveaxis(tests.p_value < LEVEL, -1, 0)
print(
    f"p < {LEVEL} in {found[truth > 0.3].mean():.0%} of the cases with an amount above 0.3,",
    end=" ",
)
print(f"and in {found[truth == 0].mean():.1%} of those with none")

figure, (top, middle, bottom) = plt.subplots(3, 4, figsize=(12, 8.2), layout="constrained")
top[0].imshow(stack[BANDS // 2], cmap=plt.get_cmap("gray").with_extremes(bad="lightblue"))
top[0].set_title("One band, with clouds")
figure.colorbar(middle[0].imshow(seen.sum(axis=-1), cmap="magma"))
middle[0].set_title("Bands seen")
figure.colorbar(bottom[0].imshow(tests.stderr[..., 1], cmap="magma_r", vmax=0.15), extend="max")
bottom[0].set_title(f"Standard error of {MATERIALS[1]}")
amounts, scores = {"vmin": 0, "vmax": truth.max()}, {"vmin": -20, "vmax": 20, "cmap": "RdBu_r"}
rows = (
    (top, truth, "True", amounts),
    (middle, maps, "Fitted", amounts),
    (bottom, t_maps, "t for", scores),
)
for row, images, kind, style in rows:
    for axes, image, material in zip(row[1:], images, MATERIALS, strict=True):
        drawn = axes.imshow(image, **style)
        axes.set_title(f"{kind} {material}")
    figure.colorbar(drawn)
plt.setp([*top, *middle, *bottom], xticks=[], yticks=[])
figure.savefig("pixel_maps.png")
print("Saved pixel_maps.png")
