"""The record of a destination: a row for each photo, in Parquet."""

import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..cluster.errors import FileError
from ..cluster.storage import Entry, Store
from .errors import LimnerError
from .layout import MANIFEST, MANIFEST_PART
from .stopwatch import STAGES, Seconds

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 2**16
_VERSION_KEY = b"limner.manifest.format"

_NUMBERS = pa.list_(pa.float32())
_FACE = pa.struct(
    dict.fromkeys(("box", "left_eye", "right_eye", "mouth"), _NUMBERS)
    | {"confidence": pa.float32(), "page": pa.int32()}
)
SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "source": pa.string(),
        "source_version": pa.string(),
        "run": pa.int64(),
        "status": pa.string(),
        "reason": pa.string(),
        "notes": pa.list_(pa.string()),
        "width": pa.int32(),
        "height": pa.int32(),
        "faces": pa.list_(_FACE),
        "sketches": pa.list_(pa.string()),
        "sketch_bytes": pa.list_(pa.int64()),
        "sketch_fingerprint": pa.string(),
        "upscaled": pa.string(),
        "upscaled_bytes": pa.int64(),
        "upscale_fingerprint": pa.string(),
        "limits": pa.string(),
        "failure_fingerprint": pa.string(),
        "source_deleted": pa.bool_(),
        "finished_at": pa.timestamp("ms", "UTC"),
        "seconds": pa.struct(dict.fromkeys(STAGES, pa.float32())),
    },
    {_VERSION_KEY: str(FORMAT_VERSION)},
)


@dataclass
class Row:
    """docs/running.md explains each column."""

    name: str
    source: str
    source_version: str
    run: int
    status: str = "done"
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    width: int | None = None
    height: int | None = None
    faces: list[dict[str, Any]] = field(default_factory=list)
    sketches: list[str] = field(default_factory=list)
    sketch_bytes: list[int] = field(default_factory=list)
    sketch_fingerprint: str | None = None
    upscaled: str | None = None
    upscaled_bytes: int | None = None
    upscale_fingerprint: str | None = None
    limits: str | None = None
    failure_fingerprint: str | None = None
    source_deleted: bool = False
    finished_at: datetime | None = None
    seconds: Seconds = field(default_factory=dict)

    def files(self) -> list[str]:
        return [*self.sketches, self.upscaled] if self.upscaled else self.sketches


def to_rows(table: pa.Table) -> list[Row]:
    return [Row(**values) for values in table.to_pylist()]


def to_table(rows: Sequence[Row]) -> pa.Table:
    return pa.Table.from_pylist([vars(row) for row in rows], SCHEMA)


def append(dest: Store, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd", row_group_size=_ROWS_AT_ONCE)
    dest.write(f"{MANIFEST}/{uuid.uuid4().hex}.parquet", buffer.getvalue().to_pybytes())


def parts(dest: Store) -> list[Entry]:
    """Only files with the kind of name that Limner gives them: no other may be merged and deleted."""
    found = ((entry, MANIFEST_PART.fullmatch(entry.key)) for entry in dest.walk(MANIFEST))
    return [entry for entry, match in found if match and not match[1]]


def _read_part(dest: Store, key: str) -> list[pa.RecordBatch]:
    try:
        file = pq.ParquetFile(pa.BufferReader(dest.read(key)))
        version = int((file.schema_arrow.metadata or {})[_VERSION_KEY])
        if version > FORMAT_VERSION:
            raise LimnerError(f"{dest.uri(key)} has manifest format {version}, which needs a newer Limner")
        return [batch.cast(SCHEMA) for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False)]
    except FileError:
        raise
    except (pa.ArrowException, KeyError, ValueError) as error:
        raise LimnerError(
            f"{dest.uri(key)} is damaged or is not Limner's; empty it, and its photos will be done again"
        ) from error


def _is_latest(table: pa.Table) -> np.ndarray:
    order = pc.sort_indices(table, [("run", "descending"), ("finished_at", "descending")]).to_numpy()
    photos = table["name"].combine_chunks().dictionary_encode().indices.to_numpy()
    is_latest = np.zeros(len(table), bool)
    is_latest[order[np.unique(photos[order], return_index=True)[1]]] = True
    return is_latest


def _filtered(batches: list[pa.RecordBatch], is_kept: np.ndarray) -> Iterable[pa.RecordBatch]:
    """It empties `batches` as it goes, so that the manifest is never in memory twice."""
    batches.reverse()
    while batches:
        batch = batches.pop()
        chosen, is_kept = is_kept[: len(batch)], is_kept[len(batch) :]
        yield batch if chosen.all() else batch.filter(chosen)


class Manifest:
    """A destination's manifest as it is now: each photo's latest row."""

    def __init__(self, dest: Store) -> None:
        self._dest, self._parts = dest, parts(dest)
        batches = self._read()
        if len(self._parts) > 1:
            is_latest = _is_latest(pa.Table.from_batches(batches, SCHEMA))
            batches = list(_filtered(batches, is_latest))
        self.table = pa.concat_tables([SCHEMA.empty_table(), pa.Table.from_batches(batches, SCHEMA)])

    def _read(self) -> list[pa.RecordBatch]:
        while True:
            try:
                with ThreadPoolExecutor(16) as threads:
                    keys = [entry.key for entry in self._parts if entry.size]
                    return [
                        one
                        for part in threads.map(lambda key: _read_part(self._dest, key), keys)
                        for one in part
                    ]
            except FileError:
                before, self._parts = self._parts, parts(self._dest)
                if set(before) <= set(self._parts):  # Otherwise a run has just merged them.
                    raise

    @property
    def exists(self) -> bool:
        return bool(self._parts)

    def of_run(self, number: int) -> pa.Table:
        return self.table.filter(pc.equal(self.table["run"], number))

    def next_run(self) -> int:
        """Runs are counted, not dated, so that the latest row does not depend on any machine's clock."""
        return (pc.max(self.table["run"]).as_py() or 0) + 1

    def count_deleted(self) -> int:
        return pc.sum(self.table["source_deleted"], min_count=0).as_py()

    def compact(self, deleted: pa.ChunkedArray | None = None) -> None:
        """Leave one file. It is written before the others go, so stopping half-way loses nothing.

        `deleted` names the photos that have left the source. Those that only ever failed are forgotten.
        """
        if deleted is not None:
            is_gone = pc.is_in(self.table["name"], deleted.combine_chunks())
            table = self.table.set_column(SCHEMA.get_field_index("source_deleted"), "source_deleted", is_gone)
            has_nothing = pc.field("upscaled").is_null() & (pc.list_value_length(pc.field("sketches")) == 0)
            self.table = table.filter(
                ~(pc.field("source_deleted") & (pc.field("status") == "failed") & has_nothing)
            )
        if len(self._parts) > 1 or deleted is not None:
            append(self._dest, self.table)
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(self._dest.delete, (entry.key for entry in self._parts)))
