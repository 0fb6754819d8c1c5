"""Teaches the compact generator to undo a 4x reduction, and the JPEG compression that often follows it."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor, nn
from torchvision.transforms.functional import pil_to_tensor

from ...models.compact_generator import SCALE, CompactGenerator, bicubic
from ..errors import LimnerError
from .damage import grain, jpeg
from .recipe import Recipe, hold_out, pick

_CROP = 128
# In a small crop every pixel feels the border, which is not so in a whole photo.
_WIDE_CROP, _WIDE_EVERY = 192, 5


def _shrink(large: Image.Image, kernel: Image.Resampling = Image.Resampling.BICUBIC) -> Image.Image:
    return large.resize((large.width // SCALE, large.height // SCALE), kernel)


def _random_crop(photo: Image.Image, size: int, rng: np.random.Generator) -> Image.Image:
    # Reducing a photo first hides its own softness and compression, which would otherwise be learnt.
    room = min(photo.size)
    side = size + (room - size) * rng.uniform() ** 0.6
    left, top = (rng.triangular(0, 0.5, 1) * (length - side) for length in photo.size)
    box = (left, top, min(left + side, photo.width), min(top + side, photo.height))
    crop = photo.resize((size, size), Image.Resampling.LANCZOS, box)
    if rng.uniform() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return (crop.convert("L") if rng.uniform() < 0.1 else crop).convert("RGB")


def _random_small(large: Image.Image, rng: np.random.Generator) -> Image.Image:
    if rng.uniform() < 0.5:
        return _shrink(large)
    if rng.uniform() < 0.25:
        large = large.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.6)))
    kernels = Image.Resampling
    small = _shrink(large, pick([kernels.BICUBIC, kernels.BICUBIC, kernels.LANCZOS, kernels.BOX], rng))
    if rng.uniform() < 0.2:
        small = grain(small, rng.uniform(1, 4), rng)
    return jpeg(small, int(rng.triangular(45, 80, 98)), "4:2:0" if rng.uniform() < 0.85 else "4:4:4")


def _decibels(made: Tensor, truth: Tensor, floor: float = 1e-3) -> Tensor:
    """Mean PSNR of (N, C, H, W) images in 8-bit levels."""
    error = (made.float() - truth).square().mean((1, 2, 3))
    return 10 * (255**2 / (error + floor)).log10().mean()


class FcganRecipe(Recipe):
    def __init__(self, photos: Sequence[Image.Image], generator: CompactGenerator) -> None:
        usable = [photo for photo in photos if min(photo.size) >= _CROP]
        if len(usable) < 2:
            raise LimnerError(f"training needs two photos of at least {_CROP}x{_CROP}; found {len(usable)}")
        self.generator = generator
        self._photos, held = hold_out(usable, most=200)
        self._wide_photos = [photo for photo in self._photos if min(photo.size) >= _WIDE_CROP]
        rng = np.random.default_rng(0)
        self._validation = [_random_crop(photo, _CROP, rng) for photo in held]

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        if self._wide_photos and step % _WIDE_EVERY == 0:
            large = _random_crop(pick(self._wide_photos, rng), _WIDE_CROP, rng)
        else:
            large = _random_crop(pick(self._photos, rng), _CROP, rng)
        return pil_to_tensor(_random_small(large, rng)), pil_to_tensor(large)

    def loss(self, generator: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        small, large = batch
        missing = large.float() - bicubic(small)
        # The log of each image's error, not the paper's L1 (Eq. 6), so busy images don't drown the rest.
        # The floor keeps blank ones from doing the same.
        return -_decibels(generator(small), missing, floor=4.0) / 10

    def validate(self) -> dict[str, float]:
        device = next(self.generator.parameters()).device
        large = torch.stack([pil_to_tensor(crop) for crop in self._validation]).to(device)
        clean = [_shrink(crop) for crop in self._validation]
        gains = {}
        for name, images in (("clean", clean), ("jpeg75", [jpeg(image, 75) for image in clean])):
            small = torch.stack([pil_to_tensor(image) for image in images]).to(device)
            plain = bicubic(small)
            made = (plain + self.generator(small)).clamp(0, 255)
            gains[f"db_over_bicubic_{name}"] = (_decibels(made, large) - _decibels(plain, large)).item()
        return gains
