"""FCGAN's generator (Huang, Chen, Wu and Lin, 2017) in the form that the paper names as its next step.

It works straight from the small image, where the paper's works on the bicubic enlargement, so each
convolution sees a sixteenth of the pixels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .generator import SCALE, Generator
from .unet import UNet

_LEVELS_PER_UNIT = 64


class CompactGenerator(Generator):
    architecture = "compact-generator"

    def __init__(
        self,
        widths: Sequence[int] = (48, 64, 96, 128),
        down: Sequence[int] = (1, 1, 1, 2),
        up: Sequence[int] = (1, 1, 1),
    ) -> None:
        super().__init__(widths=widths, down=down, up=up)
        self.head = nn.Conv2d(3, widths[0], 5, padding=2)
        self.body = UNet(widths, down, up)
        self.stride = self.body.stride
        self.tail = nn.Conv2d(widths[0], SCALE * SCALE * 3, 3, padding=1, bias=False)
        nn.init.zeros_(self.tail.weight)

    def convolve(self, centred: Tensor, channels: int) -> Tensor:
        # The scaling of both ends is folded into the weights, which are far smaller than the images.
        head, tail = self.head.weight / _LEVELS_PER_UNIT, self.tail.weight * _LEVELS_PER_UNIT
        if channels == 1:  # As if three equal channels went in and their mean came out.
            head, tail = head.sum(1, keepdim=True), tail.unflatten(0, (-1, 3)).mean(1)
        features = self.body(functional.conv2d(centred, head, self.head.bias, padding=2))
        return functional.conv2d(features, tail, padding=1)

    def forward(self, small: Tensor) -> Tensor:
        count, channels, height, width = small.shape
        centred = (small.to(self.head.weight.dtype) - 128).contiguous(memory_format=torch.channels_last)
        cells = self.convolve(centred, channels).permute(0, 2, 3, 1)
        # A pixel shuffle whose channels run (row, column, colour), so it moves whole runs of memory.
        rows = cells.unflatten(3, (SCALE, SCALE * channels)).transpose(2, 3)
        return rows.reshape(count, height * SCALE, width * SCALE, channels).permute(0, 3, 1, 2)
