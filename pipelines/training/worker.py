"""What each Ray Train worker runs: the loop, with checkpoints and exported weights around it."""

import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue

from ...cluster.memory import keep_freed_memory
from ...cluster.storage import Store
from ...models.weights.format import dump
from ..errors import LimnerError
from .batches import Batches, helpers_for, slots_of
from .curves import write_curves
from .loop import Loop
from .settings import Schedule
from .sources import Source
from .stream import stream

WEIGHTS_FILE = "weights.safetensors"
_STATE_FILE = "state.pt"


@dataclass(frozen=True)
class Assignment:
    source: Source
    schedule: Schedule
    out: Store
    threads: int
    report_every: int
    news: Queue  # To the driver: figures as dicts, skipped files as text, or the error that ends the run.


def train_worker(config: dict[str, Assignment]) -> None:
    job = config["assignment"]
    try:
        _train(job)
    except LimnerError as error:  # Raised, it would have Ray Train start again, which cannot help.
        job.news.put(error)


def _train(job: Assignment) -> None:
    context, device, schedule = ray.train.get_context(), ray.train.torch.get_device(), job.schedule
    rank = context.get_world_rank()
    keep_freed_memory()
    torch.set_num_threads(job.threads)
    torch.manual_seed(schedule.seed)
    recipe = job.source.recipe(job.news.put)
    # On every worker alike, so that if there is nothing to train on they all stop here.
    Batches(recipe, schedule.seed, range(1))[0]
    slots = slots_of(schedule.batch_size, rank, context.get_world_size())
    feed = partial(stream, job.source, schedule.seed, slots, max(1, helpers_for(device)), job.news.put)
    loop = Loop(recipe, schedule, device, feed, ray.train.torch.prepare_model)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            loop.load_state_dict(torch.load(Path(folder, _STATE_FILE), device, weights_only=True))

    for report in loop.run(job.report_every):
        if rank > 0:
            ray.train.report(report.figures)
            continue
        # Before the checkpoint, so that a run which resumes from it has lost nothing.
        if report.is_best:
            training = job.source.settings | asdict(schedule) | report.figures
            job.out.write(WEIGHTS_FILE, dump(recipe.generator, training))
        write_curves(job.out, report)
        with tempfile.TemporaryDirectory() as folder:
            torch.save(loop.state_dict(), Path(folder, _STATE_FILE))
            ray.train.report(report.figures, ray.train.Checkpoint.from_directory(folder))
        job.news.put(report.figures)
