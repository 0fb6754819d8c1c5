"""Runs a training on Ray Train."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from unittest.mock import patch

import ray.train
from ray.train.torch import TorchTrainer
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2._internal.execution.callback import ControllerCallback
from ray.train.v2.api import data_parallel_trainer
from ray.train.v2.api.config import FailureConfig
from ray.util.queue import Queue

from ...cluster.actors import keep_bookkeepers_here
from ...cluster.autoscaler import ask_for_a_gpu, make_room
from ...cluster.errors import root_cause
from ...cluster.pool import size_training
from ...cluster.session import has_api_server, is_on_loopback, on_this_node, ray_session
from ...cluster.shared_paths import SharedPaths
from ...cluster.storage import Store
from ..errors import LimnerError, UsageError
from .recipe import Figures
from .rendezvous import LoopbackTorchConfig
from .settings import Resources, Schedule
from .sources import Source
from .worker import WEIGHTS_FILE, Assignment, train_worker

RUN_FORMAT_VERSION = 1  # Covers the run file and the checkpoints beside it.
_RUN_FILE = "run.json"
_REPORT_EVERY, _MOST_RESTARTS, _SKIPS_NAMED = 500, 5, 20
_MOST_WAITS = 30  # Of a minute each, for room for the workers. By default Ray Train waits for ever.

Listener = Callable[[Figures | str], None]


@dataclass(frozen=True)
class Trained:
    weights: str  # A path or URI that `limner run` takes.
    figures: Figures  # At the last step.
    skipped: list[str]  # The unusable files that this call came across, each with its reason.


def _claim(out: Store, source: Source, schedule: Schedule) -> None:
    """Record the run's settings, or check them: Ray Train would resume any run of the same name."""
    files = [[(entry.key, entry.size) for entry in listing.photos] for listing in source.listings]
    settings = {
        "format": RUN_FORMAT_VERSION,
        **source.settings,
        **asdict(schedule),
        "data": hashlib.sha256(json.dumps(files).encode()).hexdigest(),
        "start_from": source.start_from and hashlib.sha256(source.start_from).hexdigest(),
    }
    present = {entry.key for entry in out.walk()}
    if WEIGHTS_FILE not in present:  # Nothing was learnt yet, so there is nothing to protect.
        out.write(_RUN_FILE, json.dumps(settings, indent=2).encode())
        return
    earlier = json.loads(out.read(_RUN_FILE)) if _RUN_FILE in present else {}
    if changed := [name for name, value in settings.items() if earlier.get(name) != value]:
        raise UsageError(
            f"{out.root} holds a run that differs in {', '.join(changed)}; choose another output"
        )


class _Relay:
    """Passes the workers' news to the listener."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.skipped: set[str] = set()
        self.error: LimnerError | None = None

    def tell(self, news: Figures | str | LimnerError) -> None:
        if isinstance(news, LimnerError):
            self.error = news
        elif not isinstance(news, str):
            self._listener(news)
        elif news not in self.skipped:  # Each worker and helper finds a bad file for itself.
            self.skipped.add(news)
            if len(self.skipped) <= _SKIPS_NAMED:
                self._listener(f"skipped {news}")

    @contextmanager
    def queue(self) -> Iterator[Queue]:
        news = Queue(actor_options=on_this_node())  # A worker's node may be lost.

        def relay() -> None:
            for item in iter(news.get, None):
                self.tell(item)

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        try:
            yield news
        finally:
            news.put(None)
            thread.join()


def _no_blind_cleaner() -> AbstractContextManager[object]:
    """Ray Train's cleaner watches the run through the API server. With none, it only delays the end."""
    if has_api_server():
        return nullcontext()
    return patch.object(data_parallel_trainer, "PlacementGroupCleanerCallback", ControllerCallback)


def launch(
    source: Source, out: Store, schedule: Schedule, resources: Resources, listener: Listener
) -> Trained:
    if schedule.batch_size % (resources.workers or 1):
        raise UsageError(f"{resources.workers} workers cannot share a batch of {schedule.batch_size} evenly")
    _claim(out, source, schedule)
    filesystem, path = out.arrow()
    relay = _Relay(listener)
    for problem in source.unpaired:
        relay.tell(problem)
    with ray_session(), _no_blind_cleaner(), relay.queue() as news:
        keep_bookkeepers_here()
        ask_for_a_gpu()
        pool = make_room(
            lambda nodes: size_training(nodes, schedule.batch_size, resources.workers, resources.threads)
        )
        inputs = ((listing.store, [listing.photos[0].key]) for listing in source.listings)
        SharedPaths.of(*inputs, (out, [_RUN_FILE])).check_nodes(pool)
        report_every = min(_REPORT_EVERY, max(1, schedule.steps // 4)) if schedule.steps else _REPORT_EVERY
        trainer = TorchTrainer(
            train_worker,
            train_loop_config={
                "assignment": Assignment(source, schedule, out, pool.threads, report_every, news)
            },
            torch_config=LoopbackTorchConfig() if is_on_loopback() else None,
            scaling_config=ray.train.ScalingConfig(
                num_workers=pool.workers, use_gpu=pool.gpus > 0, resources_per_worker={"CPU": pool.cpus}
            ),
            run_config=ray.train.RunConfig(
                name="checkpoints",
                storage_path=path,
                storage_filesystem=filesystem,
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
                failure_config=FailureConfig(
                    max_failures=_MOST_RESTARTS, controller_failure_limit=_MOST_WAITS
                ),
            ),
        )
        try:
            result = trainer.fit()
        except ray.train.TrainingFailedError as error:
            cause = getattr(error, "controller_failure", error)
            if isinstance(cause, WorkerGroupStartupTimeoutError):
                reason = "the cluster has no room left for its workers; run it again to resume"
            else:
                reason = root_cause(cause)
            raise LimnerError(f"training stopped: {reason}") from error
    if relay.error:
        raise relay.error
    return Trained(out.uri(WEIGHTS_FILE), dict(result.metrics or {}), sorted(relay.skipped))
