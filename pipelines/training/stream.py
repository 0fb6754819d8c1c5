"""Streams one worker's batches through Ray Data, whose actors read the files and make the examples."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...cluster.actors import stream_on_helpers
from ...cluster.memory import keep_freed_memory
from .batches import Batches
from .sources import OnSkip, Source

_EXAMPLES_A_TASK = 256
_TASKS_A_POOL = 4096  # Ray Data wants its tasks listed beforehand, and a run may have no end in steps.
_THREADS = 8  # They overlap the waits for S3.


class _Helper:
    def __init__(self, source: Source, seed: int, slots: range) -> None:
        keep_freed_memory()
        torch.set_num_threads(1)
        self._skipped: list[str] = []
        self._batches = Batches(source.recipe(self._skipped.append), seed, slots)
        self._threads = ThreadPoolExecutor(_THREADS)

    def __call__(self, steps: range) -> tuple[list[list[np.ndarray]], list[str]]:
        made = self._threads.map(self._batches.__getitem__, steps)
        batches, skipped = [[part.numpy() for part in batch] for batch in made], self._skipped.copy()
        self._skipped.clear()
        return batches, skipped


def stream(
    source: Source, seed: int, slots: range, helpers: int, on_skip: OnSkip, steps: range
) -> Generator[list[Tensor], None, None]:
    each = max(1, _EXAMPLES_A_TASK // len(slots))
    while steps:
        now, steps = steps[: each * _TASKS_A_POOL], steps[each * _TASKS_A_POOL :]
        tasks = [now[start : start + each] for start in range(0, len(now), each)]
        with closing(stream_on_helpers(partial(_Helper, source, seed, slots), tasks, helpers)) as results:
            for batches, skipped in results:
                for problem in skipped:
                    on_skip(problem)
                for batch in batches:
                    yield [torch.from_numpy(part) for part in batch]
