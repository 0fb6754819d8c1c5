"""Makes a face from any photo look like the bank's studio portraits.

Otherwise dark surroundings would be matched with hair, and a faded face with no features at all.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from .alignment import FRAME
from .sketch_net import FACE_AREA

_LEAST_INK = 20  # In levels, of a blurred sketch, at the person's outline.


def _tones(photo: np.ndarray) -> np.ndarray:
    """The face's lit level, and how far below it its features lie."""
    deep, lit = np.percentile(photo[FACE_AREA], [2, 65])
    return np.array([lit, max(lit - deep, 20)])


def _blurred(pixels: np.ndarray, radius: float) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(radius)))


def inked_person(sketch: np.ndarray) -> np.ndarray:
    """255 on what has the sketch's ink above it and on both sides, and on the face itself."""
    ink = _blurred(sketch, 1.5) < 255 - _LEAST_INK
    after = np.logical_or.accumulate
    y, x = np.ogrid[: FRAME[1], : FRAME[0]]
    inside = after(ink) & after(ink, 1) & after(ink[:, ::-1], 1)[:, ::-1]
    inside |= np.hypot((x - 100) / 42, (y - 145) / 60) < 1
    return inside * np.uint8(255)


class Studio:
    def __init__(self, photos: Sequence[np.ndarray]) -> None:
        """`photos` are the bank's, grey uint8 (250, 200)."""
        self._tones = np.median([_tones(photo) for photo in photos], 0)
        self._backdrop = np.median([photo[10:60, [*range(5, 25), *range(-25, -5)]] for photo in photos])

    def lit(self, face: np.ndarray) -> np.ndarray:
        """A face from `align`, in the studio's tones and with its backdrop where the photo ends."""
        photo, covered = face
        (lit, depth), (wanted_lit, wanted_depth) = _tones(photo), self._tones
        retoned = (wanted_lit + (photo - lit) * (wanted_depth / depth)).clip(0, 255)
        return self._on_backdrop(retoned, covered)

    def isolated(self, photo: np.ndarray, sketch: np.ndarray) -> np.ndarray:
        """The photo, with the backdrop wherever its sketch has only paper around the person."""
        return self._on_backdrop(photo, inked_person(sketch))

    def _on_backdrop(self, photo: np.ndarray, kept: np.ndarray) -> np.ndarray:
        shown = (_blurred(kept, 2) / 127.5 - 1).clip(0)
        return (shown * photo + (1 - shown) * self._backdrop).round().astype(np.uint8)
