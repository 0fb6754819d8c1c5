"""The pcf engine: face sketch synthesis with the pyramid column feature (Chen, Tan and Wong, 2018)."""

from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from PIL import Image, ImageFilter
from torch import Tensor

from ..index.columns import Pair, matched_columns, matched_patches
from ..index.grid import squared
from ..index.matcher import Matcher
from ..models.alignment import FRAME
from ..models.allowance import Allowance
from ..models.content_net import ContentNet
from ..models.precision import for_inference
from ..models.sketch_net import SketchNet
from ..models.sketcher import Sketcher
from ..models.studio import Studio
from ..models.style_loss import StyleLoss, target_grams
from ..models.stylise import STROKE_MARGIN, stylise, with_strokes
from ..models.vgg import MEAN, Vgg
from ..models.weights.format import load
from .settings import Settings


def _in_frame(square: np.ndarray) -> np.ndarray:
    return np.array(Image.fromarray(square).resize(FRAME, Image.Resampling.LANCZOS))


class PcfSketcher:
    """Between its steps, sketches are float (N, 1, 288, 288), from 0 for black to 1."""

    def __init__(
        self, settings: Settings, pairs: Sequence[Pair], device: torch.device, dtype: torch.dtype
    ) -> None:
        assert settings.bank
        network = load(settings.weights["sketch"], ContentNet, SketchNet)
        self._outliner, self._has_own_strokes = (
            Sketcher(network, device, dtype),
            isinstance(network, SketchNet),
        )
        self._vgg = for_inference(Vgg(safetensors.torch.load(settings.bank.vgg)), device, dtype)
        self._pairs, self._style, self._device = pairs, settings.style, device
        self._studio = None if settings.aligned else Studio([_in_frame(pair.photo) for pair in pairs[:200]])
        gpu = (device.index or 0) if device.type == "cuda" else None
        self._matcher = Matcher([pair.photo for pair in pairs], self._style.radius, gpu)
        self._batch = Allowance(1 if device.type == "cpu" else 16)

    @torch.no_grad()
    def __call__(self, faces: Sequence[np.ndarray]) -> list[np.ndarray]:
        """uint8 (2, 250, 200) from `align` to grey uint8 (250, 200)."""
        return self._batch.spend(lambda size: self._drawn(faces, size))

    def _drawn(self, faces: Sequence[np.ndarray], batch_size: int) -> list[np.ndarray]:
        sketches: list[np.ndarray] = []
        for start in range(0, len(faces), batch_size):
            photos, outlines = self._outlined(faces[start : start + batch_size])
            matches = self._matcher([squared(Image.fromarray(photo)) for photo in photos])
            content = torch.from_numpy(np.stack([self._content(outline) for outline in outlines]))
            drawn = self._stylised(content.to(self._device)[:, None] / 255, matches)
            sketches += map(_in_frame, (255 * drawn[:, 0]).round_().clamp_(0, 255).byte().cpu().numpy())
        return sketches

    def _outlined(self, faces: Sequence[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The photos to match, and what the network makes of them."""
        if self._studio is None:
            return [photo for photo, _ in faces], self._outliner(faces)
        lit = [self._studio.lit(face) for face in faces]
        # The fast engine's network was trained on photos as they come.
        outlines = self._outliner(faces if self._has_own_strokes else [photo[None] for photo in lit])
        return list(map(self._studio.isolated, lit, outlines)), outlines

    def _content(self, outline: np.ndarray) -> np.ndarray:
        image = Image.fromarray(outline)
        return squared(image.filter(ImageFilter.GaussianBlur(0.9)) if self._has_own_strokes else image)

    def _stylised(self, content: Tensor, matches: np.ndarray) -> Tensor:
        style = self._style
        if not (style.style_weight or style.component_weight):
            return content
        weights = style.content_weight, style.style_weight, style.component_weight
        loss = StyleLoss(self._vgg, content, [target_grams(self._columns(own)) for own in matches], weights)
        patches = torch.cat([self._patches(own, STROKE_MARGIN, beyond=1) for own in matches])
        return stylise(loss, with_strokes(content, patches), style.evaluations)

    def _patches(self, matches: np.ndarray, margin: int, beyond: float) -> Tensor:
        patches = matched_patches(self._pairs, matches, margin, 255 * beyond)
        return torch.from_numpy(patches).to(self._device)[:, None] / 255

    def _columns(self, matches: np.ndarray) -> list[Tensor]:
        """One face's pyramid columns: (324, side, side, C) for each of the five layers."""
        # VGG pads with its mean, and its first layer sees one pixel each way.
        (first,) = self._vgg(self._patches(matches, 1, beyond=MEAN), depth=1)
        stored = [torch.from_numpy(cells).to(self._device) for cells in matched_columns(self._pairs, matches)]
        return [first[..., 1:-1, 1:-1].permute(0, 2, 3, 1).float(), *stored]
