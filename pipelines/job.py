"""The batch job: list, plan, process on Ray, and account for every photo."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass

from ..cluster.storage import Location, open_store
from .capacity import Capacity
from .counts import Status, count
from .destination import check_apart, claim
from .dispatch import process
from .errors import LimnerError, as_limner_errors
from .listing import list_photos
from .manifest import Manifest
from .options import ENGINES, TASKS, Style
from .plan import gone_failures, plan
from .settings import Settings


@dataclass(frozen=True)
class Progress:
    finished: int  # Done or failed.
    failed: int
    total: int  # Photos that this run has work on.


@dataclass(frozen=True)
class Summary(Status):
    """The counts are of the photos that this run worked on."""

    up_to_date: int  # Photos that earlier runs had finished.
    ignored: int  # Files that are not photos.
    seconds: float


@as_limner_errors()
def run(
    source: Location,
    dest: Location,
    *,
    tasks: str | Iterable[str] = TASKS,
    engine: str = ENGINES[0],
    bank: Location | None = None,
    style: Style | None = None,
    aligned: bool = False,
    format: str | None = None,
    sketch_weights: Location | None = None,
    upscale_weights: Location | None = None,
    capacity: Capacity | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Summary:
    """Sketch every face and enlarge every photo in `source`, into `dest`. What is there already is kept.

    A photo that fails is counted and recorded. `LimnerError` means that the run could not finish.
    """
    started = time.perf_counter()
    settings = Settings.from_options(
        tasks, engine, aligned, sketch_weights, upscale_weights, bank, style, format
    )
    source_store, dest_store = open_store(source), open_store(dest)
    check_apart(source_store, dest_store)
    listing = list_photos(source_store)
    manifest = claim(dest_store)
    orders = plan(listing, manifest, dest_store, settings.fingerprints())
    number = manifest.next_run()

    if orders:
        finished = failed = 0
        on_progress(Progress(finished, failed, len(orders)))
        with closing(process(orders, listing.store, dest_store, settings, capacity or Capacity())) as results:
            for rows in results:
                finished += len(rows)
                failed += sum(row.status == "failed" for row in rows)
                on_progress(Progress(finished, failed, len(orders)))
        manifest = Manifest(dest_store)
    counts = count(manifest.of_run(number))
    if counts.photos < len(orders):
        raise LimnerError(
            f"{len(orders) - counts.photos:,} photos are missing from the manifest in {dest_store.root}; "
            "on a cluster, DEST must be S3 or a folder that every node mounts"
        )
    manifest.compact(without=gone_failures(listing, manifest))
    return Summary(
        **vars(counts),
        up_to_date=len(listing.photos) - len(orders),
        ignored=listing.ignored,
        seconds=time.perf_counter() - started,
    )
