"""Works out what is left to do. It works on whole columns, because there may be millions of photos."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cluster.storage import Entry, Store
from .errors import LimnerError
from .layout import APPENDED, as_text, safe_name, upscaled_key
from .listing import Listing
from .manifest import Manifest
from .options import TASKS
from .orders import Orders
from .outputs import survey
from .selection import Selection
from .settings import Settings

CAUSES = ("new", "changed", "retried", "output missing", "other tasks or settings")
_APPENDED = f"({'|'.join(map(re.escape, APPENDED))})$"


@dataclass(frozen=True)
class Skipped:
    """With the photos that a run works on, these are all the files in its source."""

    up_to_date: int  # Finished by earlier runs.
    failed_before: int  # And unchanged since.
    beyond_limit: int
    not_selected: int
    ignored: int  # Files that are not photos.


@dataclass(frozen=True)
class Plan:
    orders: Orders
    causes: np.ndarray  # For each order, its place in `CAUSES`.
    skipped: Skipped
    unknown_keys: int  # Lines of the file of keys that name no photo.
    deleted: pa.ChunkedArray | None  # Names whose source has gone, unless the manifest has them right.


def _names(entries: Sequence[Entry]) -> pa.Array:
    return pa.array((safe_name(entry.key) for entry in entries), pa.string(), size=len(entries))


def _flags(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(values.fill_null(False))


def plan(listing: Listing, selection: Selection, settings: Settings, manifest: Manifest, dest: Store) -> Plan:
    photos, unknown_keys = selection.narrow(listing)
    known, listed = manifest.table, _names(listing.photos)
    names = listed if photos is listing.photos else _names(photos)
    _check_distinct(names)
    outputs, places = survey(dest, known), pc.index_in(names, known["name"])

    def earlier(column: pa.ChunkedArray | np.ndarray) -> np.ndarray:
        """A flag of each row, as one of each photo."""
        return _flags(pc.take(column, places))

    is_new = _flags(places.is_null())
    versions = pa.array((entry.version for entry in photos), pa.string(), size=len(photos))
    is_same = _flags(pc.equal(known["source_version"].take(places), versions))
    if not is_same.any():
        _check_same_source(listing.store, photos, known, places)
    contested = _contested(listed, known["name"])
    is_displaced = _displaced(known, contested)

    wanted, holds, lacks = settings.fingerprints(), {}, np.zeros(len(photos), bool)
    for task in TASKS:
        made_with = known[f"{task}_fingerprint"]
        is_missing = earlier(outputs.is_missing[task] | (is_displaced & (task == "upscale")))
        is_current = earlier(pc.equal(made_with, wanted[task]) if task in wanted else made_with.is_valid())
        holds[task], lacks = is_same & is_current & ~is_missing, lacks | (is_missing & (task in wanted))
    has_work = ~np.all([holds[task] for task in wanted], 0)
    if "upscale" in wanted:  # Too large then may not be so now.
        was_limited = earlier(
            pc.and_(known["upscaled"].is_null(), pc.not_equal(known["limits"], settings.limits.digest))
        )
        holds["upscale"] &= ~was_limited
        has_work |= was_limited

    has_failed = earlier(pc.equal(known["status"], "failed"))
    lasting = pa.array(() if selection.retry_failed else settings.failure_fingerprints(), pa.string())
    failed_before = has_work & is_same & earlier(pc.is_in(known["failure_fingerprint"], lasting))
    due = np.flatnonzero(has_work & ~failed_before)
    taken = due[np.linspace(0, len(due) - 1, min(len(due), selection.limit or len(due))).astype(int)]

    starts = _carried_over(
        known, places.take(taken), {task: holds[task][taken] for task in TASKS}, is_displaced
    )
    starts |= {task: ~holds[task][taken] & (task in wanted) for task in TASKS}
    starts["is_contested"] = pc.is_in(names.take(taken), contested)
    entries = [photos[index] for index in taken.tolist()]
    return Plan(
        Orders(listing.store, manifest.next_run(), entries, pa.table(starts), outputs.foreign),
        np.argmax([is_new, ~is_same, has_failed, lacks, has_work], 0)[taken],
        Skipped(
            up_to_date=int((~has_work).sum()),
            failed_before=int(failed_before.sum()),
            beyond_limit=len(due) - len(taken),
            not_selected=len(listing.photos) - len(photos),
            ignored=listing.ignored,
        ),
        unknown_keys,
        None if listing.is_one_photo else _deleted(listing.store, listed, known),
    )


def _check_distinct(names: pa.Array) -> None:
    counts = names.value_counts()
    if len(counts) < len(names):
        name = counts.field("values")[int(np.argmax(counts.field("counts")))]
        raise LimnerError(f"two files would both be known as {name}; rename or exclude one")


def _is_from(root: str, known: pa.Table) -> np.ndarray:
    """Which rows' photos were found in the source whose URI starts with `root`, not in a folder inside it."""
    is_whole = pc.equal(
        pc.binary_length(known["source"]), pc.add(pc.binary_length(known["name"]), len(root.encode()))
    )
    is_escaped = pc.match_substring(known["name"], "%")  # Its length tells nothing then.
    return _flags(pc.and_(pc.starts_with(known["source"], root), pc.or_(is_whole, is_escaped)))


