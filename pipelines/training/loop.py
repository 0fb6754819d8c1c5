"""The one training loop. It runs with or without Ray."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, distributed, nn

from ...models.precision import channels_last, fastest_dtype
from .batches import Batches, Feed, helpers_for, slots_of
from .liveness import dying_penalties
from .optimiser import Optimiser
from .recipe import Figures, Recipe, Validation
from .settings import Schedule

_WARM_UP_STEPS = 100


@dataclass(frozen=True)
class Report:
    figures: Figures
    validation: Validation
    is_best: bool  # So far.


class Loop:
    def __init__(
        self,
        recipe: Recipe,
        schedule: Schedule,
        device: torch.device,
        feed: Feed | None = None,
        distribute: Callable[[nn.Module], nn.Module] = lambda network: network,
    ) -> None:
        self.step, self._seconds, self._lowest = 0, 0.0, math.inf
        self._recipe, self._schedule, self._device = recipe, schedule, device
        batches = Batches(recipe, schedule.seed, slots_of(schedule.batch_size))
        self._feed = feed or partial(batches.without_ray, helpers=helpers_for(device))
        self._networks = nn.ModuleList(channels_last(network, device) for network in recipe.networks)
        self._optimisers = [Optimiser(network, schedule.optimiser) for network in self._networks]
        self._distributed = [distribute(network) for network in self._networks]
        self._dtype = fastest_dtype(device, training=True)

    @property
    def _progress(self) -> float:
        return self._schedule.progress(self.step, self._seconds)

    def run(self, report_every: int) -> Iterator[Report]:
        """Train to the end of the schedule, pausing to report there and every `report_every` steps."""
        if self._progress >= 1:
            return
        with closing(self._feed(range(self.step, self._schedule.steps or sys.maxsize))) as feed:
            batches = chain([next(feed)], feed)  # Its start-up is not training time.
            while self._progress < 1:
                started, losses = self._seconds, list[Figures]()
                while self._progress < 1 and len(losses) < report_every:
                    losses.append(self._train_step(batches))
                rate = len(losses) * self._schedule.batch_size / (self._seconds - started)
                yield self._report(rate, {name: fmean(one[name] for one in losses) for name in losses[0]})

    def _train_step(self, batches: Iterator[list[Tensor]]) -> Figures:
        started = time.perf_counter()
        batch = [part.to(self._device, non_blocking=True) for part in next(batches)]
        with (
            torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32),
            dying_penalties(self._networks) as penalties,
        ):
            losses = self._recipe.losses(self._distributed, batch)
        sum(penalties, losses["loss"]).backward()
        for optimiser in self._optimisers:
            optimiser.step(self._learning_rate())
        seconds = torch.tensor(time.perf_counter() - started, device=self._device)
        # The clock is shared too, or workers would differ on the learning rate and on when to stop.
        *shared, shared_seconds = _mean_over_workers(torch.stack([*losses.values(), seconds]).detach())
        means = dict(zip(losses, shared, strict=True))
        self._recipe.after_step(means)
        self.step, self._seconds = self.step + 1, self._seconds + shared_seconds
        return means

    def _learning_rate(self) -> float:
        rising = (self.step + 1) / min(_WARM_UP_STEPS, (self._schedule.steps or math.inf) / 10)
        return self._schedule.learning_rate * min(1, rising, (1 - self._progress) / 0.7)

    def _report(self, rate: float, losses: Figures) -> Report:
        self._networks.eval()
        with torch.no_grad():
            validation = self._recipe.validate()
        self._networks.train()
        self._lowest = min(self._lowest, loss := validation.scores["validation_loss"])
        place = {"step": self.step, "progress": min(self._progress, 1), "images_per_second": rate}
        figures = place | losses | self._recipe.state | validation.scores
        return Report(figures, validation, is_best=loss == self._lowest)

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "seconds": self._seconds,
            "lowest_validation_loss": self._lowest,
            "networks": self._networks.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "recipe": dict(self._recipe.state),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self._seconds = state["step"], state["seconds"]
        self._lowest = state["lowest_validation_loss"]
        self._networks.load_state_dict(state["networks"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self._recipe.state.update(state["recipe"])


def _mean_over_workers(values: Tensor) -> list[float]:
    if distributed.is_initialized():
        distributed.all_reduce(values)
        values /= distributed.get_world_size()
    return values.tolist()
