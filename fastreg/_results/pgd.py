"""What `pgd` says of its failures."""

from dataclasses import dataclass

from ..kernels.status import Status
from .base import Fit, Iterates


@dataclass(frozen=True, eq=False)
class ProximalIterates(Iterates):
    limits = "XᵀX must fit the dtype's range; rescale X"
    advice = {
        Status.NOT_FINITE: Fit.advice[Status.NOT_FINITE],
        Status.DIVERGED: "the values oscillate or grow without bound; "
        "the largest stable step_size is {stable_step:.6g}",
        Status.NO_SOLUTION: "no w lies within the bounds; positive=True needs high ≥ 0",
    }


@dataclass(frozen=True, eq=False)
class UnboundedIterates(ProximalIterates):
    """For a loss without a largest curvature, and so without a step that is always stable."""

    advice = {
        **ProximalIterates.advice,
        Status.DIVERGED: "the values overflowed or became NaN; scale the columns so that the "
        "loss is finite at w0 and within any bounds, and leave step_size out to backtrack",
    }
