"""Teaches the sketch network an artist's style from pairs, and real photos' variety from guides."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from ...models.alignment import FRAME
from ...models.patch_critic import PatchCritic
from ...models.sketch_net import SketchNet
from ..errors import LimnerError
from . import scenes
from .portraits import Portrait
from .recipe import Recipe, hold_out, pick

_ADVERSARIAL_WEIGHT = 0.02
_TEXTURE_WEIGHT = 0.1


def _face(photo: Image.Image, covered: Image.Image) -> Tensor:
    return torch.from_numpy(np.stack([photo, covered]))


def _ink(sketch: Image.Image) -> Tensor:
    return 1 - torch.from_numpy(np.array(sketch))[None] / 255


def _tone_error(made: Tensor, wanted: Tensor) -> Tensor:
    """L1 over cells of 2 to 8 pixels. Single pixels are left free: strokes never fall in the same place."""
    difference, errors = made - wanted, []
    for _ in range(3):
        difference = functional.avg_pool2d(difference, 2)
        errors.append(difference.abs().mean())
    return torch.stack(errors).mean()


def _texture(features: Tensor) -> Tensor:
    """How strongly each kind of stroke shows in each region of the frame."""
    return functional.adaptive_avg_pool2d(features.abs(), (8, 6)).float()


class SketchRecipe(Recipe):
    def __init__(self, pairs: Sequence[Portrait], unpaired: Sequence[Portrait], generator: SketchNet) -> None:
        if len(pairs) < 2:
            raise LimnerError(f"training needs two readable pairs of photo and sketch; found {len(pairs)}")
        self.generator, self.adversaries = generator, {"critic": PatchCritic()}
        self._pairs, self._validation = hold_out(pairs, most=12)
        self._unpaired = unpaired
        # A tight crop shows no hair or background, so it teaches less.
        shown = np.array([np.mean(portrait.covered) for portrait in unpaired])
        self._chances = shown / shown.sum()

    def example(self, step: int, slot: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The face, its grain, what to draw, an artist's sketch, and whether that sketch is of this face."""
        portrait = pair = scenes.posed(pick(self._pairs, rng), rng)
        other = self._unpaired[rng.choice(len(self._unpaired), p=self._chances)] if self._unpaired else None
        is_pair = other is None or (step + slot) % 2 == 0
        if other and not is_pair:
            portrait = scenes.posed(other, rng)
            photo = scenes.retoned(portrait.photo, 0.6, rng)
            photo = scenes.worn(photo, rng) if rng.uniform() < 0.3 else photo
        elif rng.uniform() < 0.45:
            photo = scenes.retoned(pair.photo, 0.3, rng)
        else:
            portrait = scenes.on_background(pair, other, rng)
            portrait = pair = scenes.cut_off(portrait, rng) if rng.uniform() < 0.3 else portrait
            photo = scenes.worn(scenes.retoned(portrait.photo, 1, rng), rng)
        grain = torch.from_numpy(rng.standard_normal((1, *FRAME[::-1]), np.float32))
        flag = torch.full((1, 1, 1), float(is_pair))
        return _face(photo, portrait.covered), grain, _ink(portrait.sketch), _ink(pair.sketch), flag

    def losses(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[tuple[str, Tensor]]:
        faces, grain, wanted, artists, is_pair = batch
        made = networks["generator"](faces, grain)

        # The critic learns to tell the artist's patches from the network's (least-squares GAN).
        real, fake = networks["critic"](torch.cat([artists, made.detach()]))[-1].chunk(2)
        yield "critic", (real - 1).square().mean() + fake.square().mean()

        # The generator learns the right tones, the artist's texture region by region, and to pass.
        (*made_maps, verdict), (*artist_maps, _) = self._judge(made), self._judge(artists)
        textures = zip(map(_texture, made_maps), map(_texture, artist_maps), strict=True)
        errors = [((ours - theirs).abs() * is_pair).mean() / theirs.mean() for ours, theirs in textures]
        texture_error = torch.stack(errors).mean()
        passing = (verdict - 1).square().mean()
        yield "generator", _tone_error(made, wanted) + _TEXTURE_WEIGHT * texture_error + _ADVERSARIAL_WEIGHT * passing

    def _judge(self, ink: Tensor) -> list[Tensor]:
        """The critic's view, without teaching the critic."""
        critic = self.adversaries["critic"]
        frozen = {name: parameter.detach() for name, parameter in critic.named_parameters()}
        return torch.func.functional_call(critic, frozen, ink)

    def validate(self) -> dict[str, float]:
        device = next(self.generator.parameters()).device
        faces = torch.stack([_face(pair.photo, pair.covered) for pair in self._validation]).to(device)
        wanted = torch.stack([_ink(pair.sketch) for pair in self._validation]).to(device)
        return {"tone_error": _tone_error(self.generator(faces), wanted).item()}
