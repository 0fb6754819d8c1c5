"""The enlarger's examples: crops of sharp photos, and those crops as an archive would hold them."""

import numpy as np
from PIL import Image, ImageFilter

from ...models.generator import SCALE
from ..errors import PhotoError
from .damage import grain, jpeg
from .split import pick

CROP = 128
_LARGEST = 1024  # A photo with a longer short side is reduced to less, so that a crop of it costs little.
_KERNELS = Image.Resampling


def croppable(photo: Image.Image) -> Image.Image:
    if min(photo.size) < CROP:
        raise PhotoError(f"it is {photo.width}x{photo.height}, which is under {CROP}x{CROP}")
    return photo.reduce(1 + min(photo.size) // _LARGEST)


def shrink(large: Image.Image, kernel: Image.Resampling = _KERNELS.BICUBIC) -> Image.Image:
    return large.resize((large.width // SCALE, large.height // SCALE), kernel)


def random_crop(photo: Image.Image, size: int, rng: np.random.Generator) -> Image.Image:
    # Reducing a photo first hides its own softness and compression, which would otherwise be learnt.
    room = min(photo.size)
    side = min(room, size + (room - size) * rng.uniform() ** 0.6)
    left, top = (rng.triangular(0, 0.5, 1) * (length - side) for length in photo.size)
    box = (left, top, min(left + side, photo.width), min(top + side, photo.height))
    # Photos differ in how sharp their finest detail is, and the kernels do likewise.
    crop = photo.resize((size, size), pick([_KERNELS.LANCZOS, _KERNELS.BICUBIC, _KERNELS.BILINEAR], rng), box)
    if rng.uniform() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return (crop.convert("L") if rng.uniform() < 0.1 else crop).convert("RGB")


def random_small(large: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Clean, or else soft, grainy or compressed."""
    if rng.uniform() < 0.6:
        return shrink(large)
    if rng.uniform() < 0.25:
        large = large.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.6)))
    small = shrink(large, pick([_KERNELS.BICUBIC, _KERNELS.BICUBIC, _KERNELS.LANCZOS, _KERNELS.BOX], rng))
    if rng.uniform() < 0.2:
        small = grain(small, rng.uniform(1, 4), rng)
    return jpeg(small, int(rng.triangular(45, 80, 98)), "4:2:0" if rng.uniform() < 0.85 else "4:4:4")
