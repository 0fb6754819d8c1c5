"""What scoring sketches and scoring enlargements share."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage.metrics import structural_similarity

from ...cluster.storage import Entry, Location, write_file
from ..errors import LimnerError, PhotoError, UsageError
from ..listing import Listing
from ..pairing import pair_by_name
from ..reader import read_image
from ..writer import encode

# What `run` appends to a photo's name: the first face's number, or another format's extension.
_APPENDED = re.compile(r"(\.[a-z]{3,4})(?:\.0\.png|\.(?:png|jpg|tif|webp))$", re.IGNORECASE)
_SHEET_COLUMNS, _LABEL_HEIGHT = 8, 22


def read(listing: Listing, key: str) -> Image.Image:
    try:
        return read_image(listing.store.read(key))
    except PhotoError as error:
        raise LimnerError(f"{listing.store.uri(key)}: {error}") from error


def partners(reference: Listing, results: Listing, what: str) -> list[str]:
    """The key in `results` for each of `reference`, which holds `what`."""
    keys = {_APPENDED.sub(r"\1", entry.key): entry.key for entry in results.photos}
    pairing = pair_by_name(reference, replace(results, photos=[Entry(name, 0, "") for name in keys]))
    if missing := len(reference.photos) - len(pairing.keys):
        raise LimnerError(f"{missing:,} of {what} have no result; for one, {pairing.problems[0]}")
    return [keys[name] for _, name in pairing.keys]


def ssim(one: np.ndarray, other: np.ndarray) -> float:
    """Of two grey uint8 images."""
    return structural_similarity(
        one, other, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )


def check_sheet(sheet: Location | None) -> None:
    if sheet is not None and not str(sheet).lower().endswith(".png"):
        raise UsageError(f"the sheet is a PNG file, so {sheet} has to end in .png")


def shown_of(count: int) -> list[int]:
    """Which of that many go on the sheet."""
    return np.linspace(0, count - 1, min(count, _SHEET_COLUMNS)).round().astype(int).tolist()


def write_sheet(
    location: Location, rows: Sequence[tuple[str, Sequence[Image.Image]]], cell: tuple[int, int]
) -> None:
    """Labelled rows of pictures, each the middle of its image, pixel for pixel."""
    width, height = cell[0], cell[1] + _LABEL_HEIGHT
    sheet = Image.new(rows[0][1][0].mode, (width * len(rows[0][1]), height * len(rows)), "white")
    for row, (label, images) in enumerate(rows):
        ImageDraw.Draw(sheet).text((4, row * height + 3), label, "black", font_size=14)
        for column, image in enumerate(images):
            across, down = (max(0, side - most) for side, most in zip(image.size, cell, strict=True))
            middle = ImageOps.crop(image, (across // 2, down // 2, -(-across // 2), -(-down // 2)))
            sheet.paste(middle, (column * width, row * height + _LABEL_HEIGHT))
    write_file(location, encode(sheet, "PNG"))
