"""Teaches the sketch network an artist's style from pairs, and real photos' variety from guides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...models.alignment import FRAME
from ...models.precision import channels_last
from ...models.resnet import ResnetStages
from ...models.sketch_losses import CELL, lattice_error, stroke_error, tone_error
from ...models.sketch_net import SketchNet
from . import scenes
from .portraits import PAIRS, Portrait, to_ink
from .recipe import Recipe, Validation
from .split import Split

_STROKE_WEIGHT, _LATTICE_WEIGHT = 0.2, 0.7
_MATTES_EACH = 3  # Further faces in each example, which only teach the person from the background.
_CROP = tuple(side // CELL * CELL for side in FRAME)  # It moves about, so no stride's pattern can pay.


def _face(portrait: Portrait) -> Tensor:
    return torch.from_numpy(np.array([portrait.photo, portrait.covered]))


def _crops(sketches: Tensor, corners: Tensor) -> Tensor:
    places, (width, height) = zip(sketches, corners.tolist(), strict=True), _CROP
    return torch.stack([ink[:, top : top + height, left : left + width] for ink, (left, top) in places])


class SketchRecipe(Recipe):
    def __init__(
        self,
        pairs: Sequence[Portrait | None],
        unpaired: Sequence[Portrait | None],
        generator: SketchNet,
        resnet: ResnetStages,
    ) -> None:
        super().__init__(generator)
        self._resnet, self._pairs = resnet, Split(pairs, PAIRS, most_held=12)
        self._unpaired = Split(unpaired, "unpaired photos with a face and a mask", 0) if unpaired else None

    def _pick_unpaired(self, rng: np.random.Generator, to_draw: bool = False) -> Portrait | None:
        while self._unpaired:
            portrait = self._unpaired.pick(rng)
            # A tight crop shows no hair or background, and a small face's guide would teach blur.
            worth = (
                np.asarray(portrait.covered).mean() / 255 * (min(1, portrait.detail) ** 4 if to_draw else 1)
            )
            if rng.uniform() < max(worth, 0.02):
                return portrait
        return None

    def _in_the_wild(self, portrait: Portrait, change: float, rng: np.random.Generator) -> Portrait:
        """`change` is the chance of another background."""
        if rng.uniform() < change:
            portrait = scenes.on_background(portrait, self._pick_unpaired(rng), rng)
        if rng.uniform() < 0.15:
            portrait = scenes.mounted(portrait, rng)
        if rng.uniform() < 0.2:
            portrait = scenes.cut_off(portrait, rng)
        photo = scenes.retoned(portrait.photo, 0.7, rng)
        return replace(portrait, photo=scenes.worn(photo, rng) if rng.uniform() < 0.6 else photo)

    def _scene(self, is_pair: bool, to_draw: bool, rng: np.random.Generator) -> Portrait:
        if not is_pair and (unpaired := self._pick_unpaired(rng, to_draw)):
            return self._in_the_wild(scenes.posed(unpaired, rng), 0.25, rng)
        pair = scenes.posed(self._pairs.pick(rng), rng)
        if rng.uniform() < (0.55 if to_draw else 0.2):
            return replace(pair, photo=scenes.retoned(pair.photo, 0.3, rng))
        return self._in_the_wild(pair, 1, rng)

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """Faces and their persons; and for the first, which is drawn: its grain, what to draw, an artist's
        sketch, whether of this face, and where to crop."""
        is_pair = not self._unpaired or (step + slot) % 2 == 0
        drawn = self._scene(is_pair, True, rng)
        shown = [drawn, *(self._scene(rng.uniform() < 0.15, False, rng) for _ in range(_MATTES_EACH))]
        artists = drawn if is_pair else self._pairs.pick(rng)
        return (
            torch.stack([_face(portrait) for portrait in shown]),
            torch.from_numpy(np.array([portrait.person for portrait in shown])),
            torch.from_numpy(rng.standard_normal((1, *FRAME[::-1]), np.float32)),
            to_ink(drawn.sketch),
            to_ink(artists.sketch),
            torch.tensor(is_pair),
            torch.from_numpy(rng.integers(0, np.subtract(FRAME, _CROP) + 1)),
        )

    def losses(self, networks: Sequence[nn.Module], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        (generator,), (faces, persons, grain, *targets) = networks, batch
        made, logits = generator(faces.transpose(0, 1).flatten(0, 1), grain, len(grain))
        truth = persons.transpose(0, 1).flatten(0, 1) / 255
        mattes = functional.binary_cross_entropy_with_logits(logits[:, 0], truth)
        errors = self._errors(made, *targets)
        return errors | {"loss": errors["loss"] + mattes, "matte_error": mattes}

    def _errors(
        self, made: Tensor, wanted: Tensor, artists: Tensor, is_pair: Tensor, corners: Tensor
    ) -> dict[str, Tensor]:
        resnet = channels_last(self._resnet, made.device)
        strokes = stroke_error(resnet, _crops(made, corners), _crops(artists, corners), is_pair)
        tones = tone_error(made, wanted)
        loss = tones + _STROKE_WEIGHT * strokes + _LATTICE_WEIGHT * lattice_error(made)
        return {"loss": loss, "tone_error": tones, "stroke_error": strokes}

    def validate(self) -> Validation:
        device, held = next(self.generator.parameters()).device, self._pairs.held
        faces = torch.stack([_face(pair) for pair in held]).to(device)
        wanted = torch.stack([to_ink(pair.sketch) for pair in held]).to(device)
        (made, logits), is_pair = (
            self.generator(faces),
            torch.ones(len(held), dtype=torch.bool, device=device),
        )
        errors = self._errors(made, wanted, wanted, is_pair, torch.tensor([[4, 20]] * len(held)))
        samples = [faces[:, :1] / 255, logits.sigmoid(), 1 - wanted, 1 - made]
        return Validation({"validation_loss": errors["loss"].item()}, samples)
