"""Penalties to pass as `penalty=`, in place of the L1 norm. `l1` sets their strength."""

from ._pickling import publish
from .kernels.penalties import MCP, SCAD, Custom, Group

__all__ = ["MCP", "SCAD", "Custom", "Group"]

publish(__name__)
