"""Maps items through a Ray Data actor pool, quietly."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import ray.data
from ray import cloudpickle
from ray.actor import ActorHandle
from ray.data._internal.execution.execution_callback import ExecutionCallback
from ray.data._internal.execution.node_trackers.actor_location import get_or_create_actor_location_tracker
from ray.data._internal.stats import get_or_create_stats_actor

from .errors import ClusterError, root_cause
from .memory import WORKER_ENVIRONMENT
from .pool import Pool
from .session import on_this_node
from .tally import Tally

Worker = Callable[[Any], Any]
_BYTES_AHEAD = 2**26


class _Actor:
    def __init__(self, make_worker: Callable[[], Worker]) -> None:
        self._worker = make_worker()

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        return {"item": [cloudpickle.dumps(self._worker(cloudpickle.loads(item))) for item in batch["item"]]}


class _Pacer(ExecutionCallback):
    """Ray Data's scheduling thread spins while it waits for its consumer, and takes the GIL from it."""

    def on_execution_step(self, executor: Any) -> None:
        time.sleep(0.1)


def _watching(actors: list[ActorHandle]) -> type[ExecutionCallback]:
    class Watcher(ExecutionCallback):
        def on_execution_step(self, executor: Any) -> None:
            pools = (pool for step in executor._topology for pool in step.get_autoscaling_actor_pools())
            # Only the present ones: a handle would keep a released actor alive, and its CPU taken.
            actors[:] = [actor for pool in pools for actor in pool._running_actors]

    return Watcher


@contextmanager
def _quiet() -> Iterator[ray.data.DataContext]:
    """Ray Data's log still goes to its files. A caller's own datasets keep their settings."""
    context = ray.data.DataContext.get_current().copy()
    context.enable_progress_bars = context.print_on_execution_start = False
    consoles = [handler for handler in logging.getLogger("ray.data").handlers if handler.name == "console"]
    levels = [console.level for console in consoles]
    try:
        for console in consoles:
            console.setLevel(logging.CRITICAL)
        with ray.data.DataContext.current(context):
            yield context
    finally:
        for console, level in zip(consoles, levels, strict=True):
            console.setLevel(level)


def packed(items: Iterable[Any]) -> Iterator[bytes]:
    """Items as a pool takes them."""
    return map(cloudpickle.dumps, items)


def _map(
    make_worker: Callable[[], Worker], items: list[bytes], fewest: int, most: int, **placement: Any
) -> Iterator[Any]:
    # The items start in the object store. A read task would need a CPU, and the workers have them all.
    blocks = ray.data.from_items(items, override_num_blocks=len(items))
    results = blocks.map_batches(
        _Actor,
        fn_constructor_args=(make_worker,),  # Ray would take the repr of a list, weights and all.
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(min_size=fewest, max_size=most, max_tasks_in_flight_per_actor=2),
        **placement,
    )
    for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
        yield from map(cloudpickle.loads, batch["item"])


def map_on_actors(
    make_worker: Callable[[Tally], Worker], items: list[bytes], pool: Pool, may_grow: bool, patience: float
) -> Iterator[Any]:
    """Each `packed` item's result, in the order they finish. An item whose actor dies is given out again.

    A pool that `may_grow` asks the autoscaler for more nodes, and spreads to any that join.
    Ray ends a run that gives no result for half an hour, or for `patience` seconds if that is longer.
    """
    tally = Tally()
    actors: list[ActorHandle] = []
    try:
        with _quiet() as context:
            context.custom_execution_callback_classes = [_watching(actors)]
            if context.execution_no_progress_timeout_s > 0:
                context.execution_no_progress_timeout_s = max(
                    context.execution_no_progress_timeout_s, patience
                )
            # With two items in flight for each, this lets a pool double while its newest actors start.
            context.autoscaling_config = ray.data.context.AutoscalingConfig(
                actor_pool_util_upscaling_threshold=1
            )
            fewest = min(pool.workers, len(items))
            most = max(fewest, len(items) // 2) if may_grow else fewest
            each = {"num_cpus": pool.cpus, "num_gpus": pool.gpus, "memory": pool.memory or None}
            tuned = {"env_vars": WORKER_ENVIRONMENT}
            yield from _map(partial(make_worker, tally), items, fewest, most, runtime_env=tuned, **each)
    except ray.data.exceptions.ExecutionTimeoutError as error:
        raise ClusterError(
            "the run stopped: no shard was finished for too long; see whether the cluster has free workers"
        ) from error
    except ray.exceptions.RayError as error:
        raise ClusterError(f"the run stopped: {root_cause(error)}") from error
    finally:
        # After an error, Ray Data lets the others finish their items, when a new run may have begun.
        for actor in list(actors):
            ray.kill(actor)
        tally.clear()


def keep_bookkeepers_here() -> None:
    """Ray Data pins these cluster-wide actors to its first user's node, and later runs fail if that is lost.

    So a driver calls this before its workers use Ray Data.
    """
    get_or_create_stats_actor()
    get_or_create_actor_location_tracker()


def stream_on_helpers(
    make_worker: Callable[[], Worker], items: Sequence[Any], helpers: int
) -> Generator[Any, None, None]:
    """Each item's result, in order and only a little ahead, from actors that use the caller's own CPUs."""
    with _quiet() as context:
        context.custom_execution_callback_classes = [_Pacer]
        context.execution_options.preserve_order = True
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
            object_store_memory=(helpers + 1) * _BYTES_AHEAD
        )
        yield from _map(make_worker, list(packed(items)), helpers, helpers, **on_this_node())
