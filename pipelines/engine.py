"""Takes decoded photos through the networks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import torch
from PIL import Image

from ..index.columns import Pair
from ..models.alignment import align
from ..models.enlarger import GENERATORS, Enlarger
from ..models.face_finder import Face, FaceFinder
from ..models.generator import SCALE
from ..models.precision import best_device, fastest_dtype, has_int8
from ..models.printing import for_print
from ..models.sketch_net import SketchNet
from ..models.sketcher import Sketcher
from ..models.small_faces import align_enlarging
from ..models.weights import shipped
from ..models.weights.format import load
from .capacity import PRECISIONS, Capacity
from .errors import UsageError
from .reader import Photo, to_image
from .settings import Settings
from .stopwatch import Seconds, timed
from .writer import why_too_large


@dataclass
class Result:
    faces: list[Face] = field(default_factory=list)  # Largest first. None are looked for if `aligned`.
    sketches: list[Image.Image] = field(default_factory=list)  # One for each face.
    upscaled_pages: list[Image.Image] = field(default_factory=list)  # Only a TIFF has more than one.
    not_upscaled: str | None = None  # Why not, if it was asked for.
    seconds: Seconds = field(default_factory=dict)

    @property
    def upscaled(self) -> Image.Image | None:
        return self.upscaled_pages[0] if self.upscaled_pages else None


@dataclass
class Work:
    photo: Photo
    tasks: Collection[str]
    result: Result = field(default_factory=Result)

    @property
    def pixel_count(self) -> int:
        return self.photo.pixel_count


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

    if dtype is None or dtype == torch.int8:
        dtype = fastest_dtype(device, training=True)  # It follows gradients.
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
        if dtype == torch.int8 and not has_int8(chosen):
            raise UsageError("int8 needs a CPU with AVX2, and does not run on a GPU")
        self._batch_size = capacity.batch_size
        self._settings = settings
        self._batch_pixels = 2**18 if chosen.type == "cpu" else 2**22

        @cache
        def enlarger(weights: bytes) -> Enlarger:
            return Enlarger(load(weights, *GENERATORS), chosen, dtype or fastest_dtype(chosen))

        if "sketch" in settings.weights:
            self._finder, self._sketcher = (
                FaceFinder(chosen, settings.min_face),
                _make_sketcher(settings, pairs, chosen, dtype),
            )
            # Always the shipped one, so that sketches don't change with the other task's weights.
            self._face_enlarger = enlarger(shipped("upscale"))
        if weights := settings.weights.get("upscale"):
            self._enlarger = enlarger(weights)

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
                work.result.sketches = [
                    for_print(next(sketches), self._settings.sketch_scale, self._face_enlarger) for _ in own
                ]

    def _frames(self, work: Work) -> list[np.ndarray]:
        with timed("find", work.result.seconds):
            images = [to_image(page.on_white()) for page in work.photo.pages]
            greys = [image.convert("L") for image in images]
            if self._settings.aligned:
                return [align(grey, None) for grey in greys]
            faces = [
                replace(face, page=page) for page, image in enumerate(images) for face in self._finder(image)
            ]
            faces.sort(key=lambda face: -face.area)
            work.result.faces = faces[:1] if self._settings.largest_face else faces
            return [
                align_enlarging(greys[face.page], face, self._face_enlarger) for face in work.result.faces
            ]

    def _upscale(self, batch: Sequence[Work]) -> None:
        for work in batch:
            work.result.not_upscaled = why_too_large(
                work.photo, SCALE, self._settings.format, self._settings.limits
            )
        batch = [work for work in batch if not work.result.not_upscaled]
        shares = [work.pixel_count for work in batch]
        with timed("upscale", *(work.result.seconds for work in batch), shares=shares):
            pages = [_one_channel_if_grey(page.pixels) for work in batch for page in work.photo.pages]
            enlarged = iter(self._enlarger(pages))
            for work in batch:
                work.result.upscaled_pages = [_like(page, next(enlarged)) for page in work.photo.pages]


def _like(page: Photo, enlarged: np.ndarray) -> Image.Image:
    """The enlargement with the page's channels and transparency."""
    image = to_image(enlarged)
    if enlarged.shape[2] < page.pixels.shape[2]:
        image = image.convert("RGB")
    if page.alpha:
        image.putalpha(page.alpha.resize(image.size, Image.Resampling.BICUBIC))
    return image
