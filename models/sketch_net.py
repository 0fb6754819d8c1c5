"""The fast engine's network: one pass from an aligned face to its pencil sketch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .alignment import FRAME
from .network import Network
from .unet import UNet

_WIDTH, _HEIGHT = FRAME
_PADDING = (4, 4, 3, 3)  # To 208x256, which halves four times.
FACE_AREA = np.s_[..., 105:195, 65:135]  # From the brows to the mouth.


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
        self.head = nn.Conv2d(6, widths[0], 4, stride=2, padding=1)
        self.body = UNet(widths, down, up)
        self.tail = nn.Conv2d(widths[0], 4, 3, padding=1, bias=False)
        nn.init.zeros_(self.tail.weight)
        # Strokes in an even area have to start from something. The grain is saved with the weights,
        # so a face is always drawn the same way.
        self.register_buffer("grain", torch.randn(1, 1, _HEIGHT, _WIDTH))
        place = torch.meshgrid(torch.linspace(-1, 1, _HEIGHT), torch.linspace(-1, 1, _WIDTH), indexing="ij")
        self.register_buffer("place", torch.stack(place)[None])

    def forward(self, faces: Tensor, grain: Tensor | None = None) -> Tensor:
        """uint8 (N, 2, 250, 200) from `align` to float (N, 1, 250, 200): 0 is paper and 1 is black.

        The result can stray outside that range.
        """
        grey, covered = (faces / 255).split(1, dim=1)
        # Tones relative to the face's own, so exposure, fading and skin tone matter little.
        spread, level = torch.std_mean(grey[FACE_AREA], dim=(2, 3), keepdim=True)
        relative = 4 * functional.softsign((grey - level) / (4 * spread + 0.08))
        planes = [relative * covered, (4 * grey - 2) * covered, 1 - covered, self.place]
        planes.append(self.grain if grain is None else grain)
        stacked = torch.cat(
            [plane.expand(len(faces), -1, -1, -1).to(self.grain.dtype) for plane in planes], 1
        )
        padded = functional.pad(stacked, _PADDING).contiguous(memory_format=torch.channels_last)
        ink = functional.pixel_shuffle(self.tail(self.body(self.head(padded))), 2)
        return functional.pad(ink, [-side for side in _PADDING]).float()
