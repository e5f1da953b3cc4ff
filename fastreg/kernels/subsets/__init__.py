"""Choosing columns: greedily, exactly, or by the exact fit of least L1 norm."""
