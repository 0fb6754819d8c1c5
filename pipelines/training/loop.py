"""The one training loop. It runs with or without Ray."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ...models.precision import channels_last, fastest_dtype
from .batches import Batches
from .optimiser import Optimiser
from .recipe import Recipe
from .settings import Schedule

_WARM_UP_STEPS = 100


class Loop:
    def __init__(
        self,
        recipe: Recipe,
        schedule: Schedule,
        device: torch.device,
        rank: int = 0,
        workers: int = 1,
        distribute: Callable[[nn.Module], nn.Module] = lambda network: network,
    ) -> None:
        self.step = 0
        self._recipe, self._schedule, self._device = recipe, schedule, device
        share = schedule.batch_size // workers
        self._batches = Batches(recipe, schedule.seed, slots=range(rank * share, (rank + 1) * share))
        self._generator = channels_last(recipe.generator, device)
        self._optimiser = Optimiser(self._generator, schedule.optimiser)
        self._distributed = distribute(self._generator)
        self._dtype = fastest_dtype(device, training=True)

    def run(self, report_every: int) -> Iterator[dict[str, float]]:
        """Train to the end of the schedule, pausing with the latest figures every `report_every` steps."""
        batches = self._batches.load(range(self.step, self._schedule.steps), self._device)
        while self.step < self._schedule.steps:
            started = time.perf_counter()
            count = min(report_every, self._schedule.steps - self.step)
            loss = torch.stack([self._train_step(next(batches)) for _ in range(count)]).mean().item()
            rate = count * self._schedule.batch_size / (time.perf_counter() - started)
            self._generator.eval()
            with torch.no_grad():
                scores = self._recipe.validate()
            self._generator.train()
            yield {"step": self.step, "images_per_second": rate, "loss": loss} | scores

    def _train_step(self, batch: list[Tensor]) -> Tensor:
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            loss = self._recipe.loss(self._distributed, batch)
        self._optimiser.step(loss, self._learning_rate())
        self.step += 1
        return loss.detach()

    def _learning_rate(self) -> float:
        steps = self._schedule.steps
        rising = (self.step + 1) / min(_WARM_UP_STEPS, steps / 10)
        falling = (steps - self.step) / (0.7 * steps)
        return self._schedule.learning_rate * min(1, rising, falling)

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "generator": self._generator.state_dict(),
            "optimiser": self._optimiser.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self._generator.load_state_dict(state["generator"])
        self._optimiser.load_state_dict(state["optimiser"])
