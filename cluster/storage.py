"""One interface to a folder and to an S3 prefix."""

import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from .errors import StorageError

if TYPE_CHECKING:
    import pyarrow.fs


Location = str | os.PathLike[str]  # A local path or an s3:// URI.


class Entry(NamedTuple):
    key: str  # Relative to the store, with forward slashes.
    size: int
    version: str  # Changes when the content does.


class Store(ABC):
    """A tree of files. Stores are small and picklable, so they travel to workers."""

    root: str  # An absolute path or an s3:// URI.

    def uri(self, key: str) -> str:
        return f"{self.root.rstrip('/')}/{key}"

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def walk(self, folder: str = "") -> Iterator[Entry]:
        """Every file under `folder`, at any depth. A missing folder holds nothing.

        A folder inside that may not be listed is given itself, with a slash at the end of its key.
        """

    @abstractmethod
    def as_file(self) -> tuple["Store", Entry] | None:
        """The parent and the entry, if this location names a single file."""

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def open(self, entry: Entry) -> BinaryIO:
        """For reading a small part of a large file."""

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Readers see the whole file or none of it."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def arrow(self) -> tuple["pyarrow.fs.FileSystem", str]:
        """This location as Ray Train takes it: a pyarrow file system and a path in it."""

    def sweep(self, folder: str = "") -> None:  # noqa: B027 (an S3 write leaves nothing)
        """Delete what killed writes left directly in `folder`."""

    def check_writable(self) -> None:
        probe = f".limner-{uuid.uuid4().hex}"
        self.write(probe, b"")
        self.delete(probe)


def is_leftover(key: str) -> bool:
    """Whether this is a file that a write was still filling."""
    return key.endswith(".partial") and bool(re.search(r"(?<![^/])\.limner-[0-9a-f]{32}\.partial$", key))


def open_store(location: Location) -> Store:
    # Each back end is imported when needed: boto3 alone takes a third of a second.
    location = os.fspath(location)
    if re.match(r"\w+://[^/]*:.*@", location):  # Any later message would repeat them.
        raise StorageError("a location must not hold credentials; give them in AWS's usual places")
    if location.startswith("s3://"):
        from .s3 import S3Store

        return S3Store(location)
    if "://" in location or not location:
        raise StorageError(f"'{location}' is neither a local path nor an s3:// URI")
    from .folder import FolderStore

    return FolderStore(Path(location))


def read_file(location: Location) -> bytes:
    store = open_store(location)
    if found := store.as_file():
        parent, entry = found
        return parent.read(entry.key)
    raise StorageError(f"{store.root} is not a file")


def write_file(location: Location, data: bytes) -> None:
    parent, _, name = open_store(location).root.rpartition("/")
    open_store(f"{parent}/").write(name, data)
