"""A result as a pandas table or an xarray data set."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._optional import needs
from ..kernels.status import Status
from .axes import Dimension, arrays_of, batch_shape, dimensions_of

if TYPE_CHECKING:
    from .base import Result


def dataset(result: Result) -> Any:
    with needs("xarray", "to_xarray"):
        import xarray as xr

    arrays = arrays_of(result, derived=True)
    dimensions = dimensions_of(result, arrays)
    data = xr.Dataset({name: ([d.name for d in dimensions[name]], a) for name, a in arrays.items()})
    for name, labels, _ in {d.name: d for own in dimensions.values() for d in own}.values():
        if getattr(labels, "nlevels", 1) > 1:
            data = data.assign_coords(xr.Coordinates.from_pandas_multiindex(labels, name))
        elif labels is not None:
            data = data.assign_coords({name: (name, labels)})
    data["status"].attrs = {  # the CF conventions' key to the codes
        "flag_values": np.array([*Status], np.int8),
        "flag_meanings": " ".join(Status.__members__),
    }
    return data


def frame(result: Result) -> Any:
    """Rows run along the batch axes, and along all of the main field's axes but its last."""
    with needs("pandas", "to_pandas"):
        import pandas as pd

    arrays, rank = arrays_of(result, derived=True), len(batch_shape(result))
    dimensions = dimensions_of(result, arrays)
    names = sorted(arrays, key=lambda name: name in ("status", "converged"))
    rows = dimensions[names[0]][: max(arrays[names[0]].ndim - 1, rank)]
    row_names, shape = [d.name for d in rows], tuple(d.size for d in rows)

    def index_of(axes: list[Dimension]) -> Any:
        given = [range(d.size) if d.labels is None else d.labels for d in axes]
        levels = [labels if isinstance(labels, pd.Index) else pd.Index(labels) for labels in given]
        if len(axes) > 1:
            flat = [level.to_flat_index() for level in levels]
            return pd.MultiIndex.from_product(flat, names=[d.name for d in axes])
        return levels[0] if levels[0].nlevels > 1 else levels[0].rename(axes[0].name)

    index, parts = index_of(rows) if rows else pd.RangeIndex(1), {}
    for name in names:
        own = [d for d in dimensions[name] if d.name not in row_names]
        lacking = range(arrays[name].ndim - len(own), len(rows))
        values = np.broadcast_to(
            np.expand_dims(arrays[name], tuple(lacking)), shape + tuple(d.size for d in own)
        )
        columns = index_of(own).to_flat_index().rename(None) if own else [""]
        parts[name] = pd.DataFrame(values.reshape(math.prod(shape), len(columns)), index, columns)
    return pd.concat(parts, axis=1)
