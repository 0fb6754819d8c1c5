"""Takes the scanner's marks off an artist's sketch, so that they are not mistaken for the artist's."""

import numpy as np
from PIL import Image, ImageFilter

from ..models.alignment import FRAME

_WEDGE_LEVEL, _DEEPEST_WEDGE = 20, 30


def _wedges(grey: np.ndarray) -> np.ndarray:
    """Where turning the scan left black along the frame's edges."""
    black = grey <= _WEDGE_LEVEL
    found = np.zeros_like(black)
    for turns in range(4):
        edge = np.rot90(black, turns)[:_DEEPEST_WEDGE]
        np.rot90(found, turns)[:_DEEPEST_WEDGE] |= np.logical_and.accumulate(edge)
    return np.asarray(Image.fromarray(found).convert("L").filter(ImageFilter.MaxFilter(5))) > 0


def clean_sketch(sketch: Image.Image) -> Image.Image:
    """An aligned sketch in grey, at the frame's size, on white paper."""
    grey = np.asarray(sketch.convert("L").resize(FRAME, Image.Resampling.LANCZOS), np.float32)
    whitened = grey * (255 / np.percentile(grey, 80).clip(1))  # Scans differ in the tone of their paper.
    whitened[_wedges(grey)] = 255
    return Image.fromarray(whitened.round().clip(0, 255).astype(np.uint8))
