"""Teaches the sketch network an artist's style from pairs, and real photos' variety from guides."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ...models.alignment import FRAME
from ...models.precision import channels_last
from ...models.sketch_losses import stroke_error, tone_error
from ...models.sketch_net import SketchNet
from ...models.vgg import Vgg
from . import scenes
from .portraits import Portrait, hold_out_pairs, to_ink
from .recipe import Recipe, pick

_STROKE_WEIGHT = 0.16
_CROP = 96  # Strokes are judged on one crop of each sketch: VGG costs more than the network that it teaches.


def _face(photo: Image.Image, covered: Image.Image) -> Tensor:
    return torch.from_numpy(np.array([photo, covered]))


def _crops(sketches: Tensor, corners: Tensor) -> Tensor:
    places = zip(sketches, corners.tolist(), strict=True)
    return torch.stack([ink[:, top : top + _CROP, left : left + _CROP] for ink, (left, top) in places])


class SketchRecipe(Recipe):
    def __init__(
        self, pairs: Sequence[Portrait], unpaired: Sequence[Portrait], generator: SketchNet, vgg: Vgg
    ) -> None:
        self.generator, self._vgg = generator, vgg
        self._pairs, self._validation = hold_out_pairs(pairs, most=12)
        self._unpaired = unpaired
        # A tight crop shows no hair or background, so it teaches less.
        shown = np.array([np.asarray(portrait.covered).mean() for portrait in unpaired])
        self._chances = shown / shown.sum()

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The face, its grain, what to draw, an artist's sketch, whether of this face, and where to crop."""
        portrait = pair = scenes.posed(pick(self._pairs, rng), rng)
        other = self._unpaired[rng.choice(len(self._unpaired), p=self._chances)] if self._unpaired else None
        is_pair = other is None or (step + slot) % 2 == 0
        if other and not is_pair:
            portrait = scenes.posed(other, rng)
            if rng.uniform() < 0.4:
                portrait = scenes.on_background(portrait, pick(self._unpaired, rng), rng)
            photo = scenes.retoned(portrait.photo, 0.6, rng)
            photo = scenes.worn(photo, rng) if rng.uniform() < 0.3 else photo
        elif rng.uniform() < 0.45:
            photo = scenes.retoned(pair.photo, 0.3, rng)
        else:
            portrait = scenes.on_background(pair, other, rng)
            portrait = pair = scenes.cut_off(portrait, rng) if rng.uniform() < 0.3 else portrait
            photo = scenes.worn(scenes.retoned(portrait.photo, 1, rng), rng)
        grain = torch.from_numpy(rng.standard_normal((1, *FRAME[::-1]), np.float32))
        room = np.subtract(FRAME, _CROP)
        corner = torch.from_numpy(rng.integers(-12, room + 12).clip(0, room))  # Or edges would seldom show.
        inks = to_ink(portrait.sketch), to_ink(pair.sketch)
        return _face(photo, portrait.covered), grain, *inks, torch.tensor(is_pair), corner

    def loss(self, generator: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        faces, grain, wanted, artists, is_pair, corners = batch
        made = generator(faces, grain)
        vgg = channels_last(self._vgg, made.device)
        strokes = stroke_error(vgg, _crops(made, corners), _crops(artists, corners), is_pair)
        return tone_error(made, wanted) + _STROKE_WEIGHT * strokes

    def validate(self) -> dict[str, float]:
        device = next(self.generator.parameters()).device
        faces = torch.stack([_face(pair.photo, pair.covered) for pair in self._validation]).to(device)
        wanted = torch.stack([to_ink(pair.sketch) for pair in self._validation]).to(device)
        return {"tone_error": tone_error(self.generator(faces), wanted).item()}
