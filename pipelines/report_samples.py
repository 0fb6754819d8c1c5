"""Chooses a few of a run's photos, and makes the small before-and-after pictures of its report."""

import base64
import io
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from ..cluster.storage import Store
from .errors import PhotoError
from .reader import read_image, read_photo, to_image

_MOST_SAMPLES, _MOST_SKETCHES, _CANDIDATES = 6, 3, 200
_MOST_PIXELS = 8 * 10**6  # Of all the samples but the first, whose enlargements have to be decoded.
_SIDE = 250  # Of each picture on the page.

Values = dict[str, Any]  # A row of the manifest.


@dataclass(frozen=True)
class Sample:
    """The pictures are data URIs."""

    name: str
    size: tuple[int, int]
    photo: str
    sketches: list[str]
    detail: tuple[str, str] | None  # The same place, enlarged by bicubic and by Limner.


def _inline(image: Image.Image) -> str:
    if max(image.size) > _SIDE:
        image = image.copy()
        image.thumbnail((_SIDE, _SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _detail(photo: Image.Image, enlargement: bytes, faces: list[Values]) -> tuple[str, str]:
    """Pixel for pixel, around the eye of the first page's largest face, or else the centre."""
    # Not by the reader, whose limit is for sources, and which would copy the whole of every page.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        enlarged = Image.open(io.BytesIO(enlargement))
    scale = max(1, enlarged.width // photo.width)
    eyes = (face["left_eye"] for face in faces if not face["page"])
    x, y = next(eyes, (photo.width / 2, photo.height / 2))
    width, height = (min(_SIDE // scale, length) for length in photo.size)
    left = min(max(0, round(x - width / 2)), photo.width - width)
    top = min(max(0, round(y - height / 2)), photo.height - height)
    box = (left, top, left + width, top + height)
    before = photo.resize((width * scale, height * scale), Image.Resampling.BICUBIC, box)
    after = read_photo(enlarged.crop((left * scale, top * scale, box[2] * scale, box[3] * scale)))
    return _inline(before), _inline(to_image(after.on_white()))


def _sample(source: Store, dest: Store, row: Values) -> Sample:
    photo = read_image(source.read(row["name"]))
    # Outputs with no fingerprint are from an earlier version of the photo.
    sketches = row["sketches"][:_MOST_SKETCHES] if row["sketch_fingerprint"] else []
    detail = None
    if row["upscaled"] and row["upscale_fingerprint"]:
        detail = _detail(photo, dest.read(row["upscaled"]), row["faces"])
    drawn = [_inline(read_image(dest.read(key))) for key in sketches]
    return Sample(row["name"], photo.size, _inline(photo), drawn, detail)


def _spread[ItemT](items: Sequence[ItemT], most: int) -> list[ItemT]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _chosen(source: Store, rows: pa.Table) -> list[Values]:
    """From all over the run: those with a face if there are enough, and as many as are quick to decode."""
    done = pc.indices_nonzero(pc.equal(rows["status"], "done"))
    # Slices, because `take` would first join the table's chunks.
    spread = [rows.slice(done[at].as_py(), 1).to_pylist()[0] for at in _spread(range(len(done)), _CANDIDATES)]
    whole_files = [row for row in spread if row["source"] == source.uri(row["name"])]
    chosen = _spread([row for row in whole_files if row["sketches"]], _MOST_SAMPLES)
    chosen += _spread([row for row in whole_files if not row["sketches"]], _MOST_SAMPLES - len(chosen))
    chosen.sort(key=lambda row: row["width"] * row["height"])
    while sum(row["width"] * row["height"] for row in chosen[1:]) > _MOST_PIXELS:
        chosen.pop()
    return sorted(chosen, key=lambda row: row["name"])


def samples(source: Store, dest: Store, rows: pa.Table) -> list[Sample]:
    made = []
    for row in _chosen(source, rows) if len(rows) else []:
        with suppress(OSError, PhotoError, Image.DecompressionBombError):  # It may be gone, or huge.
            made.append(_sample(source, dest, row))
    return made
