"""Scores folders of enlargements against the originals, beside bicubic's."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from ...cluster.storage import Location, open_store
from ..errors import LimnerError, as_limner_errors
from ..listing import Listing, list_photos
from .common import check_sheet, partners, read, shown_of, ssim, write_sheet

_SCALE, _SHEET_CELL, _SMALLEST = 4, (256, 256), 12
_SAME = 100  # The PSNR given to identical images, whose true one is infinite.

Pictures = Callable[[int], Image.Image]  # By their original's number.


@dataclass(frozen=True)
class UpscaleScores:
    results: str  # The location, or "bicubic".
    photos: int
    psnr: float  # In dB, over RGB: the mean of each photo's.
    over_bicubic: float
    ssim: float  # In grey.


def _compare(original: Image.Image, made: Image.Image) -> tuple[float, float]:
    error = np.square(np.asarray(original, np.float32) - np.asarray(made)).mean(dtype=float)
    psnr = 10 * np.log10(255**2 / error) if error else _SAME
    return psnr, ssim(np.asarray(original.convert("L")), np.asarray(made.convert("L")))


@as_limner_errors()
def evaluate_upscales(
    originals: Location, *results: Location, inputs: Location | None = None, sheet: Location | None = None
) -> list[UpscaleScores]:
    """Score bicubic, then each of `results`, against the originals of the same names and sizes.

    `inputs` are the small photos that were enlarged. By default they are the originals, reduced by bicubic.
    """
    check_sheet(sheet)
    reference = list_photos(open_store(originals))

    def pictures(listing: Listing) -> Pictures:
        keys = partners(reference, listing, "the originals")
        return lambda number: read(listing, keys[number]).convert("RGB")

    original = pictures(reference)
    given = None if inputs is None else pictures(list_photos(open_store(inputs)))

    def bicubic(number: int) -> Image.Image:
        width, height = (large := original(number)).size
        if width % _SCALE or height % _SCALE or min(width, height) < _SMALLEST:
            raise LimnerError(
                f"{reference.store.uri(reference.photos[number].key)} is {width}x{height}; an original's "
                f"sides must be multiples of {_SCALE}, and at least {_SMALLEST}"
            )
        small = given(number) if given else large.resize((width // _SCALE, height // _SCALE))
        return small.resize((small.width * _SCALE, small.height * _SCALE))

    def compare(label: str, made: Pictures, number: int) -> tuple[float, float]:
        one, other = original(number), made(number)
        if one.size != other.size:
            raise LimnerError(
                f"{reference.photos[number].key} is {one.width}x{one.height}, "
                f"but {other.width}x{other.height} from {label}"
            )
        return _compare(one, other)

    rows = [("bicubic", bicubic), *((str(one), pictures(list_photos(open_store(one)))) for one in results)]
    count = len(reference.photos)
    with ThreadPoolExecutor(4) as threads:
        means = [np.mean(list(threads.map(partial(compare, *row), range(count))), 0).tolist() for row in rows]
    if sheet is not None:
        shown = [
            (label, list(map(made, shown_of(count)))) for label, made in [(str(originals), original), *rows]
        ]
        cell = np.minimum(np.max([image.size for image in shown[0][1]], 0), _SHEET_CELL)
        write_sheet(sheet, shown, tuple(cell.tolist()))
    return [
        UpscaleScores(label, count, round(psnr, 2), round(psnr - means[0][0], 2), round(similarity, 4))
        for (label, _), (psnr, similarity) in zip(rows, means, strict=True)
    ]
