"""Opens a bank in a folder or on S3, for the pcf engine."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from ..cluster.errors import FileError, StorageError
from ..cluster.storage import Store
from ..index.bank import CONTENTS_FILE, Bank, BankError
from ..index.columns import Pair
from .errors import LimnerError

_READ_AHEAD = 16  # Pairs, of 5 MB each.


@contextmanager
def _named(store: Store) -> Iterator[None]:
    try:
        yield
    except BankError as error:
        raise LimnerError(store.uri(str(error))) from error
    except StorageError as error:
        raise LimnerError(str(error)) from error


def open_bank(store: Store) -> Bank:
    with _named(store):
        try:
            return Bank.open(store.read)
        except FileError as error:
            raise LimnerError(f"no bank in {store.root}: {error}; `limner bank build` makes one") from error


@dataclass(frozen=True)
class StoredBank:
    """A finished bank whose VGG has been read. Its pairs wait until there is work for them."""

    store: Store
    contents: Bank
    vgg: bytes

    @classmethod
    def open(cls, store: Store) -> "StoredBank":
        contents = open_bank(store)
        if not contents.names:
            raise LimnerError(
                f"{store.uri(CONTENTS_FILE)} is from a build that did not finish; build it again"
            )
        with _named(store):
            return cls(store, contents, contents.vgg())

    def pairs(self) -> Iterator[Pair]:
        names = self.contents.names
        with _named(self.store), ThreadPoolExecutor(_READ_AHEAD) as threads:
            for start in range(0, len(names), _READ_AHEAD):
                yield from threads.map(self.contents.pair, names[start : start + _READ_AHEAD])