def _check_same_source(store: Store, photos: Sequence[Entry], known: pa.Table, places: pa.Array) -> None:
    """Another archive's namesakes would overwrite this one's results. A moved archive keeps its versions."""
    rows = places.drop_null().to_numpy()
    if len(rows) and not _is_from(as_text(store.uri("")), known)[rows].any():
        photo = photos[pc.index(places.is_valid(), True).as_py()]
        raise LimnerError(
            f"{store.uri(photo.key)} would overwrite the results of {known['source'][rows[0]]}; "
            "choose another DEST"
        )


def _contested(*names: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The names that, with an extension appended, give one of `names`: a.heic, if there is an a.heic.jpg."""
    doubled = [one.filter(pc.match_substring_regex(one, rf"\.\w+{_APPENDED}")).to_pylist() for one in names]
    return pa.array({name.rpartition(".")[0] for part in doubled for name in part}, pa.string())


def _displaced(known: pa.Table, contested: pa.Array) -> np.ndarray:
    """The rows whose enlargement has the name of a photo that has come since, and is now that one's."""
    is_displaced = np.zeros(len(known), bool)
    for index in np.flatnonzero(pc.is_in(known["name"], contested)).tolist():
        is_displaced[index] = known["upscaled"][index].as_py() not in (
            None,
            upscaled_key(known["name"][index].as_py(), ""),
        )
    return is_displaced


def _carried_over(
    known: pa.Table, places: pa.Array, holds: dict[str, np.ndarray], is_displaced: np.ndarray
) -> dict[str, pa.ChunkedArray | np.ndarray]:
    """Earlier outputs stay listed until new ones replace them. Only good ones keep their fingerprint."""

    def earlier(column: str, where: np.ndarray) -> pa.ChunkedArray:
        return known[column].take(pc.if_else(where, places, None))

    always, is_own = np.ones(len(places), bool), ~_flags(pc.take(is_displaced, places))
    was_too_large = holds["upscale"] & _flags(pc.take(pc.equal(known["status"], "done"), places))
    return {
        **{column: earlier(column, always) for column in ("faces", "sketches", "sketch_bytes")},
        **{column: earlier(column, is_own) for column in ("upscaled", "upscaled_bytes")},
        **{f"{task}_fingerprint": earlier(f"{task}_fingerprint", holds[task]) for task in TASKS},
        "reason": earlier("reason", was_too_large),
        "limits": earlier("limits", holds["upscale"]),
    }


def _deleted(store: Store, listed: pa.Array, known: pa.Table) -> pa.ChunkedArray | None:
    is_gone = ~_flags(pc.is_in(known["name"], listed))
    was_gone, is_ours = (
        _flags(known["source_deleted"]),
        _is_from(as_text(store.uri("")), known),
    )
    # A row from elsewhere may be of another source in the same destination, or of this one before it moved.
    is_gone &= is_ours | was_gone | _has_moved(known, is_gone, is_ours)
    return known["name"].filter(is_gone) if (is_gone != was_gone).any() else None


def _has_moved(known: pa.Table, is_gone: np.ndarray, is_ours: np.ndarray) -> np.ndarray:
    """The rows from the folder where the photos that are listed now used to be."""
    moved = np.flatnonzero(~is_gone & ~is_ours)
    if not len(moved):
        return np.zeros(len(known), bool)
    source, name = (known[column][int(moved[0])].as_py() for column in ("source", "name"))
    return _is_from(source.removesuffix(name), known)
