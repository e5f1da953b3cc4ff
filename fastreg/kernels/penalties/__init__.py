"""The penalties, a file each: see `Penalty`."""

from ..compiler.terms import resolver
from .base import LassoPenalty, Penalty, Sloped
from .concave import MCP, SCAD
from .custom import Custom
from .group import Group
from .l1 import L1

#: In a public kernel, the penalty that its argument is; None is L1.
as_penalty = resolver({None: L1()}, Penalty)
#: The same, of those that the lasso family takes.
as_lasso_penalty = resolver({None: L1()}, LassoPenalty)

__all__ = [
    "L1",
    "MCP",
    "SCAD",
    "Custom",
    "Group",
    "LassoPenalty",
    "Penalty",
    "Sloped",
    "as_lasso_penalty",
    "as_penalty",
]
