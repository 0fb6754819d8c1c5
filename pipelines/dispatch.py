"""Hands a run's work to a pool of workers on Ray."""

from collections.abc import Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..cluster.memory import keep_freed_memory
from ..cluster.storage import Store
from .capacity import Capacity
from .manifest import Row
from .plan import Order, shards
from .settings import Settings

if TYPE_CHECKING:
    from ray import ObjectRef

    from ..cluster.tally import Tally
    from .shard_worker import ShardWorker


def process(
    orders: Sequence[Order], source: Store, dest: Store, settings: Settings, capacity: Capacity
) -> Generator[list[Row], None, None]:
    """Each shard's rows, once they are in the manifest."""
    # Imported here, so that a refusal or a run with nothing to do never waits for Ray.
    import ray

    from ..cluster.actors import map_on_actors
    from ..cluster.pool import size_job
    from ..cluster.session import ray_session
    from .memory_need import worker_bytes

    is_pcf = settings.bank is not None
    bytes_each = worker_bytes(orders, source, is_pcf, settings.limits)
    with ray_session():
        # In the object store, a node's workers share one copy of the bank.
        pairs = [ray.put(pair) for pair in settings.bank.pairs()] if settings.bank else []
        nodes = ray.nodes()
        widest = size_job(nodes, len(orders), bytes_each)
        work = list(shards(orders, widest.workers, is_slow=is_pcf and not widest.gpus))
        pool = size_job(nodes, len(work), bytes_each)
        make_worker = partial(_make_worker, source, dest, settings, capacity, pairs, pool.cpus)
        yield from map_on_actors(make_worker, work, pool, is_slow=is_pcf)


def _make_worker(
    source: Store,
    dest: Store,
    settings: Settings,
    capacity: Capacity,
    pairs: "list[ObjectRef]",
    threads: int,
    tally: "Tally",
) -> "ShardWorker":
    # Imported here, so that only workers load torch.
    import ray
    import torch

    from .shard_worker import ShardWorker

    keep_freed_memory()
    torch.set_num_threads(threads)
    return ShardWorker(source, dest, settings, capacity, ray.get(pairs), tally)
