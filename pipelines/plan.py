"""Works out what is left to do, and cuts it into shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..cluster.storage import Entry, Store
from .errors import LimnerError
from .layout import SKETCHES, UPSCALED, as_text, safe_name, upscaled_key
from .listing import Listing
from .manifest import Manifest, Row
from .options import FORMATS, TASKS

_SHARD_PHOTOS, _SLOW_SHARD_PHOTOS = 64, 4
_SHARD_BYTES = 8 * 2**20  # A file's size is the only sign of its cost that a listing gives.


@dataclass(frozen=True)
class Order:
    """One photo's work."""

    entry: Entry
    tasks: tuple[str, ...]
    row: Row  # To fill in. It starts with the results of earlier runs.
    name_is_contested: bool  # Whether appending an extension to its name would give another photo's.


def plan(listing: Listing, manifest: Manifest, dest: Store, fingerprints: dict[str, str]) -> list[Order]:
    known, run = manifest.rows(), manifest.next_run()
    _check_same_source(listing, known)
    outputs = (entry for folder in (UPSCALED, SKETCHES) for entry in dest.walk(folder))
    present = {entry.key for entry in outputs if entry.size} if known else set()
    keys = {entry.key for entry in listing.photos}
    orders = []
    for entry in listing.photos:
        name = safe_name(entry.key)
        row = Row(name, as_text(listing.store.uri(entry.key)), entry.version, run)
        earlier = known.get(name, row)
        is_contested = any(entry.key + appended in keys for appended in FORMATS.values())
        if is_contested and earlier.upscaled not in (None, upscaled_key(name, "")):
            earlier = replace(
                earlier, upscaled=None, upscale_fingerprint=None
            )  # The file is the other's now.
        holding = [
            task
            for task in TASKS
            if earlier.source_version == entry.version
            and (made_with := earlier.fingerprint(task))
            and made_with == fingerprints.get(task, made_with)
            and present.issuperset(earlier.outputs(task))
        ]
        if tasks := tuple(task for task in fingerprints if task not in holding):
            orders.append(Order(entry, tasks, _carried_over(row, earlier, holding), is_contested))
    return orders


def _check_same_source(listing: Listing, known: dict[str, Row]) -> None:
    """Another archive's namesakes would overwrite this one's results. A moved archive keeps its versions."""
    clash = None
    for entry in listing.photos:
        if earlier := known.get(safe_name(entry.key)):
            source = as_text(listing.store.uri(entry.key))
            if earlier.source == source or earlier.source_version == entry.version:
                return
            clash = f"{source} would overwrite the results of {earlier.source}; choose another DEST"
    if clash:
        raise LimnerError(clash)


def gone_failures(listing: Listing, manifest: Manifest) -> list[str]:
    """The names of rows that record only the failure of a file that has since left the source."""
    if listing.is_one_photo:
        return []
    listed, root = {safe_name(entry.key) for entry in listing.photos}, as_text(listing.store.uri(""))
    return [
        name
        for name, row in manifest.rows(status="failed").items()
        if name not in listed and row.source.startswith(root) and not (row.sketches or row.upscaled)
    ]


def _carried_over(row: Row, earlier: Row, holding: Sequence[str]) -> Row:
    """Earlier outputs stay listed until new ones replace them. Only good ones keep their fingerprint."""
    row = replace(row, faces=earlier.faces, sketches=earlier.sketches, upscaled=earlier.upscaled)
    if "sketch" in holding:
        row.sketch_fingerprint = earlier.sketch_fingerprint
    if "upscale" in holding:
        row.upscale_fingerprint = earlier.upscale_fingerprint
        row.reason = None if earlier.upscaled else earlier.reason
    return row


def shards(orders: Sequence[Order], workers: int, is_slow: bool = False) -> Iterator[list[Order]]:
    """Shards shrink toward the end, so that the workers finish together. `is_slow` is seconds a photo."""
    most = _SLOW_SHARD_PHOTOS if is_slow else _SHARD_PHOTOS
    bytes_left = sum(order.entry.size for order in orders)
    shard: list[Order] = []
    size = 0
    for order in orders:
        shard.append(order)
        size += order.entry.size
        if len(shard) == most or size >= min(_SHARD_BYTES, bytes_left / (4 * workers)):
            yield shard
            shard, size, bytes_left = [], 0, bytes_left - size
    if shard:
        yield shard
