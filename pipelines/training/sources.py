"""Where a training's examples come from: listed on the driver, read on each worker."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import safetensors.torch
from PIL import Image

from ...models.compact_generator import CompactGenerator
from ...models.content_net import ContentNet
from ...models.face_finder import FaceFinder
from ...models.precision import best_device
from ...models.sketch_net import SketchNet
from ...models.vgg import Vgg
from ...models.weights.format import NetworkT, load
from ..errors import LimnerError, PhotoError
from ..listing import Listing
from ..pairing import pair_by_name
from ..reader import read_image
from .content import ContentRecipe
from .fcgan import FcganRecipe
from .portraits import from_pair, from_photo
from .recipe import Recipe
from .sketch import SketchRecipe

Files = list[tuple[Listing, str]]  # One example's files.


class Source(ABC):
    """The picklable description of a recipe."""

    model: str

    def __init__(self, listings: list[Listing], start_from: bytes | None) -> None:
        self.listings, self.start_from = listings, start_from
        self.skipped: list[str] = []

    @abstractmethod
    def recipe(self) -> Recipe: ...

    def _network(self, kind: type[NetworkT]) -> NetworkT:
        return load(self.start_from, kind) if self.start_from else kind()

    def _matched(self, photos: Listing, *partners: Listing) -> list[Files]:
        """Each photo with the file of the same name from each partner."""
        pairings = [pair_by_name(photos, partner) for partner in partners]
        problems = [problem for pairing in pairings for problem in pairing.problems]
        self.skipped += problems
        found = [(partner, dict(pairing.keys)) for partner, pairing in zip(partners, pairings, strict=True)]
        examples = [
            [(photos, key), *((partner, keys[key]) for partner, keys in found)]
            for key in (entry.key for entry in photos.photos)
            if all(key in keys for _, keys in found)
        ]
        if not examples:
            raise LimnerError(f"no photo has a partner; for one, {problems[0]}")
        return examples

    def _read(self, examples: list[Files]) -> Iterator[list[Image.Image]]:
        def read(files: Files) -> list[Image.Image] | None:
            images = []
            for listing, key in files:
                try:
                    images.append(read_image(listing.store.read(key)))
                except PhotoError as error:
                    self.skipped.append(f"{listing.store.uri(key)}: {error}")
                    return None
            return images

        with ThreadPoolExecutor(16) as threads:
            yield from filter(None, threads.map(read, examples))


class FcganSource(Source):
    model = "fcgan"

    def recipe(self) -> Recipe:
        photos = [photo for listing in self.listings for (photo,) in self._read(self._matched(listing))]
        return FcganRecipe(photos, self._network(CompactGenerator))


class ContentSource(Source):
    model = "content"

    def __init__(self, photos: Listing, sketches: Listing, start_from: bytes | None) -> None:
        super().__init__([photos, sketches], start_from)
        self._paired = self._matched(photos, sketches)

    def recipe(self) -> Recipe:
        return ContentRecipe(
            [from_pair(*images) for images in self._read(self._paired)], self._network(ContentNet)
        )


class SketchSource(Source):
    model = "sketch"

    def __init__(
        self, paired: list[Listing], unpaired: list[Listing], vgg: bytes, start_from: bytes | None
    ) -> None:
        """`paired` is photos, sketches and perhaps masks. `unpaired` is photos and masks, or nothing."""
        super().__init__(paired + unpaired, start_from)
        self._vgg = vgg
        self._paired = self._matched(*paired)
        self._unpaired = self._matched(*unpaired) if unpaired else []

    def recipe(self) -> Recipe:
        pairs = [from_pair(*images) for images in self._read(self._paired)]
        finder = FaceFinder(best_device())
        guided = [from_photo(photo, mask, finder) for photo, mask in self._read(self._unpaired)]
        if unusable := guided.count(None):
            self.skipped.append(f"{unusable:,} unpaired photos with no face, or with a mask that misses it")
        network, vgg = self._network(SketchNet), Vgg(safetensors.torch.load(self._vgg))
        return SketchRecipe(pairs, list(filter(None, guided)), network, vgg)
