"""Teaches the content network to outline a face as the artist does."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import pil_to_tensor

from ...models.alignment import FRAME
from ...models.content_net import MARGIN, ContentNet, planes
from . import scenes
from .portraits import Portrait, hold_out_pairs, to_ink
from .recipe import Recipe, pick

_CROP = 50  # The network is local, so many small crops teach more than a few whole faces.


class ContentRecipe(Recipe):
    def __init__(self, pairs: Sequence[Portrait], generator: ContentNet) -> None:
        self.generator = generator
        self._pairs, self._validation = hold_out_pairs(pairs, most=200)

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        pair = pick(self._pairs, rng)
        photo, sketch = scenes.retoned(pair.photo, rng.uniform(0, 0.6), rng), pair.sketch
        if rng.uniform() < 0.5:
            photo, sketch = ImageOps.mirror(photo), ImageOps.mirror(sketch)
        left, top = (int(np.clip(rng.integers(-15, side - _CROP + 15), 0, side - _CROP)) for side in FRAME)
        seen = _CROP + 2 * MARGIN
        return (
            planes(pil_to_tensor(photo)[None])[0, :, top : top + seen, left : left + seen],
            to_ink(sketch)[:, top : top + _CROP, left : left + _CROP],
        )

    def loss(self, generator: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        photos, sketches = batch
        return functional.l1_loss(generator(photos), sketches)  # Eq. 2

    def validate(self) -> dict[str, float]:
        device = next(self.generator.parameters()).device
        errors = [
            self.loss(
                self.generator,
                [planes(pil_to_tensor(pair.photo)[None].to(device)), to_ink(pair.sketch)[None].to(device)],
            )
            for pair in self._validation
        ]
        return {"l1_error": torch.stack(errors).mean().item()}
