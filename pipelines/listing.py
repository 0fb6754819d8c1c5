"""Finds the photos at a location."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from ..cluster.storage import Entry, Store
from .errors import LimnerError

_PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .tif .tiff .webp .heic .heif .hif .avif .bmp .gif .jp2 .j2k .jpx .jpf "
    ".pbm .pgm .ppm .pnm".split()
)
# Photos that Limner cannot read. They are listed so that they fail by name, not vanish.
UNSUPPORTED_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dng .iiq .nef .nrw .orf .pef .raf .raw .rw2 .srw .x3f .jxl .psd".split()
)


@dataclass(frozen=True)
class Listing:
    store: Store  # The keys are relative to this.
    photos: list[Entry]
    ignored: int  # Files that are not photos: sidecars, hidden files and the like.


def suffix(key: str) -> str:
    return PurePosixPath(key).suffix.lower()


def _is_photo(key: str) -> bool:
    # macOS leaves a "._a.jpg" of its own beside each photo on a foreign disk.
    is_resource_fork = key.rpartition("/")[2].startswith("._")
    return not is_resource_fork and (suffix(key) in _PHOTO_SUFFIXES or suffix(key) in UNSUPPORTED_SUFFIXES)


def list_photos(location: Store, skip: tuple[str, ...] = ()) -> Listing:
    """The photos in a tree, or the one that `location` names. `skip` holds prefixes of full URIs."""
    if single := location.as_file():
        parent, entry = single
        return Listing(parent, [entry], 0)
    files = [entry for entry in location.walk() if not location.uri(entry.key).startswith(skip)]
    photos = sorted(entry for entry in files if _is_photo(entry.key))
    if not photos:
        if files:
            raise LimnerError(f"no photos in {location.root}, only {len(files):,} other files")
        raise LimnerError(f"{location.root} {'is empty' if location.exists() else 'does not exist'}")
    return Listing(location, photos, len(files) - len(photos))
