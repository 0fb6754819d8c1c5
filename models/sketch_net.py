"""The fast engine: one pass from an aligned face to its pencil sketch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from . import int8
from .alignment import FRAME
from .matte_net import MatteNet
from .network import Network
from .unet import UNet

_WIDTH, _HEIGHT = FRAME
_PADDING = (4, 4, 3, 3)  # To 208x256, which halves four times.
_PLANES = 5
FACE_AREA = np.s_[..., 105:195, 65:135]  # From the brows to the mouth.


def _unpadded(planes: Tensor) -> Tensor:
    return functional.pad(planes, [-side for side in _PADDING]).float()


class SketchNet(Network):
    architecture = "sketch-net"
    grain: Tensor
    place: Tensor

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128),
        down: Sequence[int] = (1, 1, 1, 3),
        up: Sequence[int] = (1, 1, 1),
    ) -> None:
        super().__init__(widths=widths, down=down, up=up)
        self.matte = MatteNet(_PLANES)
        self.head = nn.Conv2d(_PLANES + 2, widths[0], 4, stride=2, padding=1)
        self.body = UNet(widths, down, up)
        self.tail = nn.Conv2d(widths[0], 4, 3, padding=1, bias=False)
        nn.init.zeros_(self.tail.weight)
        # Strokes in an even area have to start from something. The grain is saved with the weights,
        # so a face is always drawn the same way.
        self.register_buffer("grain", torch.randn(1, 1, _HEIGHT, _WIDTH))
        place = torch.meshgrid(torch.linspace(-1, 1, _HEIGHT), torch.linspace(-1, 1, _WIDTH), indexing="ij")
        self.register_buffer("place", torch.stack(place)[None])

    def quantise(self) -> None:
        int8.quantise(self.body)
        int8.quantise(self.matte.body)

    def _planes(self, faces: Tensor) -> Tensor:
        grey, covered = (faces / 255).split(1, dim=1)
        # Tones relative to the face's own, so exposure, fading and skin tone matter little.
        spread, level = torch.std_mean(grey[FACE_AREA], dim=(2, 3), keepdim=True)
        relative = 4 * functional.softsign((grey - level) / (4 * spread + 0.08))
        planes = [relative * covered, (4 * grey - 2) * covered, 1 - covered, self.place]
        stacked = torch.cat([one.expand(len(faces), -1, -1, -1).to(self.grain.dtype) for one in planes], 1)
        return functional.pad(stacked, _PADDING)

    def forward(self, faces: Tensor, grain: Tensor | None = None, drawn: int | None = None) -> list[Tensor]:
        """uint8 (N, 2, 250, 200) from `align` to its ink and the logit of the person, each (N, 1, 250, 200).

        Ink is 0 for paper and 1 for black, and can stray outside that. Training has only the first
        `drawn` faces drawn, each with a `grain` of its own.
        """
        planes = self._planes(faces)
        logits = self.matte(planes)
        person = logits[:drawn].detach()
        grain = self.grain.expand(len(person), -1, -1, -1) if grain is None else grain
        stacked = torch.cat([planes[:drawn], functional.pad(grain, _PADDING), person.sigmoid() * 2 - 2], 1)
        features = self.body(self.head(stacked.contiguous(memory_format=torch.channels_last)))
        # The outline lies on the person's edge, so ink ends only where the background is fairly certain.
        ink = functional.pixel_shuffle(self.tail(features), 2) * (2 * person + 4).sigmoid()
        return [_unpadded(ink), _unpadded(logits)]
