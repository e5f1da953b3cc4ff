"""The grid of axes that every figure starts from."""

from typing import Any

from .._optional import needs

with needs("matplotlib", "fastreg.plot"):
    import matplotlib.pyplot as plt
    from matplotlib.figure import Figure

__all__ = ["Figure", "panels"]


def panels(rows: int, columns: int, size: tuple[float, float] = (4.2, 3.4)) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) array of axes, each `size` inches."""
    inches = size[0] * columns, size[1] * rows
    return plt.subplots(rows, columns, figsize=inches, layout="constrained", squeeze=False)
