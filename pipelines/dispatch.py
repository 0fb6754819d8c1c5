"""Hands a run's work to a pool of workers on Ray."""

import os
from collections import Counter
from collections.abc import Generator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from ..cluster.memory import keep_freed_memory, kept_for_good
from ..cluster.pool import MOST_PER_GPU, Pool, size_job
from ..cluster.storage import Store
from .capacity import Capacity
from .layout import MANIFEST
from .manifest import Row
from .orders import Orders, shards
from .settings import Settings
from .stopwatch import STAGES

if TYPE_CHECKING:
    from ray import ObjectRef

    from ..cluster.shared_paths import SharedPaths
    from ..cluster.tally import Tally
    from .shard_worker import ShardWorker

# Ray Data wants its input beforehand, so a large run goes in waves. Each must be worth starting a pool for.
_LEAST_SHARDS_A_WAVE, _WAVE_SHARDS_A_WORKER = 4096, 512
_STALLS_A_SHARD = 4  # A photo that hangs uses up three before it is given up.


def process(
    orders: Orders, source: Store, dest: Store, settings: Settings, capacity: Capacity
) -> Generator[list[Row], None, None]:
    """Each shard's rows, once they are in the manifest."""
    # Imported here, so that a refusal or a run with nothing to do never waits for Ray.
    import ray

    from ..cluster.actors import map_on_actors, packed
    from ..cluster.autoscaler import ask_for_a_gpu, make_room
    from ..cluster.metrics import Counters
    from ..cluster.session import is_private, ray_session
    from ..cluster.shared_paths import SharedPaths
    from .memory_need import worker_bytes

    is_pcf = settings.bank is not None
    size = partial(
        size_job,
        bytes_each=worker_bytes(orders.entries, source, orders.has_any("upscale"), is_pcf, settings.limits),
        workers=capacity.workers,
        gpu_share=capacity.gpu_share,
        most_per_gpu=1 if is_pcf else MOST_PER_GPU,  # Its optimisation leaves the GPU no gaps to fill.
    )
    some_photos = [orders.entries[index].key for index in (0, len(orders) // 2, len(orders) - 1)]
    paths = SharedPaths.of((source, some_photos), (dest, [MANIFEST]))
    patience = _STALLS_A_SHARD * settings.stall_seconds
    with ray_session():
        if capacity.gpu_share is None:
            ask_for_a_gpu()
        pool = make_room(partial(size, items=len(orders)))
        paths.check_nodes(pool)
        # In the object store, a node's workers share one copy of the bank.
        pairs = [ray.put(pair) for pair in settings.bank.pairs()] if settings.bank else []
        photos = Counters("photos", "status", "Photos that were done, and that failed.")
        seconds = Counters("stage_seconds", "stage", "Wall time of each stage, over all workers.")
        total_bytes = sum(entry.size for entry in orders.entries)
        work = packed(shards(orders, total_bytes, pool.workers, is_slow=is_pcf and not pool.gpus))
        while wave := list(islice(work, max(_LEAST_SHARDS_A_WAVE, _WAVE_SHARDS_A_WORKER * pool.workers))):
            if pool.gpus and capacity.gpu_share is None:  # The last wave's may all have been lost.
                ask_for_a_gpu()
            pool = make_room(partial(size, items=len(wave)))
            make_worker = partial(_make_worker, source, dest, settings, capacity, pairs, paths, pool)
            may_grow = not (capacity.workers or is_private())
            for rows in map_on_actors(make_worker, wave, pool, may_grow, patience):
                photos.add(Counter(row.status for row in rows))
                seconds.add({stage: sum(row.seconds.get(stage) or 0 for row in rows) for stage in STAGES})
                yield rows


def _make_worker(
    source: Store,
    dest: Store,
    settings: Settings,
    capacity: Capacity,
    pairs: "list[ObjectRef]",
    paths: "SharedPaths",
    pool: Pool,
    tally: "Tally",
) -> "ShardWorker":
    paths.check_here()  # This node may have joined since the others were checked.
    if not pool.gpus:  # Ray leaves a node's GPUs in sight of a worker that reserved none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with kept_for_good():  # Imported here, so that only workers load torch.
        import ray
        import torch

        from .shard_worker import ShardWorker

    keep_freed_memory()
    torch.set_num_threads(pool.threads)
    return ShardWorker(source, dest, settings, capacity, ray.get(pairs), tally)
