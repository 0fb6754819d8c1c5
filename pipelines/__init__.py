"""Limner's Python API. Names load on first use, so that nobody waits for a torch or Ray they don't need."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import LimnerError as LimnerError
from .errors import PhotoError as PhotoError
from .errors import UsageError as UsageError

if TYPE_CHECKING:
    from .bank_build import Built as Built
    from .bank_build import build_bank as build_bank
    from .capacity import Capacity as Capacity
    from .counts import Status as Status
    from .counts import status as status
    from .engine import Result as Result
    from .evaluation.sketches import SketchScores as SketchScores
    from .evaluation.sketches import evaluate_sketches as evaluate_sketches
    from .evaluation.upscales import UpscaleScores as UpscaleScores
    from .evaluation.upscales import evaluate_upscales as evaluate_upscales
    from .job import Preview as Preview
    from .job import Progress as Progress
    from .job import Summary as Summary
    from .job import preview as preview
    from .job import run as run
    from .options import Limits as Limits
    from .options import Style as Style
    from .processor import Processor as Processor
    from .selection import Selection as Selection
    from .training.api import train_content as train_content
    from .training.api import train_fcgan as train_fcgan
    from .training.api import train_sketch as train_sketch
    from .training.settings import Fcgan as Fcgan
    from .training.settings import Resources as Resources
    from .training.settings import Schedule as Schedule

_HOMES = {
    "Built": ".bank_build",
    "build_bank": ".bank_build",
    "SketchScores": ".evaluation.sketches",
    "evaluate_sketches": ".evaluation.sketches",
    "UpscaleScores": ".evaluation.upscales",
    "evaluate_upscales": ".evaluation.upscales",
    "Style": ".options",
    "Capacity": ".capacity",
    "Status": ".counts",
    "status": ".counts",
    "Result": ".engine",
    "Limits": ".options",
    "Selection": ".selection",
    "Preview": ".job",
    "preview": ".job",
    "Progress": ".job",
    "Summary": ".job",
    "run": ".job",
    "Processor": ".processor",
    "train_content": ".training.api",
    "train_fcgan": ".training.api",
    "train_sketch": ".training.api",
    "Fcgan": ".training.settings",
    "Resources": ".training.settings",
    "Schedule": ".training.settings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return ["LimnerError", "PhotoError", "UsageError", *_HOMES]
