"""Finds each photo's partner: its sketch or its mask."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from .errors import UsageError
from .listing import Listing

# CUFS calls the sketch of f-005-01.jpg F2-005-01-sz1.jpg, and that of f-039-01.jpg f-039-01-sz1.jpg.
_CUFS_MARKS = re.compile(r"(?<=\b[fm])2(?=-\d)|-sz\d$")


@dataclass
class Pairing:
    keys: list[tuple[str, str]] = field(default_factory=list)  # Each photo's and its partner's.
    problems: list[str] = field(default_factory=list)


def _name(key: str) -> str:
    return str(PurePosixPath(key).with_suffix(""))


def _composed(key: str) -> str:
    """macOS spells an accent as two characters, where other systems use one."""
    return unicodedata.normalize("NFKC", key)


def _loose_name(key: str) -> str:
    return _CUFS_MARKS.sub("", _composed(_name(key)).lower())


def _grouped(listing: Listing, name: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for entry in listing.photos:
        groups[name(entry.key)].append(entry.key)
    return groups


def _with_leftovers(pairing: Pairing, partners: Listing) -> Pairing:
    used = {key for _, key in pairing.keys}
    unused = (entry.key for entry in partners.photos if entry.key not in used)
    pairing.problems += [f"{partners.store.uri(key)}: paired with no photo" for key in unused]
    return pairing


def pair_by_name(photos: Listing, partners: Listing) -> Pairing:
    """By the whole name, else without the extension, else without letter case and CUFS's marks."""
    rules = [(name, _grouped(photos, name), _grouped(partners, name)) for name in (str, _name, _loose_name)]
    pairing = Pairing()
    for key in (entry.key for entry in photos.photos):
        matches = ((own[name(key)], found[name(key)]) for name, own, found in rules)
        namesakes, found = next((match for match in matches if match[1]), ([], []))
        if len(namesakes) == len(found) == 1:
            pairing.keys.append((key, found[0]))
        elif found:
            clash = ", ".join(namesakes if len(namesakes) > 1 else found)
            pairing.problems.append(f"{photos.store.uri(key)}: the names {clash} are too alike to pair")
        else:
            pairing.problems.append(f"{photos.store.uri(key)}: nothing of that name in {partners.store.root}")
    return _with_leftovers(pairing, partners)


def pair_by_table(photos: Listing, sketches: Listing, table: bytes, table_name: str) -> Pairing:
    """`table` is a CSV file whose columns `photo` and `sketch` hold paths within the two listings."""
    try:
        lines = table.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UsageError(f"{table_name} is not UTF-8; save it as CSV UTF-8") from error
    for delimiter in ",;\t":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
        titles = [[cell.lower() for cell in row] for row in rows]
        if headers := [number for number, row in enumerate(titles) if {"photo", "sketch"} <= set(row)]:
            break
    else:
        raise UsageError(f"{table_name} needs a header line with the columns photo and sketch")

    known = [{entry.key for entry in listing.photos} for listing in (photos, sketches)]
    spellings = [{_composed(key): key for key in keys} for keys in known]
    pairing, named = Pairing(), set()
    for number, row in enumerate(rows, 1):
        if number <= headers[0] + 1 or not any(row):
            continue
        cells = dict(zip(titles[headers[0]], row, strict=False))
        photo, sketch = (
            cell if (cell := cells.get(column, "")) in keys else spelt.get(_composed(cell), cell)
            for column, keys, spelt in zip(("photo", "sketch"), known, spellings, strict=True)
        )
        named.add(photo)
        if photo not in known[0]:
            pairing.problems.append(f"{table_name}, row {number}: no '{photo}' in {photos.store.root}")
        elif sketch not in known[1]:
            pairing.problems.append(f"{table_name}, row {number}: no '{sketch}' in {sketches.store.root}")
        else:
            pairing.keys.append((photo, sketch))
    pairing.problems += [f"{photos.store.uri(key)}: not in {table_name}" for key in sorted(known[0] - named)]
    return _with_leftovers(pairing, sketches)
