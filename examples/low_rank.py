"""Three uses of the nuclear norm: remove a background, fill in a table, straighten a texture.

All the data is generated. Pass --small for a quick run.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastreg as fr

SIDE, FRAMES = (64, 30) if "--small" in sys.argv else (160, 100)

rng = np.random.default_rng(0)
down, across = np.mgrid[:SIDE, :SIDE] / SIDE

# A ball crosses a still scene while the light flickers.
scene = 0.4 + 0.2 * np.sin(14 * across) * np.cos(9 * down) + 0.2 * down
time = np.linspace(0, 1, FRAMES)[:, None, None]
ball = np.hypot(across - time, down - 0.5 - 0.3 * np.sin(7 * time)) < 0.08
frames = np.where(ball, 1, scene * rng.uniform(0.9, 1.1, time.shape))
frames += 0.01 * rng.standard_normal(frames.shape)
clip = fr.separate_background(frames)
print(f"background: the mask is right at {(clip.mask == ball).mean():.1%} of pixels")

# A table of rank 4, with 70% of its cells missing.
factors = rng.standard_normal((2, SIDE, 4)).cumsum(axis=1)
table = factors[0] @ factors[1].T
observed = np.where(rng.random(table.shape) < 0.3, table, np.nan)
filled = fr.complete(observed, penalty=0).matrix  # the cells are exact, so match them
print(f"completion: relative error {np.linalg.norm(filled - table) / np.linalg.norm(table):.1e}")

# A checkerboard, rotated and skewed, with 5% of its pixels ruined.
u, v = 0.94 * across + 0.34 * down, 0.99 * down - 0.17 * across
image = 0.5 + 0.5 * np.tanh(5 * np.sin(32 * u) * np.sin(32 * v))
ruined = rng.random(image.shape) < 0.05
image[ruined] = rng.random(ruined.sum())
corner, size = SIDE // 4, SIDE // 2
texture = fr.tilt(image, (corner, corner, size, size))

middle, window = FRAMES // 2, slice(corner, corner + size)
pictures = {
    "Frame": frames[middle],
    "Background": clip.background[middle],
    "Moving object": clip.mask[middle],
    "Observed cells": observed,
    "Completed": filled,
    "True table": table,
    "Window": image[window, window],
    "Rectified by TILT": texture.rectified,
    "Its low-rank part": texture.low_rank,
}
figure, grid = plt.subplots(3, 3, figsize=(8, 8.4), layout="constrained")
styles = [("gray", 0, 1), ("viridis", table.min(), table.max()), ("gray", 0, 1)]
for k, (axes, (title, picture)) in enumerate(zip(grid.flat, pictures.items(), strict=True)):
    colours, low, high = styles[k // 3]
    axes.imshow(picture, colours, vmin=low, vmax=high)
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("low_rank.png")
print("Saved low_rank.png")
