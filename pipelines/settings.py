"""What to make of each photo."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from ..cluster.storage import Location
from .errors import UsageError, as_limner_errors
from .options import ENGINES, TASKS
from .weights import fetch_weights

# Raise a task's number when a change in the code alters its pictures, so that reruns make them again.
_REVISIONS = {"sketch": 1, "upscale": 1}


@dataclass(frozen=True)
class Settings:
    weights: dict[str, bytes]  # For each task to do. They travel to the workers, who share no disk.
    aligned: bool

    @classmethod
    @as_limner_errors()
    def from_options(
        cls,
        tasks: str | Iterable[str],
        engine: str,
        aligned: bool,
        sketch_weights: Location | None,
        upscale_weights: Location | None,
    ) -> "Settings":
        names = [name.strip() for name in (tasks.split(",") if isinstance(tasks, str) else tasks)]
        if not names or not set(names) <= set(TASKS):
            raise UsageError(f"tasks must be sketch, upscale or both, not '{','.join(names)}'")
        if engine not in ENGINES:
            raise UsageError(f"engine must be {' or '.join(ENGINES)}, not '{engine}'")
        locations = {"sketch": sketch_weights, "upscale": upscale_weights}
        return cls({task: fetch_weights(task, locations[task]) for task in names}, aligned)

    def fingerprints(self) -> dict[str, str]:
        """For each task, a digest of all that decides its pictures, but for the photo."""
        return {
            task: hashlib.sha256(
                f"{_REVISIONS[task]} {self.aligned and task == 'sketch'} ".encode() + weights
            ).hexdigest()[:16]
            for task, weights in self.weights.items()
        }
