"""Tells a source that has gone away from photos that cannot be read."""

from collections.abc import Sequence
from contextlib import suppress

from ..cluster.errors import FileError
from .errors import LimnerError
from .listing import Listing
from .manifest import Row

_SUSPICIOUS_STREAK, _PROBES = 16, 32


class OutageWatch:
    """An unmounted disk or a withdrawn permission looks like every single file failing."""

    def __init__(self, listing: Listing) -> None:
        self._listing, self._streak = listing, 0

    def check(self, rows: Sequence[Row]) -> None:
        for row in rows:
            is_io_error = row.status == "failed" and row.failure_fingerprint is None
            self._streak = self._streak + 1 if is_io_error else 0
        if self._streak >= _SUSPICIOUS_STREAK:
            if not self._is_any_readable():
                raise LimnerError(f"photos in {self._listing.store.root} cannot be read: {rows[-1].reason}")
            self._streak = 0

    def _is_any_readable(self) -> bool:
        photos = self._listing.photos
        for entry in photos[:: max(1, len(photos) // _PROBES)]:
            with suppress(FileError), self._listing.store.open(entry) as file:
                file.read(1)
                return True
        return False
