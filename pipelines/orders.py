"""A run's work, photo by photo, and how it is cut into shards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from ..cluster.storage import Entry, Store
from .layout import as_text, safe_name
from .manifest import Row
from .options import TASKS

_SHARD_PHOTOS, _SLOW_SHARD_PHOTOS = 64, 4
_SHARD_BYTES = 8 * 2**20  # A file's size is the only sign of its cost that a listing gives.
_AT_ONCE = 4096


@dataclass(frozen=True)
class Order:
    """One photo's work."""

    entry: Entry
    tasks: tuple[str, ...]
    row: Row  # To fill in. It starts with the results of earlier runs.
    name_is_contested: bool  # Whether appending an extension to its name would give another photo's.
    foreign: frozenset[str] = frozenset()  # Files where its outputs may go, which Limner did not write.


@dataclass(frozen=True)
class Orders:
    """Made as they are asked for: a million at once would take gigabytes."""

    source: Store
    run: int
    entries: list[Entry]
    table: pa.Table  # For each entry, whether to do each task, `is_contested`, and what its row starts with.
    foreign: dict[str, frozenset[str]]

    def has_any(self, task: str) -> bool:
        return bool(self.table[task].to_numpy().any())

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Order]:
        for start in range(0, len(self), _AT_ONCE):
            yield from self._span(start, _AT_ONCE)

    def _span(self, start: int, count: int) -> Iterator[Order]:
        part = slice(start, start + count)
        for entry, values in zip(self.entries[part], self.table[part].to_pylist(), strict=True):
            tasks, is_contested = (
                tuple(task for task in TASKS if values.pop(task)),
                values.pop("is_contested"),
            )
            earlier = {column: value for column, value in values.items() if value is not None}
            name, source = safe_name(entry.key), as_text(self.source.uri(entry.key))
            row = Row(name, source, entry.version, self.run, **earlier)
            yield Order(entry, tasks, row, is_contested, self.foreign.get(name, frozenset()))


def shards(
    orders: Iterable[Order], bytes_left: int, workers: int, is_slow: bool = False
) -> Iterator[list[Order]]:
    """Shards shrink toward the end, so that the workers finish together. `is_slow` is seconds a photo."""
    most = _SLOW_SHARD_PHOTOS if is_slow else _SHARD_PHOTOS
    shard: list[Order] = []
    size = 0
    for order in orders:
        shard.append(order)
        size += order.entry.size
        if len(shard) == most or size >= min(_SHARD_BYTES, bytes_left / (3 * workers)):
            yield shard
            shard, size, bytes_left = [], 0, bytes_left - size
    if shard:
        yield shard
