"""The one training loop. It runs with or without Ray."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import default_collate

from ...models.precision import channels_last, fastest_dtype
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
        self._slots = range(rank * share, (rank + 1) * share)
        self._networks = channels_last(nn.ModuleDict({"generator": recipe.generator, **recipe.adversaries}), device)
        self._optimisers = {name: Optimiser(network, name in recipe.adversaries) for name, network in self._networks.items()}
        self._distributed = {name: distribute(network) for name, network in self._networks.items()}
        self._dtype = fastest_dtype(device, training=True)

    def run(self, report_every: int) -> Iterator[dict[str, float]]:
        """Train to the end of the schedule, pausing with the latest figures every `report_every` steps."""
        while self.step < self._schedule.steps:
            started, losses = time.perf_counter(), defaultdict(list)
            count = min(report_every, self._schedule.steps - self.step)
            for _ in range(count):
                for name, loss in self._train_step():
                    losses[f"{name}_loss"].append(loss)
            figures = {name: torch.stack(values).mean().item() for name, values in losses.items()}
            rate = count * self._schedule.batch_size / (time.perf_counter() - started)
            with torch.no_grad():
                figures |= self._recipe.validate()
            yield {"step": self.step, "images_per_second": rate} | figures

    def _train_step(self) -> Iterator[tuple[str, Tensor]]:
        phases = self._recipe.losses(self._distributed, self._batch())
        while True:
            with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
                phase = next(phases, None)
            if phase is None:
                break
            name, loss = phase
            self._optimisers[name].step(loss, self._learning_rate())
            yield name, loss.detach()
        self.step += 1

    def _batch(self) -> list[Tensor]:
        # Seeded by step and slot, so neither resuming nor the number of workers changes the examples.
        examples = [
            self._recipe.example(self.step, slot, np.random.default_rng([self._schedule.seed, self.step, slot]))
            for slot in self._slots
        ]
        return [part.to(self._device, memory_format=torch.channels_last) for part in default_collate(examples)]

    def _learning_rate(self) -> float:
        steps = self._schedule.steps
        rising = (self.step + 1) / min(_WARM_UP_STEPS, steps / 10)
        falling = (steps - self.step) / (0.7 * steps)
        return self._schedule.learning_rate * min(1, rising, falling)

    def state_dict(self) -> dict[str, Any]:
        optimisers = {name: optimiser.state_dict() for name, optimiser in self._optimisers.items()}
        return {"step": self.step, "networks": self._networks.state_dict(), "optimisers": optimisers}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self._networks.load_state_dict(state["networks"])
        for name, optimiser in self._optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
