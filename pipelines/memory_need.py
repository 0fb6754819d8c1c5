"""Estimates a worker's memory before the pool is sized: one worker a core is too many for large photos."""

from collections.abc import Sequence
from contextlib import suppress

from ..cluster.errors import FileError
from ..cluster.storage import Entry, Store
from .errors import PhotoError
from .fetch import pixels_by_header
from .listing import UNSUPPORTED_SUFFIXES, suffix
from .options import Limits

_IDLE_BYTES, _PCF_BYTES = 7 * 10**8, 5 * 10**8
_BYTES_PER_PIXEL, _BYTES_PER_ENLARGED_PIXEL = 16, 8
_BYTES_PER_TILE_PIXEL, _TILE_BYTES = 750, 3 * 10**8  # The enlarger's features, for one tile at a time.


def worker_bytes(
    photos: Sequence[Entry], source: Store, enlarges: bool, is_pcf: bool = False, limits: Limits | None = None
) -> int:
    """Judged by the largest file of each type, because a listing gives no dimensions."""
    limits = limits or Limits()
    largest: dict[str, Entry] = {}
    for entry in photos:
        extension = suffix(entry.key)
        if largest.get(extension, entry).size <= entry.size <= limits.max_file_mb * 10**6:
            largest[extension] = entry
    most = 0
    for extension in largest.keys() - UNSUPPORTED_SUFFIXES:
        with suppress(FileError, PhotoError):  # Its worker will record that.
            pixels = pixels_by_header(source, largest[extension], limits)
            enlarged = enlarges * min(16 * pixels, int(limits.max_enlarged_megapixels * 10**6))
            features = enlarges * min(pixels * _BYTES_PER_TILE_PIXEL, _TILE_BYTES)
            most = max(most, pixels * _BYTES_PER_PIXEL + enlarged * _BYTES_PER_ENLARGED_PIXEL + features)
    return _IDLE_BYTES + is_pcf * _PCF_BYTES + most
