"""Both tasks through `Processor`, without Ray.

python in_memory.py SOURCE DEST [PROCESSES]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import batched
from multiprocessing import get_context
from pathlib import Path

import torch
from inputs import paths

from limner.cluster.memory import keep_freed_memory
from limner.pipelines import Processor

processor = cache(Processor)


def as_a_worker(processes: int) -> None:
    keep_freed_memory()
    torch.set_num_threads(max(1, torch.get_num_threads() // processes))


def process(photos: tuple[Path, ...], dest: Path) -> None:
    results = processor()({"bytes": [path.read_bytes() for path in photos]})
    if errors := results["error"].drop_null().to_pylist():
        raise SystemExit(errors[0])
    for path, upscaled, sketches in zip(photos, results["upscaled"], results["sketches"], strict=True):
        for number, data in enumerate([upscaled.as_py(), *sketches.as_py()]):
            (dest / f"{path.name}.{number}").write_bytes(data)


if __name__ == "__main__":
    source, dest = map(Path, sys.argv[1:3])
    dest.mkdir()
    work, batches = partial(process, dest=dest), batched(paths(source), 4)
    if sys.argv[3:]:
        processes = int(sys.argv[3])
        with ProcessPoolExecutor(processes, get_context("fork"), as_a_worker, (processes,)) as pool:
            list(pool.map(work, batches))
    else:
        list(map(work, batches))
