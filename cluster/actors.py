"""Maps items through a Ray Data actor pool, quietly."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import ray.data
from ray import cloudpickle

from .errors import ClusterError, root_cause
from .pool import Pool
from .tally import Tally

Worker = Callable[[Any], Any]


class _Actor:
    def __init__(self, make_worker: Callable[[Tally], Worker], tally: Tally) -> None:
        self._worker = make_worker(tally)

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        return {"item": [cloudpickle.dumps(self._worker(cloudpickle.loads(item))) for item in batch["item"]]}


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


def map_on_actors(
    make_worker: Callable[[Tally], Worker], items: Sequence[Any], pool: Pool, is_slow: bool = False
) -> Iterator[Any]:
    """Each item's result, in the order they finish. An item whose actor dies is given out again.

    Ray ends a run that gives no result for half an hour, unless an item `is_slow` enough to need that.
    """
    tally = Tally()
    try:
        with _quiet() as context:
            if is_slow:
                context.execution_no_progress_timeout_s = -1
            # The items start in the object store. A read task would need a CPU, and the pool has them all.
            blocks = ray.data.from_items(list(map(cloudpickle.dumps, items)), override_num_blocks=len(items))
            results = blocks.map_batches(
                _Actor,
                fn_constructor_args=[make_worker, tally],
                batch_size=1,
                compute=ray.data.ActorPoolStrategy(size=pool.workers, max_tasks_in_flight_per_actor=2),
                num_cpus=pool.cpus,
                num_gpus=pool.gpus,
            )
            for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
                yield from map(cloudpickle.loads, batch["item"])
    except ray.exceptions.RayError as error:
        raise ClusterError(f"the run stopped: {root_cause(error)}") from error
    finally:
        tally.clear()
