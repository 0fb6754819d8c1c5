"""What each Ray Train worker runs: the loop, with checkpoints and exported weights around it."""

import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue

from ...cluster.memory import keep_freed_memory
from ...cluster.storage import Store
from ...models.weights.format import dump
from .loop import Loop
from .settings import Schedule
from .sources import Source

WEIGHTS_FILE = "weights.safetensors"
_STATE_FILE = "state.pt"


@dataclass(frozen=True)
class Assignment:
    source: Source
    schedule: Schedule
    out: Store
    threads: int
    report_every: int
    news: Queue  # To the driver: figures as dicts, warnings as text.


def train_worker(config: dict[str, Assignment]) -> None:
    job, context = config["assignment"], ray.train.get_context()
    rank = context.get_world_rank()
    keep_freed_memory()
    torch.set_num_threads(job.threads)
    torch.manual_seed(job.schedule.seed)
    recipe = job.source.recipe()
    device = ray.train.torch.get_device()
    loop = Loop(recipe, job.schedule, device, rank, context.get_world_size(), ray.train.torch.prepare_model)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            loop.load_state_dict(torch.load(Path(folder, _STATE_FILE), device, weights_only=True))
    if rank == 0:
        job.news.put_nowait_batch([f"skipped {problem}" for problem in sorted(job.source.skipped)])

    for figures in loop.run(job.report_every):
        if rank > 0:
            ray.train.report(figures)
            continue
        # Exported first, so a checkpoint at the last step always means that the final weights exist.
        job.out.write(WEIGHTS_FILE, dump(recipe.generator, asdict(job.schedule) | figures))
        with tempfile.TemporaryDirectory() as folder:
            torch.save(loop.state_dict(), Path(folder, _STATE_FILE))
            ray.train.report(figures, ray.train.Checkpoint.from_directory(folder))
        job.news.put(figures)
