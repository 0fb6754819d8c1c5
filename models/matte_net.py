"""Tells the person from the background in an aligned face, at a quarter of the frame's resolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .unet import UNet


class MatteNet(nn.Module):
    """It costs a fifteenth of the drawing, so it can be shown several times as many photos."""

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.head = nn.Conv2d(planes, 16, 4, stride=2, padding=1)
        self.body = UNet((16, 32, 48), (1, 1, 4), (1, 1))
        self.tail = nn.Conv2d(16, 4, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        """(N, planes, H, W) to the logit of the person, (N, 1, H, W). H and W are multiples of 16."""
        halved = functional.interpolate(planes, scale_factor=0.5, mode="bilinear")  # A quicker avg_pool2d.
        halved = halved.contiguous(memory_format=torch.channels_last)
        logits = functional.pixel_shuffle(self.tail(self.body(self.head(halved))), 2)
        return functional.interpolate(logits, scale_factor=2, mode="bilinear")
