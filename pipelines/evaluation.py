"""Scores folders of sketches against an artist's."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from skimage.metrics import structural_similarity

from ..cluster.storage import Entry, Location, open_store, write_file
from ..models.alignment import FRAME
from ..models.sketch_scores import Texture, frechet_distance, ranks
from .errors import LimnerError, PhotoError, UsageError, as_limner_errors
from .listing import Listing, list_photos
from .pairing import pair_by_name
from .pretrained import fetch_pretrained
from .reader import read_image
from .writer import encode

_FIRST_FACE = re.compile(r"(?<=\.[a-z]{3})\.0\.png$|(?<=\.[a-z]{4})\.0\.png$", re.IGNORECASE)  # Of `run`.
_SHEET_FACES, _LABEL_HEIGHT = 8, 22


@dataclass(frozen=True)
class SketchScores:
    results: str
    faces: int
    rank1: float  # The percentage whose own face is the nearest of the artist's.
    rank5: float
    rank10: float
    ssim: float
    texture_distance: float  # Lower is better. Blur and false texture both raise it.


def _read(listing: Listing, keys: Sequence[str]) -> np.ndarray:
    def read(key: str) -> Image.Image:
        try:
            return read_image(listing.store.read(key)).convert("L").resize(FRAME, Image.Resampling.LANCZOS)
        except PhotoError as error:
            raise LimnerError(f"{listing.store.uri(key)}: {error}") from error

    with ThreadPoolExecutor(16) as threads:
        return np.stack([np.asarray(image) for image in threads.map(read, keys)])


def _results_for(artist: Listing, results: Listing) -> list[str]:
    keys = {_FIRST_FACE.sub("", entry.key): entry.key for entry in results.photos}
    pairing = pair_by_name(artist, replace(results, photos=[Entry(name, 0, "") for name in keys]))
    if missing := len(artist.photos) - len(pairing.keys):
        raise LimnerError(
            f"{missing:,} of the artist's sketches have no result; for one, {pairing.problems[0]}"
        )
    return [keys[name] for _, name in pairing.keys]


def _sheet(rows: list[tuple[str, np.ndarray]]) -> bytes:
    count = len(rows[0][1])
    chosen = np.linspace(0, count - 1, min(count, _SHEET_FACES)).round().astype(int)
    height = FRAME[1] + _LABEL_HEIGHT
    sheet = Image.new("L", (FRAME[0] * len(chosen), height * len(rows)), "white")
    for number, (label, sketches) in enumerate(rows):
        ImageDraw.Draw(sheet).text((4, number * height + 3), label, "black", font_size=14)
        sheet.paste(Image.fromarray(np.hstack(list(sketches[chosen]))), (0, number * height + _LABEL_HEIGHT))
    return encode(sheet, "PNG")


@as_limner_errors()
def evaluate_sketches(
    artist: Location, *results: Location, sheet: Location | None = None, resnet: Location = "resnet18"
) -> list[SketchScores]:
    """Score each of `results` against the artist's aligned sketches of the same names.

    `sheet` is where to write a PNG that sets them side by side. `resnet` can be a file.
    """
    if sheet is not None and not str(sheet).lower().endswith(".png"):
        raise UsageError(f"the sheet is a PNG file, so {sheet} has to end in .png")
    reference, *listings = (list_photos(open_store(location)) for location in (artist, *results))
    if len(reference.photos) < 2:
        raise LimnerError(f"recognition needs at least two faces, and {artist} has one")
    wanted = _read(reference, [entry.key for entry in reference.photos])
    made = [
        (str(location), _read(listing, _results_for(reference, listing)))
        for location, listing in zip(results, listings, strict=True)
    ]
    try:
        texture = Texture(fetch_pretrained(resnet))
    except RuntimeError as error:
        raise UsageError(f"{resnet} is not ResNet-18 with torchvision's names") from error
    artists_texture, scores = texture.moments(wanted), []
    for label, sketches in made:
        places = ranks(wanted, sketches)
        rank1, rank5, rank10 = (round(100 * float(np.mean(places <= most)), 1) for most in (1, 5, 10))
        similarities = [
            structural_similarity(*both, data_range=255, gaussian_weights=True, use_sample_covariance=False)
            for both in zip(wanted, sketches, strict=True)
        ]
        distance = max(0, frechet_distance(artists_texture, texture.moments(sketches)))
        ssim = round(float(np.mean(similarities)), 4)
        scores.append(SketchScores(label, len(wanted), rank1, rank5, rank10, ssim, round(distance, 2)))
    if sheet is not None:
        write_file(sheet, _sheet([(str(artist), wanted), *made]))
    return scores
