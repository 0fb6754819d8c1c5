"""Takes decoded photos through the networks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image

from ..index.columns import Pair
from ..models.alignment import align
from ..models.enlarger import GENERATORS, Enlarger
from ..models.face_finder import Face, FaceFinder
from ..models.generator import SCALE
from ..models.precision import best_device, fastest_dtype
from ..models.sketch_net import SketchNet
from ..models.sketcher import Sketcher
from ..models.weights.format import load
from .capacity import PRECISIONS, Capacity
from .reader import Photo, to_image
from .settings import Settings
from .stopwatch import Seconds, timed
from .writer import why_too_large


@dataclass
class Result:
    faces: list[Face] = field(default_factory=list)  # Largest first. None are looked for if `aligned`.
    sketches: list[Image.Image] = field(default_factory=list)  # One for each face.
    upscaled: Image.Image | None = None
    not_upscaled: str | None = None  # Why not, if it was asked for.
    seconds: Seconds = field(default_factory=dict)


@dataclass
class Work:
    photo: Photo
    tasks: Collection[str]
    result: Result = field(default_factory=Result)

    @property
    def pixel_count(self) -> int:
        return self.photo.width * self.photo.height


def _one_channel_if_grey(pixels: np.ndarray) -> np.ndarray:
    """Many grey photos are saved as RGB. As one channel they stay exactly grey, and cost less."""
    red = pixels[..., :1]
    is_grey = all((pixels[::step] == red[::step]).all() for step in (16, 1))
    return red if is_grey else pixels


def _make_sketcher(
    settings: Settings, pairs: Sequence[Pair], device: torch.device, dtype: torch.dtype | None
) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    if settings.bank is None:
        return Sketcher(load(settings.weights["sketch"], SketchNet), device, dtype or fastest_dtype(device))
    # Imported here, because FAISS is optional.
    from .pcf import PcfSketcher

    dtype = dtype or fastest_dtype(device, training=True)  # It follows gradients.
    return PcfSketcher(settings, pairs or list(settings.bank.pairs()), device, dtype)


class Engine:
    def __init__(
        self,
        settings: Settings,
        device: str | None = None,
        pairs: Sequence[Pair] = (),
        capacity: Capacity | None = None,
    ) -> None:
        """`pairs` are those of the settings' bank, if they have been read already."""
        chosen = torch.device(device) if device else best_device()
        capacity = capacity or Capacity()
        dtype = getattr(torch, PRECISIONS[capacity.precision]) if capacity.precision else None
        self._batch_size = capacity.batch_size
        self._aligned, self._format = settings.aligned, settings.format
        self._batch_pixels = 2**18 if chosen.type == "cpu" else 2**22
        if "sketch" in settings.weights:
            self._finder, self._sketcher = FaceFinder(chosen), _make_sketcher(settings, pairs, chosen, dtype)
        if weights := settings.weights.get("upscale"):
            self._enlarger = Enlarger(load(weights, *GENERATORS), chosen, dtype or fastest_dtype(chosen))

    def batches[WorkT: Work](self, stream: Iterable[WorkT]) -> Iterator[list[WorkT]]:
        """Groups worth one call each. They bound memory: a large photo ends its group."""
        batch, pixels = [], 0
        for work in stream:
            batch.append(work)
            if (pixels := pixels + work.pixel_count) >= self._batch_pixels or len(batch) == self._batch_size:
                yield batch
                batch, pixels = [], 0
        if batch:
            yield batch

    def __call__(self, batch: Sequence[Work]) -> None:
        """Fill in each one's `result`."""
        if chosen := [work for work in batch if "sketch" in work.tasks]:
            self._sketch(chosen)
        if chosen := [work for work in batch if "upscale" in work.tasks]:
            self._upscale(chosen)

    def _sketch(self, batch: Sequence[Work]) -> None:
        frames = [self._frames(work) for work in batch]
        with timed("sketch", *(work.result.seconds for work in batch), shares=[len(own) for own in frames]):
            sketches = iter(self._sketcher([frame for own in frames for frame in own]))
        for work, own in zip(batch, frames, strict=True):
            work.result.sketches = [Image.fromarray(next(sketches)) for _ in own]

    def _frames(self, work: Work) -> list[np.ndarray]:
        with timed("find", work.result.seconds):
            image = to_image(work.photo.on_white())
            grey = image.convert("L")
            if self._aligned:
                return [align(grey, None)]
            work.result.faces = self._finder(image)
            return [align(grey, face) for face in work.result.faces]

    def _upscale(self, batch: Sequence[Work]) -> None:
        for work in batch:
            size = work.photo.width * SCALE, work.photo.height * SCALE
            work.result.not_upscaled = why_too_large(work.photo, *size, self._format)
        batch = [work for work in batch if not work.result.not_upscaled]
        shares = [work.pixel_count for work in batch]
        with timed("upscale", *(work.result.seconds for work in batch), shares=shares):
            enlarged = self._enlarger([_one_channel_if_grey(work.photo.pixels) for work in batch])
            for work, pixels in zip(batch, enlarged, strict=True):
                image = to_image(pixels)
                if pixels.shape[2] < work.photo.pixels.shape[2]:
                    image = image.convert("RGB")
                if work.photo.alpha:
                    image.putalpha(work.photo.alpha.resize(image.size, Image.Resampling.BICUBIC))
                work.result.upscaled = image
