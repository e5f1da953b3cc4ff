"""What a lasso problem may have beyond its L1 and L2 terms: a `Box`, or `Groups`.

The solver is compiled once for each, and `Structure` lists all that it asks of them.
"""

from ...compiler.terms import by_class
from ...penalties import Group
from .base import PLAIN, Instance, Structure, take_plain
from .box import Limits, take_boxes
from .groups import take_groups

#: From what the caller gave, the structures of the full problem, the working set and the model.
take_structures = by_class({Limits: take_boxes, Group: take_groups, Structure: take_plain})

__all__ = ["PLAIN", "Instance", "Limits", "Structure", "take_structures"]
