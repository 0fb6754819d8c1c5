"""What the training loop needs to know about a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from ...models.network import Network

Figures = dict[str, float]


class Validation(NamedTuple):
    scores: Figures  # The weights with the lowest "validation_loss" are the ones exported.
    samples: Sequence[Tensor]  # Rows of pictures to look at, each (N, C, H, W) from 0 for black to 1.


class Recipe(ABC):
    """A model's networks, examples and loss. Recipes know nothing of Ray or of storage."""

    def __init__(self, generator: Network, *others: nn.Module) -> None:
        self.generator = generator
        self.networks = [generator, *others]  # All that learn.
        self.state: Figures = {}  # Whatever else changes as it trains. Checkpoints keep it.

    @abstractmethod
    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """One example, for place `slot` in the batch of `step`. All its chance comes from `rng`."""

    @abstractmethod
    def losses(self, networks: Sequence[nn.Module], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        """The "loss" to lower, and any other terms to report.

        `networks` are the recipe's own, wrapped so that workers share their gradients.
        """

    def after_step(self, losses: Mapping[str, float]) -> None:  # noqa: B027
        """`losses` are means over all the workers, so each one's `state` stays the same."""

    @abstractmethod
    def validate(self) -> Validation:
        """On the held-out examples."""
