"""The errors that callers may want to tell apart."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..cluster.errors import ClusterError, StorageError


class LimnerError(Exception):
    """The work could not start or could not finish. The message names the cause."""


class UsageError(LimnerError, ValueError):
    """The options make no sense."""


class PhotoError(LimnerError):
    """One photo cannot be processed. In a job it becomes a `failed` row."""


def root_cause(error: BaseException) -> str:
    """The line that matters in an error from Ray, which wraps a worker's whole traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    raised = [match[1] for line in lines if (match := re.match(r"[\w.]+(?:Error|Exception): (.+)", line))]
    return raised[-1] if raised else lines[0]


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
