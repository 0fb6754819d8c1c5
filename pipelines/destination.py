"""Checks that a run can write to its destination, and would harm nothing there."""

from ..cluster.storage import Store
from . import manifest
from .errors import LimnerError, UsageError
from .layout import FOLDERS


def check_apart(source: Store, dest: Store) -> None:
    if source.root == dest.root:
        raise UsageError(f"SOURCE and DEST are both {dest.root}; a new folder inside it will do as DEST")
    if source.uri("").startswith(tuple(dest.uri(f"{folder}/") for folder in FOLDERS)):
        raise UsageError(f"{source.root} is where the results of {dest.root} go; choose another DEST")


def claim(dest: Store) -> manifest.Manifest:
    """The destination's manifest. A new destination gets an empty one, which marks it as Limner's."""
    found = manifest.Manifest(dest)
    if found.exists:
        dest.check_writable()
        return found
    for folder in FOLDERS:
        if entry := next(dest.walk(folder), None):
            raise LimnerError(
                f"{dest.uri(entry.key)} is in no Limner manifest, and files beside it could be overwritten; "
                "choose another DEST"
            )
    dest.check_writable()
    manifest.append(dest, manifest.to_table([]))
    return found
