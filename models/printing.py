"""Enlarges a sketch for print."""

from functools import cache

import numpy as np
from PIL import Image, ImageFilter

from .enlarger import Enlarger

_TOOTH_STRENGTH = 0.2


@cache
def _tooth(height: int, width: int) -> np.ndarray:
    """The paper's grain, the same for every sketch. Its deviation is 1."""
    levels = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    tooth = np.asarray(Image.fromarray(levels).filter(ImageFilter.GaussianBlur(0.7)), np.float32)
    return (tooth - tooth.mean()) / tooth.std()


def for_print(sketch: np.ndarray, scale: int, enlarger: Enlarger) -> Image.Image:
    """Grey uint8 (H, W) to an image `scale` times the size, up to 4."""
    if scale == 1:
        return Image.fromarray(sketch)
    large = Image.fromarray(enlarger([sketch[..., None]])[0][..., 0])
    ink = 1 - np.asarray(large.filter(ImageFilter.UnsharpMask(3, 70, 0)), np.float32) / 255
    # Graphite catches on the paper's tooth: most in the half-tones, and not at all where there is none.
    ink += _TOOTH_STRENGTH * _tooth(*ink.shape) * ink * (1 - ink)
    drawn = Image.fromarray((255 - 255 * ink).round().clip(0, 255).astype(np.uint8))
    return drawn.resize((sketch.shape[1] * scale, sketch.shape[0] * scale), Image.Resampling.LANCZOS)
