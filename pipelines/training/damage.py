"""What time, scanners and compression do to a photo."""

import io

import numpy as np
from PIL import Image


def jpeg(image: Image.Image, quality: int, subsampling: str = "4:2:0") -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(quality), subsampling=subsampling)
    return Image.open(buffer)


def grain(image: Image.Image, levels: float, rng: np.random.Generator) -> Image.Image:
    pixels = np.asarray(image, np.float32)
    noise = rng.standard_normal(pixels.shape[:2], np.float32) * levels
    noisy = pixels + (noise if pixels.ndim == 2 else noise[..., None])
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
