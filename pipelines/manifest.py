"""The record of a destination: a row for each photo, in Parquet."""

import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..cluster.storage import Store
from .errors import LimnerError
from .layout import MANIFEST
from .stopwatch import STAGES, Seconds

FORMAT_VERSION = 1
_VERSION_KEY = b"limner.manifest.format"

_NUMBERS = pa.list_(pa.float32())
_FACE = pa.struct(
    dict.fromkeys(("box", "left_eye", "right_eye", "mouth"), _NUMBERS) | {"confidence": pa.float32()}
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
        "sketch_fingerprint": pa.string(),
        "upscaled": pa.string(),
        "upscale_fingerprint": pa.string(),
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
    sketch_fingerprint: str | None = None
    upscaled: str | None = None
    upscale_fingerprint: str | None = None
    finished_at: datetime | None = None
    seconds: Seconds = field(default_factory=dict)

    def outputs(self, task: str) -> list[str]:
        if task == "sketch":
            return self.sketches
        return [self.upscaled] if self.upscaled else []

    def fingerprint(self, task: str) -> str | None:
        return self.sketch_fingerprint if task == "sketch" else self.upscale_fingerprint


def to_table(rows: Sequence[Row]) -> pa.Table:
    return pa.Table.from_pylist([vars(row) for row in rows], SCHEMA)


def append(dest: Store, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    dest.write(f"{MANIFEST}/{uuid.uuid4().hex}.parquet", buffer.getvalue().to_pybytes())


def _read_part(dest: Store, key: str) -> pa.Table:
    try:
        table = pq.ParquetFile(pa.BufferReader(dest.read(key))).read()
        version = int((table.schema.metadata or {})[_VERSION_KEY])
    except (pa.ArrowException, KeyError) as error:
        raise LimnerError(
            f"{dest.uri(key)} is damaged or is not Limner's; empty it, and its photos will be done again"
        ) from error
    if version > FORMAT_VERSION:
        raise LimnerError(f"{dest.uri(key)} has manifest format {version}, which needs a newer Limner")
    return table.cast(SCHEMA)


class Manifest:
    """A destination's manifest as it is now: each photo's latest row."""

    def __init__(self, dest: Store) -> None:
        self._dest = dest
        entries = [entry for entry in dest.walk(MANIFEST) if entry.key.endswith(".parquet")]
        self._parts = [entry.key for entry in entries]
        with ThreadPoolExecutor(16) as threads:
            parts = list(
                threads.map(lambda key: _read_part(dest, key), (one.key for one in entries if one.size))
            )
        table = pa.concat_tables([SCHEMA.empty_table(), *parts])
        table = table.sort_by([("name", "ascending"), ("run", "descending"), ("finished_at", "descending")])
        self.table = table.take(pc.index_in(pc.unique(table["name"]), table["name"]))

    @property
    def exists(self) -> bool:
        return bool(self._parts)

    def of_run(self, number: int) -> pa.Table:
        return self.table.filter(pc.field("run") == number)

    def next_run(self) -> int:
        """Runs are counted, not dated, so that the latest row does not depend on any machine's clock."""
        return (pc.max(self.table["run"]).as_py() or 0) + 1

    def rows(self, status: str | None = None) -> dict[str, Row]:
        table = self.table.filter(pc.field("status") == status) if status else self.table
        return {values["name"]: Row(**values) for values in table.to_pylist()}

    def compact(self, without: Sequence[str] = ()) -> None:
        """Leave one file. It is written before the others go, so stopping half-way loses nothing."""
        if len(self._parts) > 1 or without:
            append(self._dest, self.table.filter(~pc.field("name").isin(pa.array(without, pa.string()))))
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(self._dest.delete, self._parts))
