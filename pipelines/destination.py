"""Checks that a run would harm nothing in its destination, and takes it for that run alone."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..cluster.lease import Lease
from ..cluster.storage import Store, is_leftover
from . import journal, manifest
from .errors import LimnerError, UsageError
from .layout import CLAIMS, FOLDERS, MANIFEST


def check_apart(source: Store, dest: Store) -> None:
    if source.root == dest.root:
        raise UsageError(f"SOURCE and DEST are both {dest.root}; a new folder inside it will do as DEST")
    if source.uri("").startswith(tuple(dest.uri(f"{folder}/") for folder in FOLDERS)):
        raise UsageError(f"{source.root} is where the results of {dest.root} go; choose another DEST")


def check_own(dest: Store) -> None:
    """Results are not mixed into folders that something else has filled."""
    files = (entry for folder in FOLDERS for entry in dest.walk(folder) if not is_leftover(entry.key))
    if not manifest.parts(dest) and (entry := next(files, None)):
        raise LimnerError(
            f"{dest.uri(entry.key)} is in no Limner manifest, and files beside it could be overwritten; "
            "choose another DEST"
        )


@contextmanager
def claimed(dest: Store) -> Iterator[Lease]:
    """Inside the block no other run uses the destination, and nothing is left of one that was killed."""
    with Lease(dest, CLAIMS) as lease:
        journal.recover(dest)
        dest.sweep(MANIFEST)
        dest.sweep()  # The report's folder.
        if not manifest.parts(dest):  # An empty manifest marks the destination as Limner's.
            manifest.append(dest, manifest.to_table([]))
        yield lease
