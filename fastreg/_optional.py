"""Libraries that only some users need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(package: str, feature: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that its absence names what to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{feature} needs {package}: pip install {package}") from error
