"""The settings that every training shares."""

from dataclasses import dataclass

from ..errors import UsageError, require_positive

OPTIMISERS = ("muon", "adadelta")


@dataclass(frozen=True)
class Schedule:
    """What decides the weights. A run resumes only under the same schedule."""

    steps: int
    batch_size: int  # Over all workers together.
    learning_rate: float  # The peak. It falls to zero by the last step.
    seed: int = 0
    optimiser: str = OPTIMISERS[0]

    def __post_init__(self) -> None:
        require_positive(steps=self.steps, batch_size=self.batch_size, learning_rate=self.learning_rate)
        if self.seed < 0:
            raise UsageError(f"seed must be 0 or more, not {self.seed}")
        if self.optimiser not in OPTIMISERS:
            raise UsageError(f"optimiser must be {' or '.join(OPTIMISERS)}, not '{self.optimiser}'")


@dataclass(frozen=True)
class Resources:
    """What decides only the speed. What is left out is sized from the cluster."""

    workers: int | None = None
    threads: int | None = None  # CPUs for each worker.

    def __post_init__(self) -> None:
        require_positive(workers=self.workers, threads=self.threads)


FCGAN_SCHEDULE = Schedule(steps=20_000, batch_size=16, learning_rate=3e-3)
SKETCH_SCHEDULE = Schedule(steps=4_000, batch_size=6, learning_rate=2e-3)
CONTENT_SCHEDULE = Schedule(steps=3_000, batch_size=8, learning_rate=2e-3)
ADADELTA_LEARNING_RATE = 1.0
