"""Makes one worker's share of each step's batch."""

from collections.abc import Callable, Generator, Iterable

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from .recipe import Recipe

Feed = Callable[[range], Generator[list[Tensor], None, None]]  # Gives the batches of those steps, in order.


def slots_of(batch_size: int, rank: int = 0, workers: int = 1) -> range:
    share = batch_size // workers
    return range(rank * share, (rank + 1) * share)


def helpers_for(device: torch.device) -> int:
    """A GPU would wait for its examples, so there the worker's spare cores make them ahead."""
    return torch.get_num_threads() - 1 if device.type == "cuda" else 0


class Batches(Dataset[list[Tensor]]):
    def __init__(self, recipe: Recipe, seed: int, slots: range) -> None:
        self._recipe, self._seed, self._slots = recipe, seed, slots

    def __getitem__(self, step: int) -> list[Tensor]:
        # Seeded by step and slot, so neither resuming nor the number of workers changes the examples.
        return default_collate(
            [
                self._recipe.example(step, slot, np.random.default_rng([self._seed, step, slot]))
                for slot in self._slots
            ]
        )

    def without_ray(self, steps: Iterable[int], helpers: int) -> Generator[list[Tensor], None, None]:
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=helpers,
            multiprocessing_context="fork" if helpers else None,  # They share the photos read so far.
            pin_memory=helpers > 0,
        )
