"""Unmix a stack of images, pixel by pixel, into non-negative amounts of three materials.

Clouds hide different bands at different pixels. Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import fastreg as fr

SIDE, BANDS = (64 if "--small" in sys.argv else 512), 24
MATERIALS = "soil", "plants", "water"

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

figure, (top, bottom) = plt.subplots(2, 4, figsize=(12, 5.6), layout="constrained")
top[0].imshow(stack[BANDS // 2], cmap=plt.get_cmap("gray").with_extremes(bad="lightblue"))
top[0].set_title("One band, with clouds")
figure.colorbar(bottom[0].imshow(seen.sum(axis=-1), cmap="magma"))
bottom[0].set_title("Bands seen")
for row, images, kind in (top, truth, "True"), (bottom, maps, "Fitted"):
    for axes, image, material in zip(row[1:], images, MATERIALS, strict=True):
        drawn = axes.imshow(image, vmin=0, vmax=truth.max())
        axes.set_title(f"{kind} {material}")
    figure.colorbar(drawn)
plt.setp([*top, *bottom], xticks=[], yticks=[])
figure.savefig("pixel_maps.png")
print("Saved pixel_maps.png")
