"""A store on a local or mounted file system."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow.fs

from .errors import FileError, StorageError
from .storage import Entry, Store, is_leftover

_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.EINVAL)


@contextmanager
def _explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = FileError if action == "read" or error.errno in _NAME_ERRORS else StorageError
        raise kind(f"cannot {action} {path}: {error.strerror}") from error


def _entry(key: str, path: Path | os.DirEntry[str]) -> Entry:
    try:
        stat = path.stat()
    except OSError:
        # A broken link is still listed, so that reading it fails by name.
        return Entry(key, 0, "")
    return Entry(key, stat.st_size, f"{stat.st_size}-{stat.st_mtime_ns}")


class FolderStore(Store):
    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path.expanduser()))
        self._given = path.expanduser().absolute()
        self.root = str(self._path)

    def exists(self) -> bool:
        with _explained("open", self._path):
            return self._path.exists()

    def walk(self, folder: str = "") -> Iterator[Entry]:
        if (self._path / folder).is_dir():
            yield from self._walk(self._path / folder, f"{folder}/" if folder else "", frozenset())

    def _walk(self, path: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[Entry]:
        real = path.resolve()
        if real in ancestors:  # A link back up the tree.
            return
        with _explained("list", path):
            children = sorted(os.scandir(path), key=lambda child: child.name)
        for child in children:
            if os.path.isdir(child) if child.is_symlink() else child.is_dir():  # noqa: PTH112 (never raises)
                if os.access(child, os.R_OK | os.X_OK):
                    yield from self._walk(Path(child), f"{prefix}{child.name}/", ancestors | {real})
                else:
                    yield Entry(f"{prefix}{child.name}/", 0, "")
            elif child.is_symlink() or child.is_file():  # Not pipes: reading one would block for ever.
                yield _entry(prefix + child.name, child)

    def as_file(self) -> tuple[Store, Entry] | None:
        with _explained("open", self._path):
            if not self._path.is_file():
                return None
        return FolderStore(self._given.parent), _entry(self._given.name, self._path)

    def read(self, key: str) -> bytes:
        with _explained("read", self._path / key):
            return (self._path / key).read_bytes()

    def open(self, entry: Entry) -> BinaryIO:
        with _explained("read", self._path / entry.key):
            return (self._path / entry.key).open("rb")

    def write(self, key: str, data: bytes) -> None:
        path = self._path / key
        partial = path.with_name(f".limner-{uuid.uuid4().hex}.partial")
        with _explained("write to", path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        with _explained("write", path):
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())  # Or a power cut could leave an empty file under the final name.
                partial.replace(path)
            except BaseException:
                with suppress(OSError):
                    partial.unlink()
                raise

    def delete(self, key: str) -> None:
        with _explained("delete", self._path / key):
            (self._path / key).unlink(missing_ok=True)

    def sweep(self, folder: str = "") -> None:
        for path in (self._path / folder).glob(".*"):
            if is_leftover(path.name):
                self.delete(str(path.relative_to(self._path)))

    def arrow(self) -> tuple[pyarrow.fs.FileSystem, str]:
        return pyarrow.fs.LocalFileSystem(), self.root
