"""What to make of each photo."""

import hashlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..cluster.storage import Location, open_store
from .errors import LimnerError, UsageError, as_limner_errors
from .options import ENGINES, FORMATS, TASKS, Limits, Style
from .weights import fetch_weights

if TYPE_CHECKING:
    from .banks import StoredBank

# Raise a task's number when a change in the code alters its pictures, so that reruns make them again.
# Raise the reader's when it learns to read more, so that they retry what it could not.
_REVISIONS = {"sketch": 1, "upscale": 1, "read": 1}
_LEAST_FACE = 12  # The face finder's window.


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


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
    min_face: int | None
    largest_face: bool
    sketch_scale: int
    bank: "StoredBank | None"  # With one, the pcf engine draws, and the sketch weights only outline.
    style: Style
    format: str | None  # Of the enlargements, if not each source's own.
    limits: Limits

    @classmethod
    @as_limner_errors()
    def from_options(
        cls,
        *,
        tasks: str | Iterable[str] = TASKS,
        engine: str = ENGINES[0],
        bank: Location | None = None,
        style: Style | None = None,
        aligned: bool = False,
        min_face: int | None = None,
        largest_face: bool = False,
        sketch_scale: int = 1,
        format: str | None = None,
        sketch_weights: Location | None = None,
        upscale_weights: Location | None = None,
        limits: Limits | None = None,
    ) -> "Settings":
        names = [name.strip() for name in (tasks.split(",") if isinstance(tasks, str) else tasks)]
        if not names or not set(names) <= set(TASKS):
            raise UsageError(f"tasks must be sketch, upscale or both, not '{','.join(names)}'")
        if engine not in ENGINES:
            raise UsageError(f"engine must be {' or '.join(ENGINES)}, not '{engine}'")
        if format is not None and format not in FORMATS:
            raise UsageError(f"format must be one of {', '.join(FORMATS)}, not '{format}'")
        if min_face is not None and min_face < _LEAST_FACE:
            raise UsageError(f"min face must be {_LEAST_FACE} pixels or more, not {min_face}")
        if sketch_scale not in (1, 2, 3, 4):
            raise UsageError(f"sketch scale must be 1, 2, 3 or 4, not {sketch_scale}")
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
        return cls(
            weights, aligned, min_face, largest_face, sketch_scale, stored, style, format, limits or Limits()
        )

    def fingerprints(self) -> dict[str, str]:
        """For each task, a digest of all that decides its pictures, but for the photo."""
        drawing = self.bank and (self.bank.contents.digest, *map(float, astuple(self.style)))
        faces = self.aligned, self.min_face, self.largest_face, self.sketch_scale
        options = {"sketch": (faces, drawing), "upscale": (self.format,)}
        return {
            task: _digest(f"{_REVISIONS[task]} {options[task]} ".encode() + weights)
            for task, weights in self.weights.items()
        }

    def failure_fingerprints(self) -> tuple[str, str]:
        """Digests of what could make a photo readable, and of what could let one that was read be done."""
        reading = f"{_REVISIONS['read']} {self.limits.max_file_mb:g} {self.limits.max_megapixels:g}"
        working = f"{reading} {self.fingerprints()} {self.limits.digest} {self.stall_seconds:g}"
        return _digest(reading.encode()), _digest(working.encode())

    @property
    def stall_seconds(self) -> float:
        # The pcf engine takes many seconds a face, and a photo may have a hundred.
        return self.limits.stall_seconds or (3600 if self.bank else 600)
