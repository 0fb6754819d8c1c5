"""Aligns a small face from an enlargement of it, which has far less blur and JPEG blocking than bicubic."""

import numpy as np
from PIL import Image

from .alignment import align, framed, placement, region
from .enlarger import Enlarger
from .face_finder import Face
from .generator import SCALE

_SMALL = 0.4  # The photo's pixels for each of the frame's. Above it, the gain does not show in a sketch.


def align_enlarging(grey: Image.Image, face: Face, enlarger: Enlarger) -> np.ndarray:
    """As `align`."""
    origin, step = placement(face)
    if abs(step) >= _SMALL:
        return align(grey, face)
    left, top, right, bottom = region(grey, origin, step)
    # On JPEG's grid, as in training, and with a margin so that only the photo's own edges end the frame.
    left, top = (max(0, side - 2) // 16 * 16 for side in (left, top))
    part = grey.crop((left, top, min(right + 2, grey.width), min(bottom + 2, grey.height)))
    (large,) = enlarger([np.array(part)[..., None]])
    return framed(Image.fromarray(large[..., 0]), (origin - complex(left, top)) * SCALE, step * SCALE)
