"""Where a training's examples come from: listed on the driver, read wherever they are needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import safetensors.torch
import torch

from ...models.compact_generator import CompactGenerator
from ...models.content_net import ContentNet
from ...models.enlarger import GENERATORS
from ...models.face_finder import FaceFinder
from ...models.generator import Generator
from ...models.network import Network
from ...models.paper_generator import PaperGenerator
from ...models.resnet import ResnetStages
from ...models.sketch_net import SketchNet
from ...models.weights.format import load
from ..errors import LimnerError
from ..listing import Listing
from ..pairing import pair_by_name
from .content import ContentRecipe
from .fcgan import AdversarialRecipe, FcganRecipe
from .portraits import from_pair, from_photo
from .recipe import Recipe
from .reductions import croppable
from .settings import Fcgan
from .shelf import Files, Shelf
from .sketch import SketchRecipe

OnSkip = Callable[[str], None]  # Told of each file that turns out to be unusable.


class Source(ABC):
    """The picklable description of a recipe."""

    def __init__(self, listings: list[Listing], start_from: bytes | None, **settings: Any) -> None:
        self.listings, self.start_from = listings, start_from
        self.settings = settings  # What else decides the weights.
        self.unpaired: list[str] = []  # Each file that has no partner, with the reason.

    @abstractmethod
    def recipe(self, on_skip: OnSkip) -> Recipe: ...

    def _network[NetworkT: Network](self, kind: type[NetworkT]) -> NetworkT:
        return load(self.start_from, kind) if self.start_from else kind()

    def _matched(self, photos: Listing, *partners: Listing) -> list[Files]:
        """Each photo with the file of the same name from each partner."""
        pairings = [pair_by_name(photos, partner) for partner in partners]
        problems = [problem for pairing in pairings for problem in pairing.problems]
        self.unpaired += problems
        found = [(one.store, dict(pairing.keys)) for one, pairing in zip(partners, pairings, strict=True)]
        examples = [
            [(photos.store, key), *((store, keys[key]) for store, keys in found)]
            for key in (entry.key for entry in photos.photos)
            if all(key in keys for _, keys in found)
        ]
        if not examples:
            raise LimnerError(f"no photo has a partner; for one, {problems[0]}")
        return examples


class FcganSource(Source):
    def __init__(self, listings: list[Listing], fcgan: Fcgan, start_from: bytes | None) -> None:
        super().__init__(listings, start_from, model="fcgan", **asdict(fcgan))
        self._fcgan = fcgan

    def recipe(self, on_skip: OnSkip) -> Recipe:
        files = [example for listing in self.listings for example in self._matched(listing)]
        photos = Shelf(files, croppable, on_skip)
        if self._fcgan.has_discriminator:
            return AdversarialRecipe(photos, self._generator(), self._fcgan)
        return FcganRecipe(photos, self._generator(), clean=self._fcgan.clean)

    def _generator(self) -> Generator:
        if self.start_from:
            return load(self.start_from, *GENERATORS)
        return PaperGenerator(self._fcgan.width) if self._fcgan.generator == "paper" else CompactGenerator()


class ContentSource(Source):
    def __init__(self, photos: Listing, sketches: Listing, start_from: bytes | None) -> None:
        super().__init__([photos, sketches], start_from, model="content")
        self._paired = self._matched(photos, sketches)

    def recipe(self, on_skip: OnSkip) -> Recipe:
        return ContentRecipe(Shelf(self._paired, from_pair, on_skip), self._network(ContentNet))


class SketchSource(Source):
    def __init__(
        self, paired: list[Listing], undrawn: list[Listing], resnet: bytes, start_from: bytes | None
    ) -> None:
        """`paired` is photos, sketches and perhaps masks. `undrawn` is photos and masks, or nothing."""
        super().__init__(paired + undrawn, start_from, model="sketch")
        self._resnet = resnet
        self._paired = self._matched(*paired)
        self._undrawn = self._matched(*undrawn) if undrawn else []

    def recipe(self, on_skip: OnSkip) -> Recipe:
        return SketchRecipe(
            Shelf(self._paired, from_pair, on_skip),
            Shelf(self._undrawn, partial(from_photo, finder=FaceFinder(torch.device("cpu"))), on_skip),
            self._network(SketchNet),
            ResnetStages(safetensors.torch.load(self._resnet)),
        )
