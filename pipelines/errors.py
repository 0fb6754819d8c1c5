"""The errors that callers may want to tell apart."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..cluster.errors import ClusterError, StorageError


class LimnerError(Exception):
    """The work could not start or could not finish. The message names the cause."""


class UsageError(LimnerError, ValueError):
    """The options make no sense."""


class PhotoError(LimnerError):
    """One photo cannot be processed. In a job it becomes a `failed` row."""


def require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not value > 0:
            raise UsageError(f"{name.replace('_', ' ')} must be above 0, not {value}")


@contextmanager
def as_limner_errors() -> Iterator[None]:
    """Gives callers one type to catch for whatever the layers below can refuse."""
    try:
        yield
    except (StorageError, ClusterError) as error:
        raise LimnerError(str(error)) from error
