"""The U-Net of FCGAN's figure 1, which serves as its generator and as its discriminator."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEAK = 0.2  # The paper prints 2.


class Hourglass(nn.Module):
    """Maps (N, channels, H, W) to the same shape, by 4x4 convolutions of stride 2 and their transposes."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.head = nn.Conv2d(channels, widths[0], 4, 2, 1)
        self.shrinks = nn.ModuleList(nn.Conv2d(fine, coarse, 4, 2, 1) for fine, coarse in levels)
        self.grows = nn.ModuleList(
            # All but the innermost also take a skip connection.
            nn.ConvTranspose2d(coarse * (2 if depth else 1), fine, 4, 2, 1)
            for depth, (fine, coarse) in enumerate(reversed(levels))
        )
        self.tail = nn.ConvTranspose2d(2 * widths[0], channels, 4, 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        features, skips = functional.leaky_relu_(self.head(images), _LEAK), []
        for shrink in self.shrinks:
            skips.append(features)
            features = functional.leaky_relu_(shrink(features), _LEAK)
        for grow in self.grows:
            features = torch.cat([functional.leaky_relu_(grow(features), _LEAK), skips.pop()], 1)
        return self.tail(features)


def centred(levels: Tensor) -> Tensor:
    """8-bit levels to the range from -1 to 1."""
    return levels.float() / 127.5 - 1
