"""Why a regression was NOT_FINITE, so that its warning gives a step that applies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.containers import is_sparse, real_array, shape_of
from .._inputs.sparse import SparseX
from .._results.warning import any_failed
from ..kernels.status import Status
from .job import Job

#: For lazy data, which cannot be examined, and a caller who has passed weights already.
WEIGHTED = "no weight is positive, or X, y or a start holds NaN or infinity in a row with weight"


def cause_of(job: Job[Any], arguments: Mapping[str, Any], status: Any) -> str | None:
    """Of the first such instance, if there is one and the function takes weights."""
    if "weights" not in job.inputs or not any_failed(status):
        return None
    if not (failed := np.asarray(status == Status.NOT_FINITE)).any():
        return None
    batch = failed.shape[: failed.ndim - len(job.field_cores["status"])]
    first = np.unravel_index(failed.argmax(), failed.shape)[: len(batch)]
    own = {}
    for name, value in arguments.items():
        if value is not None and not is_sparse(value):
            array = real_array(name, value)
            core = array.shape[max(array.ndim - len(job.cores[name]), 0) :]
            own[name] = np.broadcast_to(array, batch + core)[first]

    weights, X = own.get("weights"), arguments["X"]
    kept = np.broadcast_to(True if weights is None else weights > 0, shape_of(X)[-2:-1])
    if not kept.any():
        return "no row has a positive weight, so there is nothing to fit, and NaN is the answer"
    if is_sparse(X) and (bad := kept & SparseX(X).bad_rows()).any():
        return f"X holds NaN or infinity in row {bad.argmax()}; to leave it out, give it weight 0"
    for name, array in own.items():
        if job.inputs[name].allowed or (finite := np.isfinite(array)).all():
            continue
        if job.cores[name][:1] != ("n",) or not array.ndim:
            return f"{name} holds NaN or infinity"
        if (bad := kept & ~finite.reshape(len(kept), -1).all(axis=1)).any():
            last = real_array(name, arguments[name]).ndim - 1  # pandas has no axis −1
            mask = f"np.isfinite({name})" + f".all(axis={last})" * (array.ndim > 1)
            step = f"pass weights={mask}" if weights is None else f"multiply weights by {mask}"
            return f"{name} holds NaN or infinity in row {bad.argmax()}; to leave it out, {step}"
    return f"the data is finite, but {job.result.limits}"
