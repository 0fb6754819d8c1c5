"""Times the enlarger's training through Ray beside a bare loop."""

import tempfile
import time
from dataclasses import replace

import torch
from measure import table

from limner.cluster.memory import keep_freed_memory
from limner.cluster.storage import open_store
from limner.models.compact_generator import CompactGenerator
from limner.models.precision import best_device
from limner.pipelines import Fcgan, Resources, train_fcgan
from limner.pipelines.listing import list_photos
from limner.pipelines.reader import read_image
from limner.pipelines.training.fcgan import FcganRecipe
from limner.pipelines.training.loop import Loop

SCHEDULE = replace(Fcgan().usual_schedule, steps=400)
REPORTS = 4


def rate(report_times: list[float]) -> float:
    """By the wall clock from the first report to the last, so validation and checkpoints count."""
    images = SCHEDULE.batch_size * (SCHEDULE.steps or 0) * (REPORTS - 1) / REPORTS
    return images / (report_times[-1] - report_times[0])


def bare(source: str) -> float:
    """One process, with every photo decoded in memory beforehand."""
    keep_freed_memory()
    listing = list_photos(open_store(source))
    photos = [read_image(listing.store.read(entry.key)) for entry in listing.photos]
    loop = Loop(FcganRecipe(photos, CompactGenerator()), SCHEDULE, best_device())
    return rate([time.perf_counter() for _ in loop.run((SCHEDULE.steps or 0) // REPORTS)])


def through_ray(source: str) -> float:
    times = []

    def note(news: object) -> None:
        if isinstance(news, dict):
            times.append(time.perf_counter())

    resources = Resources(workers=1, threads=torch.get_num_threads())
    with tempfile.TemporaryDirectory() as out:
        train_fcgan([source], out, schedule=SCHEDULE, resources=resources, listener=note)
    return rate(times)


def compare(source: str) -> None:
    rates = {"Ray Train and Ray Data": through_ray(source), "Bare PyTorch": (baseline := bare(source))}
    rows = ([name, f"{own:.0f}", f"{own / baseline:.0%}"] for name, own in rates.items())
    table(["Loop", "Images a second", "Speed"], rows)
