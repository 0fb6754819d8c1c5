"""Overrides for how a run uses its machines."""

from dataclasses import dataclass

from .errors import UsageError, require_positive

PRECISIONS = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "int8": "int8"}


@dataclass(frozen=True)
class Capacity:
    """What is left out is chosen from the cluster and the hardware."""

    workers: int | None = None
    gpu_share: float | None = None  # Of a GPU, for each worker. 0 keeps to the CPUs.
    batch_size: int | None = None  # The most photos that go through the networks together.
    precision: str | None = None

    def __post_init__(self) -> None:
        require_positive(workers=self.workers, batch_size=self.batch_size)
        if self.gpu_share and not 0.01 <= self.gpu_share <= 1:
            raise UsageError(f"gpu share must be 0, or from 0.01 to 1, not {self.gpu_share}")
        if self.precision not in (None, *PRECISIONS):
            raise UsageError(f"precision must be one of {', '.join(PRECISIONS)}, not '{self.precision}'")
