"""FCGAN's generator (Huang, Chen, Wu and Lin, 2017) in the form that the paper names as its next step.

It works straight from the small image, where the paper's works on the bicubic enlargement, so each
convolution sees a sixteenth of the pixels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import int8
from .generator import SCALE, Generator
from .unet import UNet, cell_rows

_LEVELS_PER_UNIT = 64


class CompactGenerator(Generator):
    architecture = "compact-generator"

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128),
        down: Sequence[int] = (1, 1, 1, 2),
        up: Sequence[int] = (1, 1, 1),
    ) -> None:
        super().__init__(widths=widths, down=down, up=up)
        self.head = nn.Conv2d(3, widths[0], 5, padding=2)
        self.body = UNet(widths, down, up)
        self.stride = self.body.stride
        self.tail = nn.Conv2d(widths[0], SCALE * SCALE * 3, 3, padding=1, bias=False)
        nn.init.zeros_(self.tail.weight)
        self._int8_tails: dict[int, nn.Module] = {}

    def quantise(self) -> None:
        int8.quantise(self.body)
        self._int8_tails = {
            channels: int8.Int8Convolution(self._tail_weight(channels)) for channels in (1, 3)
        }

    def _tail_weight(self, channels: int) -> Tensor:
        weight = self.tail.weight * _LEVELS_PER_UNIT
        return weight.unflatten(0, (-1, 3)).mean(1) if channels == 1 else weight

    def forward(self, small: Tensor) -> Tensor:
        """Grey is as if three equal channels went in and their mean came out."""
        count, channels, height, width = small.shape
        # The scaling of both ends is folded into the weights, which are far smaller than the images.
        head = self.head.weight / _LEVELS_PER_UNIT
        if channels == 1:
            head = head.sum(1, keepdim=True).to(memory_format=torch.channels_last)
        centred = (small.to(head.dtype) - 128).contiguous(memory_format=torch.channels_last)
        features = self.body(functional.conv2d(centred, head, self.head.bias, padding=2))
        if self._int8_tails:
            cells = self._int8_tails[channels](features)
        else:
            cells = functional.conv2d(features, self._tail_weight(channels), padding=1)
        return (
            cell_rows(cells, SCALE)
            .reshape(count, height * SCALE, width * SCALE, channels)
            .permute(0, 3, 1, 2)
        )
