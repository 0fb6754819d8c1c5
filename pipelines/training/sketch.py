"""Teaches the sketch network an artist's style from pairs, and real photos' variety from guides."""

from collections.abc import Sequence
from statistics import fmean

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
from .portraits import PAIRS, Portrait, to_ink
from .recipe import Recipe, Validation
from .split import Split

_STROKE_WEIGHT = 0.24
_CROP = 96  # Strokes are judged on one crop of each sketch: VGG costs more than the network that it teaches.
_VALIDATION_CORNERS = ((4, 30), (100, 30), (4, 126), (100, 126))


def _face(photo: Image.Image, covered: Image.Image) -> Tensor:
    return torch.from_numpy(np.array([photo, covered]))


def _crops(sketches: Tensor, corners: Tensor) -> Tensor:
    places = zip(sketches, corners.tolist(), strict=True)
    return torch.stack([ink[:, top : top + _CROP, left : left + _CROP] for ink, (left, top) in places])


class SketchRecipe(Recipe):
    def __init__(
        self,
        pairs: Sequence[Portrait | None],
        unpaired: Sequence[Portrait | None],
        generator: SketchNet,
        vgg: Vgg,
    ) -> None:
        super().__init__(generator)
        self._vgg, self._pairs = vgg, Split(pairs, PAIRS, most_held=12)
        self._unpaired = Split(unpaired, "unpaired photos with a face and a mask", 0) if unpaired else None

    def _pick_unpaired(self, rng: np.random.Generator) -> Portrait | None:
        while self._unpaired:
            portrait = self._unpaired.pick(rng)
            # A tight crop shows no hair or background, so it teaches less.
            if rng.uniform(0, 255) < np.asarray(portrait.covered).mean():
                return portrait
        return None

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The face, its grain, what to draw, an artist's sketch, whether of this face, and where to crop."""
        portrait = pair = scenes.posed(self._pairs.pick(rng), rng)
        other = self._pick_unpaired(rng)
        is_pair = other is None or (step + slot) % 2 == 0
        if other and not is_pair:
            portrait = scenes.posed(other, rng)
            if rng.uniform() < 0.4:
                portrait = scenes.on_background(portrait, self._pick_unpaired(rng), rng)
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

    def losses(self, networks: Sequence[nn.Module], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        (generator,), (faces, grain, *targets) = networks, batch
        return self._errors(generator(faces, grain), *targets)

    def _errors(
        self, made: Tensor, wanted: Tensor, artists: Tensor, is_pair: Tensor, corners: Tensor
    ) -> dict[str, Tensor]:
        vgg = channels_last(self._vgg, made.device)
        strokes = stroke_error(vgg, _crops(made, corners), _crops(artists, corners), is_pair)
        tones = tone_error(made, wanted)
        return {"loss": tones + _STROKE_WEIGHT * strokes, "tone_error": tones, "stroke_error": strokes}

    def validate(self) -> Validation:
        device, held = next(self.generator.parameters()).device, self._pairs.held
        faces = torch.stack([_face(pair.photo, pair.covered) for pair in held]).to(device)
        wanted = torch.stack([to_ink(pair.sketch) for pair in held]).to(device)
        made, is_pair = self.generator(faces), torch.ones(len(held), dtype=torch.bool, device=device)
        losses = [
            self._errors(made, wanted, wanted, is_pair, torch.tensor([corner] * len(held)))["loss"].item()
            for corner in _VALIDATION_CORNERS
        ]
        return Validation({"validation_loss": fmean(losses)}, [faces[:, :1] / 255, 1 - wanted, 1 - made])
