"""Scores folders of sketches against an artist's."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import safetensors.torch
from PIL import Image

from ...cluster.storage import Location, open_store
from ...models.alignment import FRAME
from ...models.resnet import ResnetStages
from ...models.sketch_losses import frechet_distance
from ...models.sketch_scores import ranks, texture
from ..errors import LimnerError, as_limner_errors
from ..listing import Listing, list_photos
from ..pretrained import fetch_resnet
from .common import check_sheet, partners, read, shown_of, ssim, write_sheet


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
    def framed(key: str) -> np.ndarray:
        return np.asarray(read(listing, key).convert("L").resize(FRAME, Image.Resampling.LANCZOS))

    with ThreadPoolExecutor(16) as threads:
        return np.stack(list(threads.map(framed, keys)))


@as_limner_errors()
def evaluate_sketches(
    artist: Location, *results: Location, sheet: Location | None = None, resnet: Location = "resnet18"
) -> list[SketchScores]:
    """Score each of `results` against the artist's aligned sketches of the same names.

    `sheet` is where to write a PNG that sets them side by side. `resnet` can be a file.
    """
    check_sheet(sheet)
    reference, *listings = (list_photos(open_store(location)) for location in (artist, *results))
    if len(reference.photos) < 2:
        raise LimnerError(f"recognition needs at least two faces, and {artist} has one")
    wanted = _read(reference, [entry.key for entry in reference.photos])
    made = [
        (str(location), _read(listing, partners(reference, listing, "the artist's sketches")))
        for location, listing in zip(results, listings, strict=True)
    ]
    judge = ResnetStages(safetensors.torch.load(fetch_resnet(resnet)))
    artists_texture, scores = texture(judge, wanted), []
    for label, sketches in made:
        places = ranks(wanted, sketches)
        rank1, rank5, rank10 = (round(100 * float(np.mean(places <= most)), 1) for most in (1, 5, 10))
        distance = max(0, frechet_distance(artists_texture, texture(judge, sketches)).item())
        similarity = round(float(np.mean(list(map(ssim, wanted, sketches)))), 4)
        scores.append(SketchScores(label, len(wanted), rank1, rank5, rank10, similarity, round(distance, 2)))
    if sheet is not None:
        shown, rows = shown_of(len(wanted)), [(str(artist), wanted), *made]
        write_sheet(sheet, [(label, list(map(Image.fromarray, row[shown]))) for label, row in rows], FRAME)
    return scores
