"""The whole job: beside the baseline, and on other kinds of input."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import mean
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from inputs import linked, paths, resized, typical
from measure import HERE, LIMNER, Command, Cost, cost, run_seconds, table

from limner.pipelines.stopwatch import STAGES

Program = Callable[[Path, Path], Command]  # From a source and a destination.


def limner(*options: str) -> Program:
    return lambda source, dest: [*LIMNER, "run", source, dest, *options]


def script(name: str, *options: str) -> Program:
    return lambda source, dest: [sys.executable, HERE / name, source, dest, *options]


def beside_baseline(photos: Path, scratch: Path) -> None:
    """Limner runs before and after the baseline, and the mean is taken, because a machine's speed drifts."""
    ours = {
        "`limner run --tasks upscale`": limner("--tasks", "upscale"),
        "`limner run --tasks sketch`": limner("--tasks", "sketch"),
        "`limner run`": limner(),
    }
    others = {"Baseline": script("baseline.py"), "`Processor`, both tasks": script("in_memory.py")}
    one, count = linked([typical(photos)], scratch / "one"), len(paths(photos))
    costs: dict[str, list[tuple[float, Cost]]] = {name: [] for name in others | ours}
    for name, program in [*ours.items(), *others.items(), *ours.items()]:
        alone, dest = run_seconds(program(one, scratch / uuid4().hex)), scratch / uuid4().hex
        costs[name].append((alone, cost(program(photos, dest))))

    def times(name: str) -> tuple[float, float]:
        return mean(alone for alone, _ in costs[name]), mean(run.seconds for _, run in costs[name])

    def row(name: str) -> list[str]:
        (alone, whole), (their_alone, their_whole) = times(name), times("Baseline")
        speeds = their_whole / whole, (their_whole - their_alone) / (whole - alone)
        return [
            name,
            f"{alone:.1f}",
            ", ".join(f"{run.seconds:.1f}" for _, run in costs[name]),
            *(f"{speed:.1f}x" for speed in speeds),
            f"{max(run.gigabytes for _, run in costs[name]):.1f}",
        ]

    heads = ["Program", "One photo, s", f"{count:,} photos, s", "Speed", "Steady speed", "Peak GB"]
    table(heads, map(row, costs))
    idle = {
        "A rerun with nothing to do": limner()(photos, dest),
        "`limner status`": [*LIMNER, "status", dest],
    }
    table(["Command", "Seconds"], ([name, f"{run_seconds(command):.1f}"] for name, command in idle.items()))


def by_input(photos: Path, others: Mapping[str, Path], scratch: Path) -> None:
    """Both tasks, by the command. The stages are the workers' own times, from the manifest."""
    sources = {
        "The archive": photos,
        "Thumbnails, 24 to 64 wide": resized(photos, scratch / "thumbnails", 10_000, 24, 64),
        "Mixed, 64 to 1,024 wide": resized(photos, scratch / "mixed", 60, 64, 1024),
        **others,
        "The archive again": photos,  # Shows how far the machine has drifted meanwhile.
    }
    totals, by_stage = [], []
    for name, source in sources.items():
        spent = cost(limner()(source, dest := scratch / uuid4().hex))
        rows = pq.read_table(dest / "manifest")
        megapixels = pc.sum(pc.multiply(rows["width"].cast(pa.int64()), rows["height"])).as_py() / 1e6
        faces = pc.sum(pc.list_value_length(rows["faces"])).as_py()
        stages = {stage: pc.sum(pc.struct_field(rows["seconds"], stage)).as_py() or 0 for stage in STAGES}
        figures = megapixels, spent.seconds, stages["upscale"] / megapixels, spent.largest_gigabytes
        totals.append([name, f"{len(rows):,}", f"{faces:,}", *(f"{figure:.2f}" for figure in figures)])
        by_stage.append([name, *(f"{stage:.1f}" for stage in stages.values())])
    heads = ["Input", "Photos", "Faces", "Megapixels", "Seconds", "Enlarging, s a megapixel", "Worker's GB"]
    table(heads, totals)
    table(["Seconds by stage", *STAGES], by_stage)
