"""The batch job: list, plan, process on Ray, and account for every photo."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

import numpy as np

from ..cluster.lease import Lease
from ..cluster.storage import Location, Store, open_store
from . import journal
from .capacity import Capacity
from .counts import Status, count
from .destination import check_apart, check_own, claimed
from .dispatch import process
from .errors import LimnerError, as_limner_errors
from .listing import Listing, list_photos
from .manifest import Manifest
from .options import Options
from .outage import OutageWatch
from .plan import CAUSES, Plan, Skipped, plan
from .report import write_report
from .selection import Selection
from .settings import Settings


@dataclass(frozen=True)
class Progress:
    finished: int  # Done or failed.
    failed: int
    total: int  # Photos that this run has work on.


@dataclass(frozen=True)
class Summary(Skipped, Status):
    """The counts of a `Status` are of the photos that this run worked on, but for `source_deleted`."""

    unknown_keys: int  # Lines of the file of keys that name no photo.
    seconds: float


class Planned(NamedTuple):
    name: str
    tasks: tuple[str, ...]
    cause: str


@dataclass(frozen=True)
class Preview(Skipped):
    photos: int  # That a run would work on.
    causes: dict[str, int]
    planned: Iterator[Planned]


def _open(source: Location, dest: Location) -> tuple[Listing, Store]:
    source_store, dest_store = open_store(source), open_store(dest)
    check_apart(source_store, dest_store)
    listing = list_photos(source_store)
    check_own(dest_store)
    return listing, dest_store


@as_limner_errors()
def preview(
    source: Location, dest: Location, *, selection: Selection | None = None, **options: Unpack[Options]
) -> Preview:
    """What `run` would do. Nothing is written."""
    settings = Settings.from_options(**options)
    listing, store = _open(source, dest)
    work = plan(listing, selection or Selection(), settings, Manifest(store), store)
    return Preview(
        **vars(work.skipped),
        photos=len(work.orders),
        causes=dict(zip(CAUSES, np.bincount(work.causes, minlength=len(CAUSES)).tolist(), strict=True)),
        planned=(
            Planned(order.row.name, order.tasks, CAUSES[cause])
            for order, cause in zip(work.orders, work.causes, strict=True)
        ),
    )


@as_limner_errors()
def run(
    source: Location,
    dest: Location,
    *,
    selection: Selection | None = None,
    capacity: Capacity | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    **options: Unpack[Options],
) -> Summary:
    """Sketch every face and enlarge every photo in `source`, into `dest`. What is there already is kept.

    A photo that fails is counted and recorded. `LimnerError` means that the run could not finish.
    """
    started = time.perf_counter()
    settings = Settings.from_options(**options)
    listing, store = _open(source, dest)
    with claimed(store) as lease:
        manifest = Manifest(store)
        work = plan(listing, selection or Selection(), settings, manifest, store)
        if work.orders:
            del manifest  # It is large, and about to be out of date.
            _carry_out(work, listing, store, settings, capacity or Capacity(), lease, on_progress)
            journal.recover(store)  # After workers that died.
            manifest = Manifest(store)
        rows = manifest.of_run(work.orders.run)
        if len(rows) < len(work.orders):
            raise LimnerError(
                f"{len(work.orders) - len(rows):,} photos are missing from the manifest in {store.root}; "
                "on a cluster, DEST must be S3 or a folder that every node mounts"
            )
        lease.check()
        manifest.compact(work.deleted)
        summary = Summary(
            **vars(replace(count(rows), source_deleted=manifest.count_deleted())),
            **vars(work.skipped),
            unknown_keys=work.unknown_keys,
            seconds=time.perf_counter() - started,
        )
        if work.orders:
            write_report(listing.store, store, summary, rows)
    return summary


def _carry_out(
    work: Plan,
    listing: Listing,
    dest: Store,
    settings: Settings,
    capacity: Capacity,
    lease: Lease,
    on_progress: Callable[[Progress], None],
) -> None:
    finished, failed, watch = 0, 0, OutageWatch(listing)
    on_progress(Progress(finished, failed, len(work.orders)))
    with closing(process(work.orders, listing.store, dest, settings, capacity)) as results:
        for rows in results:
            lease.check()
            watch.check(rows)
            finished += len(rows)
            failed += sum(row.status == "failed" for row in rows)
            on_progress(Progress(finished, failed, len(work.orders)))
