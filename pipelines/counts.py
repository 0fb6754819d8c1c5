"""What a manifest adds up to."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..cluster.storage import Location, open_store
from .errors import LimnerError, as_limner_errors
from .manifest import Manifest

_MOST_PROBLEMS = 20
_COUNTED = (
    "name status reason sketches sketch_fingerprint upscaled upscale_fingerprint source_deleted".split()
)


@dataclass(frozen=True)
class Problem:
    name: str
    reason: str


@dataclass(frozen=True)
class Status:
    photos: int  # `done` and `failed` together.
    done: int
    failed: int
    no_face: int  # Done, with nothing to sketch.
    too_large: int  # Done, but not enlarged.
    sketches: int
    upscaled: int
    source_deleted: int  # Photos that had left the source by the last run. Their outputs stay.
    problems: list[Problem]  # Those that failed, and then those that were too large.


def count(rows: pa.Table, most_problems: int | None = _MOST_PROBLEMS) -> Status:
    rows = rows.select(_COUNTED)
    done = rows.filter(pc.field("status") == "done")
    searched = done.filter(pc.field("sketch_fingerprint").is_valid())
    enlarged = done.filter(pc.field("upscale_fingerprint").is_valid())
    troubled = rows.filter(pc.field("reason").is_valid()).sort_by(
        [("status", "descending"), ("name", "ascending")]
    )
    return Status(
        photos=len(rows),
        done=len(done),
        failed=len(rows) - len(done),
        no_face=len(searched.filter(pc.list_value_length(pc.field("sketches")) == 0)),
        too_large=pc.count(done["reason"]).as_py(),
        sketches=len(pc.list_flatten(searched["sketches"])),
        upscaled=pc.count(enlarged["upscaled"]).as_py(),
        source_deleted=pc.sum(rows["source_deleted"], min_count=0).as_py(),
        problems=[Problem(**row) for row in troubled.select(["name", "reason"])[:most_problems].to_pylist()],
    )


@as_limner_errors()
def status(dest: Location, *, all_problems: bool = False) -> Status:
    """The state of every photo that any run has recorded in `dest`."""
    store = open_store(dest)
    manifest = Manifest(store)
    if not manifest.exists:
        raise LimnerError(f"no manifest in {store.root}; give the DEST of an earlier run")
    return count(manifest.table, None if all_problems else _MOST_PROBLEMS)
