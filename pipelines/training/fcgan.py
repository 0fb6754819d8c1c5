"""Teaches a generator to undo a 4x reduction, and the damage that often comes with it."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.func import functional_call
from torchvision.transforms.functional import pil_to_tensor

from ...models.discriminator import Discriminator, convergence, next_k
from ...models.generator import Generator, bicubic
from .damage import jpeg
from .recipe import Recipe, Validation
from .reductions import CROP, random_crop, random_small, shrink
from .settings import Fcgan
from .split import Split

# In a small crop every pixel feels the border, which is not so in a whole photo.
_WIDE_CROP, _WIDE_EVERY, _WIDE_TRIES = 192, 5, 8


def _decibels(made: Tensor, truth: Tensor, floor: float = 1e-3) -> Tensor:
    """Mean PSNR of (N, C, H, W) images in 8-bit levels."""
    error = (made.float() - truth).square().mean((1, 2, 3))
    return 10 * (255**2 / (error + floor)).log10().mean()


class FcganRecipe(Recipe):
    """The pixel loss alone."""

    def __init__(
        self,
        photos: Sequence[Image.Image | None],
        generator: Generator,
        *others: nn.Module,
        clean: bool = False,
    ) -> None:
        super().__init__(generator, *others)
        self._photos, self._clean = Split(photos, f"two photos of at least {CROP}x{CROP}", 200), clean
        self._has_wide = fmean(min(photo.size) >= _WIDE_CROP for photo in self._photos.held) > 0.5
        rng = np.random.default_rng(0)
        self._validation = [random_crop(photo, CROP, rng) for photo in self._photos.held]

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        size = _WIDE_CROP if self._has_wide and step % _WIDE_EVERY == 0 else CROP
        for _ in range(_WIDE_TRIES):
            if min((photo := self._photos.pick(rng)).size) >= size:
                break
        large = random_crop(photo, size, rng)
        return pil_to_tensor(shrink(large) if self._clean else random_small(large, rng)), pil_to_tensor(large)

    def losses(self, networks: Sequence[nn.Module], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        (generator,), (small, large) = networks, batch
        missing = large.float() - bicubic(small)
        # The log of each image's error, not the paper's L1 (Eq. 6), so busy images don't drown the rest.
        # The floor keeps blank ones from doing the same.
        return {"loss": -_decibels(generator(small), missing, floor=4.0) / 10}

    def validate(self) -> Validation:
        device = next(self.generator.parameters()).device
        large = torch.stack([pil_to_tensor(crop) for crop in self._validation]).to(device)
        inputs = {"clean": [shrink(crop) for crop in self._validation]}
        if not self._clean:
            inputs["jpeg75"] = [jpeg(image, 75) for image in inputs["clean"]]
        gains, samples = {}, [large / 255]
        for name, images in inputs.items():
            small = torch.stack([pil_to_tensor(image) for image in images]).to(device)
            plain = bicubic(small)
            made = (plain + torch.cat([self.generator(part) for part in small.split(16)])).clamp(0, 255)
            gains[f"db_over_bicubic_{name}"] = (_decibels(made, large) - _decibels(plain, large)).item()
            samples += [plain / 255, made / 255]
        return Validation(gains | {"validation_loss": -fmean(gains.values())}, samples)


class AdversarialRecipe(FcganRecipe):
    """The paper's losses (Eq. 6 to 8), on images from -1 to 1."""

    def __init__(self, photos: Sequence[Image.Image | None], generator: Generator, fcgan: Fcgan) -> None:
        self._discriminator, self._weight = Discriminator(fcgan.width), fcgan.adversarial_weight or 0
        super().__init__(photos, generator, self._discriminator, clean=fcgan.clean)
        self.state["k"] = 0

    def losses(self, networks: Sequence[nn.Module], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        (generator, discriminator), (small, large) = networks, batch
        condition = bicubic(small)
        made = condition + generator(small).float()

        # The discriminator learns to rebuild real images and, as far as k says, not made ones.
        errors = discriminator(condition.repeat(2, 1, 1, 1), torch.cat([large.float(), made.detach()]))
        real, fake = errors.view(2, -1).mean(1)

        # The generator learns the truth and, with a weight, what the discriminator rebuilds well.
        generator_loss = pixel = (made - large).abs().mean() / 127.5
        if self._weight:
            fixed = {name: value.detach() for name, value in self._discriminator.named_parameters()}
            fooling = functional_call(self._discriminator, fixed, (condition, made)).mean()
            generator_loss = pixel + self._weight * fooling
        return {
            "loss": generator_loss + real - self.state["k"] * fake,
            "pixel_loss": pixel,
            "generator_loss": generator_loss,
            "real_loss": real,
            "fake_loss": fake,
            "convergence": convergence(real, generator_loss),
        }

    def after_step(self, losses: Mapping[str, float]) -> None:
        self.state["k"] = next_k(self.state["k"], losses["real_loss"], losses["generator_loss"])
