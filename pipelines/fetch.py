"""Reads a photo's file from a store, unless its name, size or header rule it out."""

from ..cluster.storage import Entry, Store
from .errors import PhotoError
from .listing import UNSUPPORTED_SUFFIXES, suffix
from .options import Limits
from .reader import count_pixels

_WORTH_A_LOOK_BYTES = 2**24  # A smaller file is read in about the time that its header would take.


def _check_file(entry: Entry, limits: Limits) -> None:
    if (extension := suffix(entry.key)) in UNSUPPORTED_SUFFIXES:
        raise PhotoError(f"{extension} files are not supported; export it as TIFF or JPEG")
    if entry.size > limits.max_file_mb * 10**6:
        raise PhotoError(f"the file is over the limit of {limits.max_file_mb:g} MB")


def pixels_by_header(source: Store, entry: Entry, limits: Limits) -> int:
    _check_file(entry, limits)
    with source.open(entry) as file:
        return count_pixels(file, limits)


def fetch_photo(source: Store, entry: Entry, limits: Limits) -> bytes:
    _check_file(entry, limits)
    if entry.size > _WORTH_A_LOOK_BYTES:
        pixels_by_header(source, entry, limits)
    return source.read(entry.key)
