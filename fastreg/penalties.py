"""Penalties to pass as `penalty=`, in place of the L1 norm. `l1` sets their strength."""

from .kernels.penalties import MCP, SCAD, Custom, Group

__all__ = ["MCP", "SCAD", "Custom", "Group"]

for _name in __all__:  # so that pickles hold the public name
    globals()[_name].__module__ = __name__
