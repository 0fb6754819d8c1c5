"""Runs a training on Ray Train."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import ray.train
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue

from ...cluster.errors import root_cause
from ...cluster.pool import size_training
from ...cluster.session import is_on_loopback, ray_session
from ...cluster.storage import Store
from ..errors import LimnerError, UsageError
from .rendezvous import LoopbackTorchConfig
from .settings import Resources, Schedule
from .sources import Source
from .worker import WEIGHTS_FILE, Assignment, train_worker

RUN_FORMAT_VERSION = 1  # Covers the run file and the checkpoints beside it.
_RUN_FILE = "run.json"

Listener = Callable[[dict[str, float] | str], None]


@dataclass(frozen=True)
class Trained:
    weights: str  # A path or URI that `limner run` takes.
    figures: dict[str, float]  # At the last step.


def _claim(out: Store, source: Source, schedule: Schedule) -> None:
    """Record the run's settings, or check them: Ray Train would resume any run of the same name."""
    files = [[(entry.key, entry.size) for entry in listing.photos] for listing in source.listings]
    settings = {
        "format": RUN_FORMAT_VERSION,
        "model": source.model,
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


@contextmanager
def _relayed(listener: Listener) -> Iterator[Queue]:
    news = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        while (item := news.get()) is not None:
            listener(item)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield news
    finally:
        news.put(None)
        thread.join()


def launch(
    source: Source, out: Store, schedule: Schedule, resources: Resources, listener: Listener
) -> Trained:
    if schedule.batch_size % (resources.workers or 1):
        raise UsageError(f"{resources.workers} workers cannot share a batch of {schedule.batch_size} evenly")
    _claim(out, source, schedule)
    filesystem, path = out.arrow()
    with ray_session(), _relayed(listener) as news:
        pool = size_training(ray.nodes(), schedule.batch_size, resources.workers, resources.threads)
        report_every = min(500, max(1, schedule.steps // 4))
        trainer = TorchTrainer(
            train_worker,
            train_loop_config={
                "assignment": Assignment(source, schedule, out, pool.cpus, report_every, news)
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
            ),
        )
        try:
            result = trainer.fit()
        except ray.train.TrainingFailedError as error:
            raise LimnerError(f"training stopped: {root_cause(error)}") from error
    return Trained(out.uri(WEIGHTS_FILE), dict(result.metrics or {}))
