"""Exit statuses, and errors as one line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from ..pipelines.errors import LimnerError, UsageError

COULD_NOT_FINISH, WRONG_USAGE, PHOTOS_FAILED = 1, 2, 3


def printable(text: str) -> str:
    """File names can hold line breaks and terminal escapes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except LimnerError as error:
        print(f"limner: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(WRONG_USAGE if isinstance(error, UsageError) else COULD_NOT_FINISH) from None
    except KeyboardInterrupt:
        print("limner: interrupted; the same command carries on from here", file=sys.stderr)
        raise typer.Exit(COULD_NOT_FINISH) from None
