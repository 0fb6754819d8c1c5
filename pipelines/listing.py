"""Finds the photos at a location."""

import re
from dataclasses import dataclass
from posixpath import splitext

from ..cluster.storage import Entry, Store
from .errors import LimnerError
from .layout import FOLDERS, MANIFEST_PART, REPORT, WORKINGS

_PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .tif .tiff .webp .heic .heif .hif .avif .bmp .gif .jp2 .j2k .jpx .jpf "
    ".pbm .pgm .ppm .pnm".split()
)
# Photos that Limner cannot read. They are listed so that they fail by name, not vanish.
UNSUPPORTED_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dng .iiq .nef .nrw .orf .pef .raf .raw .rw2 .srw .x3f "
    ".dcr .erf .fff .gpr .k25 .kdc .mef .mos .mrw .rwl .sr2 .srf .jxl .psd".split()
)
# Where systems keep deleted files and thumbnails.
_SYSTEM_FOLDER = re.compile(
    r"\.[^.].*|@eaDir|#recycle|#snapshot|\$RECYCLE\.BIN|System Volume Information|lost\+found", re.IGNORECASE
)


@dataclass(frozen=True)
class Listing:
    store: Store  # The keys are relative to this.
    photos: list[Entry]
    ignored: int  # Files that are not photos: sidecars, hidden files and the like.
    is_one_photo: bool = False


def suffix(key: str) -> str:
    return splitext(key)[1].lower()


def _is_photo(key: str) -> bool:
    *folders, name = key.split("/")
    # macOS leaves a "._a.jpg" of its own beside each photo on a foreign disk.
    if name.startswith("._") or any(_SYSTEM_FOLDER.fullmatch(folder) for folder in folders):
        return False
    # A key with no name is a folder that cannot be listed. It may hold photos, so it has to fail by name.
    return not name or suffix(key) in _PHOTO_SUFFIXES or suffix(key) in UNSUPPORTED_SUFFIXES


def _without_results(files: list[Entry]) -> list[Entry]:
    """Any run's results inside a source would be enlarged again, and then again."""
    destinations = {
        found[1]
        for entry in files
        if entry.key.endswith(".parquet") and (found := MANIFEST_PART.fullmatch(entry.key))
    }
    results = tuple(f"{place}{folder}/" for place in destinations for folder in (*FOLDERS, WORKINGS))
    reports = {place + REPORT for place in destinations}
    return [entry for entry in files if not entry.key.startswith(results) and entry.key not in reports]


def list_photos(location: Store) -> Listing:
    """The photos in a tree, or the one that `location` names."""
    if single := location.as_file():
        parent, entry = single
        return Listing(parent, [entry], 0, is_one_photo=True)
    files = _without_results(list(location.walk()))
    photos = sorted(entry for entry in files if _is_photo(entry.key))
    if not photos:
        if files:
            raise LimnerError(f"no photos in {location.root}, only {len(files):,} other files")
        raise LimnerError(f"{location.root} {'is empty' if location.exists() else 'does not exist'}")
    return Listing(location, photos, len(files) - len(photos))
