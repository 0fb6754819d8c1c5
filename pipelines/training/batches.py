"""Makes one worker's share of each step's batch."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from .recipe import Recipe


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

    def load(self, steps: range, device: torch.device) -> Iterator[list[Tensor]]:
        """A GPU would wait for its examples, so there the worker's spare cores make them ahead."""
        helpers = torch.get_num_threads() - 1 if device.type == "cuda" else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=helpers,
            multiprocessing_context="fork" if helpers else None,  # They share the decoded photos.
            pin_memory=helpers > 0,
        )
        for batch in loader:
            yield [part.to(device, non_blocking=True) for part in batch]
