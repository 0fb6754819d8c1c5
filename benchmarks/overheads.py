"""What Ray, a second worker and S3 each cost, in steady state and with both tasks."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from inputs import linked, paths
from measure import HERE, LIMNER, run_seconds, table
from s3 import BUCKET, DELAY_SECONDS, seaweed

from limner.cluster.memory import WORKER_ENVIRONMENT
from limner.cluster.storage import write_file

_PHOTOS = 400


def compare(photos: Path, scratch: Path) -> None:
    """Each way runs four times, in alternating orders, so that a drift in the machine's speed cancels."""
    cores, chosen = sorted(os.sched_getaffinity(0)), paths(photos)[:_PHOTOS]
    count = len(cores)
    few, many = linked(chosen[:count], scratch / "few"), linked(chosen, scratch / "many")

    def on_ray(source: Path, cpus: int) -> float:
        # Or a lone worker's threads, and Ray's own processes, would have the other cores.
        pinned = "taskset", "--cpu-list", ",".join(map(str, cores[:cpus]))
        resources = {"RAY_OVERRIDE_RESOURCES": f'{{"CPU": {cpus}}}'}
        return run_seconds([*pinned, *LIMNER, "run", source, scratch / uuid4().hex], resources)

    def bare(source: Path) -> float:
        command = [HERE / "in_memory.py", source, scratch / uuid4().hex, str(count)]
        return run_seconds([sys.executable, *command], WORKER_ENVIRONMENT)

    def on_s3(source: Path, endpoint: str) -> float:
        places = (f"s3://{BUCKET}/{name}" for name in (source.name, uuid4().hex))
        return run_seconds([*LIMNER, "run", *places], {"AWS_ENDPOINT_URL": endpoint})

    with seaweed(scratch / "seaweed") as (direct, delayed):
        for path in [*few.iterdir(), *many.iterdir()]:
            write_file(f"s3://{BUCKET}/{path.relative_to(scratch)}", path.read_bytes())
        usual = f"`limner run`, {count} workers, folders"
        ways: dict[str, Callable[[Path], float]] = {
            f"`Processor` in {count} bare processes": bare,
            "`limner run`, one worker on one core": lambda source: on_ray(source, 1),
            usual: lambda source: on_ray(source, count),
            f"S3, with {1000 * DELAY_SECONDS:.0f} ms added to each request": lambda one: on_s3(one, delayed),
            "S3": lambda source: on_s3(source, direct),
        }
        rates: dict[str, list[float]] = {name: [] for name in ways}
        for name in [*ways, *reversed(ways)] * 2:
            rates[name].append((len(chosen) - count) / (ways[name](many) - ways[name](few)))
    rows = (
        [name, ", ".join(f"{rate:.1f}" for rate in own), f"{sum(own) / sum(rates[usual]):.0%}"]
        for name, own in rates.items()
    )
    table(["Way", "Photos a second", "Speed"], rows)
