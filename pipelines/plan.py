"""Works out what is left to do, and cuts it into shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..cluster.storage import Entry, Store
from .layout import SKETCHES, UPSCALED, as_text, safe_name
from .listing import Listing
from .manifest import Manifest, Row
from .options import TASKS

_SHARD_PHOTOS = 64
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
    present = (
        {entry.key for folder in (UPSCALED, SKETCHES) for entry in dest.walk(folder)} if known else set()
    )
    keys = {entry.key for entry in listing.photos}
    orders = []
    for entry in listing.photos:
        name = safe_name(entry.key)
        row = Row(name, as_text(listing.store.uri(entry.key)), entry.version, run)
        earlier = known.get(name, row)
        holding = [
            task
            for task in TASKS
            if earlier.source_version == entry.version
            and (made_with := earlier.fingerprint(task))
            and made_with == fingerprints.get(task, made_with)
            and present.issuperset(earlier.outputs(task))
        ]
        if tasks := tuple(task for task in fingerprints if task not in holding):
            is_contested = any(entry.key + appended in keys for appended in (".jpg", ".png"))
            orders.append(Order(entry, tasks, _carried_over(row, earlier, holding), is_contested))
    return orders


def _carried_over(row: Row, earlier: Row, holding: Sequence[str]) -> Row:
    """Earlier outputs stay listed until new ones replace them. Only good ones keep their fingerprint."""
    row = replace(row, faces=earlier.faces, sketches=earlier.sketches, upscaled=earlier.upscaled)
    if "sketch" in holding:
        row.sketch_fingerprint = earlier.sketch_fingerprint
    if "upscale" in holding:
        row.upscale_fingerprint = earlier.upscale_fingerprint
        row.reason = None if earlier.upscaled else earlier.reason
    return row


def shards(orders: Sequence[Order], workers: int) -> Iterator[list[Order]]:
    """Shards shrink toward the end, so that the workers finish together."""
    bytes_left = sum(order.entry.size for order in orders)
    shard: list[Order] = []
    size = 0
    for order in orders:
        shard.append(order)
        size += order.entry.size
        if len(shard) == _SHARD_PHOTOS or size >= min(_SHARD_BYTES, bytes_left / (4 * workers)):
            yield shard
            shard, size, bytes_left = [], 0, bytes_left - size
    if shard:
        yield shard
