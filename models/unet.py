"""The residual U-Net that both shipped networks are built on (after Ronneberger et al., 2015)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        # Starting near the identity lets it train with no normalisation layer to pay for afterwards.
        self.second.weight.data *= 0.1

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


class Grow(nn.ConvTranspose2d):
    """Doubles the resolution, and adds the finer level's own features."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(coarse).add_(fine)


def cell_rows(cells: Tensor, side: int) -> Tensor:
    """A pixel shuffle, as a view: (N, side * side * C, H, W) to (N, H, side, W, side * C).

    The channels run (row, column, colour), so that copying it moves whole runs of memory.
    """
    return cells.permute(0, 2, 3, 1).unflatten(3, (side, -1)).transpose(2, 3)


def _blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(width) for _ in range(count)))


class UNet(nn.Module):
    """Maps (N, widths[0], H, W) to the same shape. H and W are multiples of `stride`.

    Each level has half the resolution of the one before, `down[level]` blocks on the way in and, but
    for the last, `up[level]` on the way out. Every operation is local, so images can be cut into tiles.
    """

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int]) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        self.encoders = nn.ModuleList(_blocks(*level) for level in zip(widths, down, strict=True))
        self.decoders = nn.ModuleList(_blocks(*level) for level in zip(widths[:-1], up, strict=True))
        self.shrinks = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.grows = nn.ModuleList(Grow(coarse, fine, 2, 2) for fine, coarse in pairwise(widths))

    def forward(self, features: Tensor, level: int = 0) -> Tensor:
        features = self.encoders[level](features)
        if level == len(self.decoders):
            return features
        coarse = self.forward(self.shrinks[level](features), level + 1)
        return self.decoders[level](self.grows[level](coarse, features))
