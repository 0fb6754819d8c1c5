"""The choices that a job offers. It imports little, so the command's help can show them at once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

from ..cluster.storage import Location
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


@dataclass(frozen=True)
class Limits:
    """They bound a worker's memory and time. A TIFF's pages count together."""

    max_file_mb: float = 1000
    max_megapixels: float = 250
    max_enlarged_megapixels: float = 400  # A photo whose enlargement would have more is only sketched.
    stall_seconds: float | None = None  # On one photo, before its worker is ended. It suits the engine.

    def __post_init__(self) -> None:
        require_positive(**vars(self))

    @property
    def digest(self) -> str:
        return "/".join(
            f"{limit:g}" for limit in (self.max_file_mb, self.max_megapixels, self.max_enlarged_megapixels)
        )


class Options(TypedDict, total=False):
    """What to make of each photo. docs/running.md explains them."""

    tasks: str | Iterable[str]
    engine: str
    bank: Location | None
    style: Style | None
    aligned: bool
    min_face: int | None
    largest_face: bool
    sketch_scale: int
    format: str | None
    sketch_weights: Location | None
    upscale_weights: Location | None
    limits: Limits | None
