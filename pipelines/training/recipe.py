"""What the training loop needs to know about a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from torch import Tensor, nn

from ...models.network import Network

T = TypeVar("T")


class Recipe(ABC):
    """A model's network, examples and loss. Recipes know nothing of Ray or of storage."""

    generator: Network

    @abstractmethod
    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """One example, for place `slot` in the batch of `step`. All its chance comes from `rng`."""

    @abstractmethod
    def loss(self, generator: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        """`generator` is the recipe's own, wrapped so that workers share their gradients."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Scores on the held-out examples."""


def hold_out(items: Sequence[T], most: int) -> tuple[list[T], list[T]]:
    """Split into training and validation: a tenth, evenly spread, and no more than `most`."""
    every = max(10, len(items) // most)
    held = set(range(0, len(items), every)[:most])
    return [item for index, item in enumerate(items) if index not in held], [items[i] for i in sorted(held)]


def pick(items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]
