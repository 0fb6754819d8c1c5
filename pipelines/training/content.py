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
from .portraits import PAIRS, Portrait, to_ink
from .recipe import Recipe, Validation
from .split import Split

_CROP = 50  # The network is local, so many small crops teach more than a few whole faces.


class ContentRecipe(Recipe):
    def __init__(self, pairs: Sequence[Portrait | None], generator: ContentNet) -> None:
        super().__init__(generator)
        self._pairs = Split(pairs, PAIRS, most_held=200)

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        pair = self._pairs.pick(rng)
        photo, sketch = scenes.retoned(pair.photo, rng.uniform(0, 0.6), rng), pair.sketch
        if rng.uniform() < 0.5:
            photo, sketch = ImageOps.mirror(photo), ImageOps.mirror(sketch)
        left, top = (int(np.clip(rng.integers(-15, side - _CROP + 15), 0, side - _CROP)) for side in FRAME)
        seen = _CROP + 2 * MARGIN
        return (
            planes(pil_to_tensor(photo)[None])[0, :, top : top + seen, left : left + seen],
            to_ink(sketch)[:, top : top + _CROP, left : left + _CROP],
        )

    def losses(self, networks: Sequence[nn.Module], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        (generator,), (photos, sketches) = networks, batch
        return {"loss": functional.l1_loss(generator(photos), sketches)}  # Eq. 2

    def validate(self) -> Validation:
        device = next(self.generator.parameters()).device
        photos = torch.stack([pil_to_tensor(pair.photo) for pair in self._pairs.held]).to(device)
        wanted = torch.stack([to_ink(pair.sketch) for pair in self._pairs.held]).to(device)
        made = torch.cat([self.generator(planes(photo)) for photo in photos.split(1)])
        loss = functional.l1_loss(made, wanted).item()
        return Validation({"validation_loss": loss}, [photos / 255, 1 - wanted, 1 - made])
