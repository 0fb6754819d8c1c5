"""The choices that a job offers. It imports little, so the command's help can show them at once."""

import math
from dataclasses import dataclass

from .errors import UsageError, require_positive

TASKS = ("sketch", "upscale")
ENGINES = ("fast", "pcf")
FORMATS = {"jpeg": ".jpg", "png": ".png", "tiff": ".tif", "webp": ".webp"}  # That enlargements can be given.


@dataclass(frozen=True)
class Style:
    """How the pcf engine draws."""

    content_weight: float = 0.03  # Alpha in Eq. 3: keeps the sketch near the content image.
    style_weight: float = 1.0  # Beta 1: the artist's strokes over the whole frame.
    component_weight: float = 0.1  # Beta 2: the same, from the eyes to the mouth.
    radius: int = 0  # How many cells away a patch may find its match. 17 is the whole bank.
    evaluations: int = 16  # Of the loss, by L-BFGS. A face's time is in proportion.

    def __post_init__(self) -> None:
        require_positive(evaluations=self.evaluations)
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise UsageError(f"{name.replace('_', ' ')} must be 0 or more, not {value}")
