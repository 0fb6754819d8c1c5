"""What to make of each photo."""

import hashlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..cluster.storage import Location, open_store
from .errors import LimnerError, UsageError, as_limner_errors
from .options import ENGINES, FORMATS, TASKS, Style
from .weights import fetch_weights

if TYPE_CHECKING:
    from .banks import StoredBank

# Raise a task's number when a change in the code alters its pictures, so that reruns make them again.
_REVISIONS = {"sketch": 1, "upscale": 1}


def _open_bank(location: Location | None) -> "StoredBank":
    from .banks import StoredBank

    if location is None:
        raise UsageError("the pcf engine needs a bank; make one with `limner bank build`")
    if not find_spec("faiss"):
        raise LimnerError("the pcf engine needs FAISS; install Limner with its extra [cpu] or [gpu]")
    return StoredBank.open(open_store(location))


@dataclass(frozen=True)
class Settings:
    weights: dict[str, bytes]  # For each task to do. They travel to the workers, who share no disk.
    aligned: bool
    bank: "StoredBank | None"  # With one, the pcf engine draws, and the sketch weights only outline.
    style: Style
    format: str | None  # Of the enlargements, if not each source's own.

    @classmethod
    @as_limner_errors()
    def from_options(
        cls,
        tasks: str | Iterable[str],
        engine: str,
        aligned: bool,
        sketch_weights: Location | None,
        upscale_weights: Location | None,
        bank: Location | None,
        style: Style | None,
        format: str | None = None,
    ) -> "Settings":
        names = [name.strip() for name in (tasks.split(",") if isinstance(tasks, str) else tasks)]
        if not names or not set(names) <= set(TASKS):
            raise UsageError(f"tasks must be sketch, upscale or both, not '{','.join(names)}'")
        if engine not in ENGINES:
            raise UsageError(f"engine must be {' or '.join(ENGINES)}, not '{engine}'")
        if format is not None and format not in FORMATS:
            raise UsageError(f"format must be one of {', '.join(FORMATS)}, not '{format}'")
        style = style or Style()
        if engine != "pcf" and (bank is not None or style != Style()):
            raise UsageError(f"a bank and the style options are for the pcf engine, not the {engine} one")
        stored = _open_bank(bank) if engine == "pcf" and "sketch" in names else None
        weights = {}
        if "sketch" in names and stored:
            # The paper's content network knows only studio portraits, so found faces get the fast engine's.
            weights["sketch"] = fetch_weights(
                "content" if aligned else "sketch", sketch_weights, "content", "sketch"
            )
        elif "sketch" in names:
            weights["sketch"] = fetch_weights("sketch", sketch_weights)
        if "upscale" in names:
            weights["upscale"] = fetch_weights("upscale", upscale_weights)
        return cls(weights, aligned, stored, style, format)

    def fingerprints(self) -> dict[str, str]:
        """For each task, a digest of all that decides its pictures, but for the photo."""
        drawing = self.bank and (self.bank.contents.digest, *map(float, astuple(self.style)))
        options = {"sketch": (self.aligned, drawing), "upscale": (self.format,)}
        return {
            task: hashlib.sha256(f"{_REVISIONS[task]} {options[task]} ".encode() + weights).hexdigest()[:16]
            for task, weights in self.weights.items()
        }
