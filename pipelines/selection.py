"""Narrows a source to the photos that a user asks for."""

import fnmatch
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..cluster.storage import Entry, Location, Store, read_file
from .errors import LimnerError, UsageError, require_positive

if TYPE_CHECKING:
    from .listing import Listing

_log = logging.getLogger(__name__)


def _matcher(globs: str | Sequence[str]) -> re.Pattern[str]:
    """A glob matches a file or any folder above it, at any depth unless it starts with a slash."""
    parts = [
        ("" if glob.startswith(("/", "./")) else "(?s:.*/)?") + fnmatch.translate(whole)
        for glob in ([globs] if isinstance(globs, str) else globs)
        for bare in [glob.removeprefix("./").strip("/")]
        for whole in {bare, bare.replace("**/", "")}
        for whole in (whole, f"{whole}/*")
    ]
    return re.compile("|".join(parts) or "(?!)", re.IGNORECASE)


def _read_lines(location: Location) -> list[str]:
    data = read_file(location)
    try:
        # By its byte order mark: PowerShell's `>` writes UTF-16.
        lines = re.split(r"[\r\n]+", data.decode(json.detect_encoding(data), "surrogateescape"))
    except UnicodeError as error:
        raise UsageError(f"{location} is not text; save it as UTF-8") from error
    return list(dict.fromkeys(line for line in lines if line.strip()))


def _key_of(line: str, keys: set[str], source: Store) -> str | None:
    """The line as it stands, or else without what a spreadsheet, `find` or an editor adds."""
    if line in keys:
        return line
    bare = line.strip()
    if bare.startswith('"'):
        bare = bare[1:-1].replace('""', '"')
    for path in (bare, bare.replace("\\", "/")):
        if (key := path.removeprefix(source.uri("")).removeprefix("./")) in keys:
            return key
    return None


@dataclass(frozen=True)
class Selection:
    """Which of a source's photos a run takes."""

    include: str | Sequence[str] = ()  # Globs. With none, every photo.
    exclude: str | Sequence[str] = ()
    keys: Location | None = None  # A file with a photo's path on each line.
    limit: int | None = None  # Of the photos that have work left, spread evenly.
    retry_failed: bool = False

    def __post_init__(self) -> None:
        require_positive(limit=self.limit)

    def narrow(self, listing: "Listing") -> tuple[list[Entry], int]:
        """The chosen photos, and how many lines of `keys` name no photo."""
        photos, unknown = listing.photos, []
        if self.keys is not None:
            listed = {entry.key for entry in photos}
            named = {line: _key_of(line, listed, listing.store) for line in _read_lines(self.keys)}
            wanted, unknown = set(named.values()), [line for line, key in named.items() if key is None]
            photos = [entry for entry in photos if entry.key in wanted]
        for globs, is_wanted in ((self.include, True), (self.exclude, False)):
            if globs:
                matches = _matcher(globs).match
                photos = [entry for entry in photos if bool(matches(entry.key)) == is_wanted]
        if not photos:
            hint = f"; it has no {unknown[0]}" if unknown else ""
            raise LimnerError(f"the keys and globs leave no photo of {listing.store.root}{hint}")
        if unknown:
            _log.warning("%s lines of %s name no photo; the first is %r", len(unknown), self.keys, unknown[0])
        return photos, len(unknown)
