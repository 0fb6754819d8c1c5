"""The batch job: list, plan, process on Ray, and account for every photo."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ..cluster.memory import keep_freed_memory
from ..cluster.storage import Location, Store, open_store
from .counts import Status, count
from .destination import check_apart, claim
from .errors import LimnerError, as_limner_errors
from .listing import list_photos
from .manifest import Manifest, Row
from .options import ENGINES, TASKS, Style
from .plan import Order, gone_failures, plan, shards
from .settings import Settings

if TYPE_CHECKING:
    from ray import ObjectRef

    from ..cluster.tally import Tally
    from .shard_worker import ShardWorker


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
        with closing(_process(orders, listing.store, dest_store, settings)) as results:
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


def _process(
    orders: Sequence[Order], source: Store, dest: Store, settings: Settings
) -> Generator[list[Row], None, None]:
    # Imported here, so that a refusal or a run with nothing to do never waits for Ray.
    import ray

    from ..cluster.actors import map_on_actors
    from ..cluster.pool import size_job
    from ..cluster.session import ray_session
    from .memory_need import worker_bytes

    is_pcf = settings.bank is not None
    bytes_each = worker_bytes(orders, source, is_pcf)
    with ray_session():
        # In the object store, a node's workers share one copy of the bank.
        pairs = [ray.put(pair) for pair in settings.bank.pairs()] if settings.bank else []
        nodes = ray.nodes()
        widest = size_job(nodes, len(orders), bytes_each)
        work = list(shards(orders, widest.workers, is_slow=is_pcf and not widest.gpus))
        pool = size_job(nodes, len(work), bytes_each)
        make_worker = partial(_make_worker, source, dest, settings, pairs, pool.cpus)
        yield from map_on_actors(make_worker, work, pool, is_slow=is_pcf)


def _make_worker(
    source: Store, dest: Store, settings: Settings, pairs: "list[ObjectRef]", threads: int, tally: "Tally"
) -> "ShardWorker":
    # Imported here, so that only workers load torch.
    import ray
    import torch

    from .shard_worker import ShardWorker

    keep_freed_memory()
    torch.set_num_threads(threads)
    return ShardWorker(source, dest, settings, ray.get(pairs), tally)
