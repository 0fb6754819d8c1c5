"""Makes folders of other counts and sizes from an archive's photos."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from limner.cluster.storage import open_store
from limner.pipelines.listing import list_photos
from limner.pipelines.reader import read_image


def paths(source: Path) -> list[Path]:
    listing = list_photos(open_store(source))
    return [Path(listing.store.uri(entry.key)) for entry in listing.photos]


def typical(source: Path) -> Path:
    """The photo of the median file size."""
    by_size = sorted(paths(source), key=lambda path: path.stat().st_size)
    return by_size[len(by_size) // 2]


def linked(photos: list[Path], folder: Path) -> Path:
    folder.mkdir()
    for number, path in enumerate(photos):
        (folder / f"{number}{path.suffix}").symlink_to(path)
    return folder


def resized(source: Path, folder: Path, count: int, narrowest: int, widest: int) -> Path:
    """Widths are spread evenly on a logarithmic scale."""
    folder.mkdir()
    widths = np.random.default_rng(0).permutation(np.geomspace(narrowest, widest, count)).astype(int)
    images: Iterator[Image.Image] = cycle(read_image(path.read_bytes()) for path in paths(source))
    for number, (width, image) in enumerate(zip(widths.tolist(), islice(images, count), strict=True)):
        image.resize((width, max(1, width * image.height // image.width))).save(folder / f"{number}.jpg")
    return folder
