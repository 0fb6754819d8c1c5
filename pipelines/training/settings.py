"""The settings that every training shares."""

import math
from dataclasses import dataclass

from ..errors import UsageError, require_positive

OPTIMISERS = ("muon", "adam", "adadelta")
GENERATORS = ("compact", "paper")


@dataclass(frozen=True)
class Schedule:
    """What decides the weights. A run resumes only under the same schedule."""

    steps: int | None  # Either this or `minutes` is the length.
    batch_size: int  # Over all workers together.
    learning_rate: float  # The peak. It falls to zero by the last step.
    seed: int = 0
    optimiser: str = OPTIMISERS[0]
    minutes: float | None = None  # Of training steps, over all the times that the run is resumed.

    def __post_init__(self) -> None:
        require_positive(steps=self.steps, minutes=self.minutes)
        require_positive(batch_size=self.batch_size, learning_rate=self.learning_rate)
        if (self.steps is None) == (self.minutes is None):
            raise UsageError("give a training's length either in steps or in minutes")
        if self.seed < 0:
            raise UsageError(f"seed must be 0 or more, not {self.seed}")
        if self.optimiser not in OPTIMISERS:
            raise UsageError(f"optimiser must be one of {', '.join(OPTIMISERS)}, not '{self.optimiser}'")

    def progress(self, step: int, seconds: float) -> float:
        """From 0 at the start to 1 at the end."""
        return seconds / (60 * self.minutes) if self.minutes else step / (self.steps or math.inf)


@dataclass(frozen=True)
class Fcgan:
    """Which enlarger to train, and toward what."""

    generator: str = GENERATORS[0]  # Weights to start from bring their own.
    width: int = 64  # Of the first layer of the paper's generator, and of the discriminator.
    adversarial_weight: float | None = None  # None trains no discriminator; 0 is Eq. 6 as printed.
    clean: bool = False  # The paper's task: bicubic reductions, with no blur, grain or JPEG.

    def __post_init__(self) -> None:
        require_positive(width=self.width)
        if self.generator not in GENERATORS:
            raise UsageError(f"generator must be {' or '.join(GENERATORS)}, not '{self.generator}'")
        if not 0 <= (self.adversarial_weight or 0) < math.inf:
            raise UsageError(f"adversarial weight must be 0 or more, not {self.adversarial_weight}")

    @property
    def has_discriminator(self) -> bool:
        return self.generator == "paper" or self.adversarial_weight is not None

    @property
    def usual_schedule(self) -> Schedule:
        return PAPER_SCHEDULE if self.generator == "paper" else FCGAN_SCHEDULE


@dataclass(frozen=True)
class Resources:
    """What decides only the speed. What is left out is sized from the cluster."""

    workers: int | None = None
    threads: int | None = None  # CPUs for each worker.

    def __post_init__(self) -> None:
        require_positive(workers=self.workers, threads=self.threads)


FCGAN_SCHEDULE = Schedule(steps=20_000, batch_size=16, learning_rate=3e-3)
PAPER_SCHEDULE = Schedule(steps=20_000, batch_size=16, learning_rate=1e-4, optimiser="adam")
SKETCH_SCHEDULE = Schedule(steps=4_000, batch_size=6, learning_rate=2e-3)
CONTENT_SCHEDULE = Schedule(steps=3_000, batch_size=8, learning_rate=2e-3)
ADADELTA_LEARNING_RATE = 1.0
