"""Background modelling for a fixed camera."""

import numpy as np

from ..._batch import Chunk
from .instances import instances
from .masks import foreground_mask, lingering_objects
from .robust import instance_of, split_matrices, split_of, standard_weight


def solve(c: Chunk) -> None:
    split = split_of(c, ("background", "foreground"))
    for i, _, (frames, weight) in instances(c, c.frames, c.given_sparse_weight):
        frames = shown = frames.reshape(c.t, c.h, c.w, -1)
        c.sparse_weight[i] = weight or standard_weight(c.t, frames[0].size)[0]
        if not weight and (hidden := lingering_objects(frames, c.sparse_weight[i])).any():
            shown = np.where(hidden[..., None], np.nan, frames)
        M = shown.reshape(1, c.t, -1)
        split_matrices(c, M, c.sparse_weight[i : i + 1], instance_of(split, i))
        if shown is not frames:
            background = c.background[i].reshape(frames.shape)
            foreground = c.foreground[i].reshape(frames.shape)
            foreground[hidden] = np.nan_to_num(frames[hidden] - background[hidden])
        foreground_mask(frames, c.foreground[i].reshape(frames.shape), c.mask[i])
