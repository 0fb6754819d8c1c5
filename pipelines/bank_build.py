"""Builds a bank from an artist's photos and sketches."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import PurePosixPath

import safetensors.torch
import torch
from PIL import Image, ImageOps

from ..cluster.errors import FileError
from ..cluster.storage import Location, Store, open_store, read_file
from ..index.bank import CONTENTS_FILE, BankWriter
from ..index.columns import Layer
from ..index.grid import squared
from ..models.alignment import FRAME, align
from ..models.face_finder import FaceFinder
from ..models.precision import best_device, fastest_dtype, for_inference
from ..models.vgg import Vgg
from .banks import open_bank
from .errors import LimnerError, PhotoError, as_limner_errors
from .layout import safe_name
from .listing import Listing, list_photos
from .pairing import pair_by_name, pair_by_table
from .pretrained import fetch_vgg
from .reader import read_image
from .scans import clean_sketch

_AT_ONCE = 4  # Pairs, so that one's reading and writing overlap another's network.


@dataclass(frozen=True)
class Built:
    pairs: int
    left_out: list[str]  # Each file that could not be paired, read or aligned, with the reason.


class _Framer:
    """Reads a photo or a sketch into the frame, in grey."""

    def __init__(self, aligned: bool) -> None:
        self._finder = None if aligned else FaceFinder(best_device())

    def __call__(self, listing: Listing, key: str) -> Image.Image:
        try:
            return self._framed(read_image(listing.store.read(key)))
        except (PhotoError, FileError) as error:
            raise PhotoError(f"{listing.store.uri(key)}: {error}") from error

    def _framed(self, image: Image.Image) -> Image.Image:
        grey = image.convert("L")
        if self._finder is None:
            if abs(image.width / image.height - FRAME[0] / FRAME[1]) > 0.02:
                raise PhotoError(f"it is {image.width}x{image.height}, and an aligned face is 4:5")
            return Image.fromarray(align(grey, None)[0])
        if not (faces := self._finder(image)):
            raise PhotoError("no face was found to align it by")
        # Inverted, so that what lies beyond the picture comes out white.
        return ImageOps.invert(Image.fromarray(align(ImageOps.invert(grey), faces[0])[0]))


def _check_free(store: Store) -> None:
    """An empty place will do, and so will one where a build was stopped."""
    keys = {entry.key for entry in store.walk()}
    if CONTENTS_FILE in keys:
        if open_bank(store).names:
            raise LimnerError(f"{store.root} holds a bank already; delete it or choose another place")
    elif keys:
        raise LimnerError(f"{store.root} is not empty; a bank needs a place of its own")
    store.check_writable()


@as_limner_errors()
def build_bank(
    photos: Location,
    sketches: Location,
    bank: Location,
    *,
    aligned: bool = False,
    pairs: Location | None = None,
    vgg: Location = "vgg16",
    on_progress: Callable[[int, int], None] = lambda finished, total: None,
) -> Built:
    """Pair the photos with the sketches, by name or by the CSV file `pairs`, and store them as a bank.

    `vgg` is "vgg16", "vgg19" or a file. The bank keeps it, so a run downloads nothing.
    """
    listings = list_photos(open_store(photos)), list_photos(open_store(sketches))
    pairing = pair_by_table(*listings, read_file(pairs), str(pairs)) if pairs else pair_by_name(*listings)
    if not pairing.keys:
        raise LimnerError(f"no photo has a sketch; for one, {pairing.problems[0]}")
    store = open_store(bank)
    _check_free(store)

    weights, device = fetch_vgg(vgg), best_device()
    network = for_inference(
        Vgg(safetensors.torch.load(weights)), device, fastest_dtype(device, training=True)
    )
    framer, writer = _Framer(aligned), BankWriter(store.write, weights)

    def add(number: int, keys: tuple[str, str]) -> str | PhotoError:
        try:
            photo, sketch = map(framer, listings, keys)
        except PhotoError as error:
            return error
        sketch = clean_sketch(sketch)
        maps = network(torch.from_numpy(squared(sketch)).to(device)[None, None] / 255)
        layers = [Layer.of(features[0].permute(1, 2, 0).float().cpu().numpy()) for features in maps[1:]]
        name = f"{number:04}-{safe_name(PurePosixPath(keys[0]).stem[:40])}"
        writer.add(name, photo, sketch, layers)
        return name

    names: list[str] = []
    left_out = list(pairing.problems)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for finished, outcome in enumerate(threads.map(add, range(len(pairing.keys)), pairing.keys), 1):
            (names if isinstance(outcome, str) else left_out).append(str(outcome))
            on_progress(finished, len(pairing.keys))
    if not names:
        raise LimnerError(f"no pair could be used; for one, {left_out[-1]}")
    writer.finish(names)
    return Built(len(names), left_out)
