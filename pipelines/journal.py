"""Notes the shards in flight, so that what a killed worker left can be told from a user's files."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from ..cluster.storage import Store, is_leftover
from . import manifest
from .errors import LimnerError
from .layout import FOLDERS, JOURNAL, possible_names
from .manifest import Manifest, Row
from .orders import Order

FORMAT_VERSION = 1


def begin(dest: Store, shard: Sequence[Order]) -> str:
    """Before a shard's first output. Delete the key once its rows are in the manifest."""
    run, first = shard[0].row.run, shard[0].row.name
    photos = {order.row.name: {"tasks": order.tasks, "foreign": sorted(order.foreign)} for order in shard}
    key = f"{JOURNAL}/{run}-{hashlib.sha256(first.encode()).hexdigest()[:32]}.json"
    dest.write(key, json.dumps({"format": FORMAT_VERSION, "run": run, "photos": photos}).encode())
    return key


def _read(dest: Store, key: str) -> dict[str, dict]:
    try:
        shard = json.loads(dest.read(key))
    except ValueError as error:
        raise LimnerError(f"{dest.uri(key)} is damaged; delete it") from error
    if shard["format"] > FORMAT_VERSION:
        raise LimnerError(f"{dest.uri(key)} has journal format {shard['format']}, which needs a newer Limner")
    return {name: photo | {"run": shard["run"]} for name, photo in shard["photos"].items()}


def _distrusted(row: Row, tasks: Sequence[str], sizes: dict[str, int]) -> Row:
    """Its files may have been replaced by the dead worker's. They are Limner's, but to be made again."""
    row = replace(row, finished_at=(row.finished_at or datetime.now(UTC)) + timedelta(milliseconds=1))
    if "sketch" in tasks:
        row.sketch_fingerprint = None
        row.sketch_bytes = [sizes.get(*file) for file in zip(row.sketches, row.sketch_bytes, strict=True)]
    if "upscale" in tasks:
        row.upscale_fingerprint = None
        row.upscaled_bytes = sizes.get(row.upscaled or "", row.upscaled_bytes)
    return row


def recover(dest: Store) -> None:
    """Undo what unfinished shards left. It needs the destination's lease, and may itself be cut short."""
    notes = [entry.key for entry in dest.walk(JOURNAL)]
    if not notes:
        return
    with ThreadPoolExecutor(16) as threads:
        shards = threads.map(lambda key: _read(dest, key), (key for key in notes if not is_leftover(key)))
        photos = {name: photo for shard in shards for name, photo in shard.items()}
        spared = {key for photo in photos.values() for key in photo["foreign"]}
        sizes, leftovers = {}, []
        for entry in (entry for folder in FOLDERS for entry in dest.walk(folder)):
            if is_leftover(entry.key):
                leftovers.append(entry.key)
            elif entry.key not in spared and not photos.keys().isdisjoint(possible_names(entry.key)):
                sizes[entry.key] = entry.size

        owners = pa.array({*photos, *(name for key in sizes for name in possible_names(key))}, pa.string())
        rows = manifest.to_rows(Manifest(dest).table.filter(pc.field("name").isin(owners)))
        doubtful = [
            _distrusted(row, photo["tasks"], sizes)
            for row in rows
            if (photo := photos.get(row.name)) and (row.run < photo["run"] or row.status == "failed")
        ]
        if doubtful:
            manifest.append(dest, manifest.to_table(doubtful))
        unlisted = sizes.keys() - {key for row in rows for key in row.files()}
        list(threads.map(dest.delete, [*leftovers, *unlisted]))
        list(threads.map(dest.delete, notes))
