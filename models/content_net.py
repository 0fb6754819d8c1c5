"""The content network of Chen, Tan and Wong (2018), section 4.1: a face's outlines and shading."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blur import blurred
from .network import Network

MARGIN = 6  # How far the network sees: two 5x5 layers and two 3x3.


class Inception(nn.Module):
    """Filters of 1x1, 3x3 and 5x5 side by side (Fig. 3b). It takes two pixels off each side."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv2d(inputs, filters, size) for size in (5, 3, 1))

    def forward(self, features: Tensor) -> Tensor:
        parts = [
            branch(functional.pad(features, [-unseen] * 4) if unseen else features)
            for unseen, branch in enumerate(self.branches)
        ]
        return torch.cat(parts, 1).relu_()


def planes(photos: Tensor) -> Tensor:
    """uint8 grey (N, 1, H, W) to the photo, x, y and a difference of Gaussians, mirrored out by `MARGIN`."""
    grey = photos / 127.5 - 1
    y, x = (torch.linspace(-1, 1, length, device=grey.device) for length in grey.shape[2:])
    detail = 4 * (grey - blurred(grey, 2.0, reach=6))
    stacked = torch.cat([grey, x.expand_as(grey), y[:, None].expand_as(grey), detail], 1)
    # Mirrored once here, not at each layer, so a crop gives exactly what the whole face gives there.
    return functional.pad(stacked, [MARGIN] * 4, "reflect")


class ContentNet(Network):
    architecture = "content-net"

    def __init__(self, filters: int = 32) -> None:
        super().__init__(filters=filters)
        self.head = Inception(4, filters)
        self.extraction = nn.Sequential(Inception(3 * filters, filters), nn.BatchNorm2d(3 * filters))
        self.integration = nn.Sequential(
            *(nn.Conv2d(3 * filters, 4 * filters, 1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(4 * filters, 4 * filters, 1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(4 * filters, 8 * filters, 1), nn.ReLU(inplace=True)),
            nn.BatchNorm2d(8 * filters),
        )
        self.reconstruction = nn.Conv2d(8 * filters, filters // 2, 3)
        self.tail = nn.Conv2d(filters // 2, 1, 3, bias=False)
        nn.init.zeros_(self.tail.weight)

    def forward(self, planes: Tensor) -> Tensor:
        """(N, 4, H + 12, W + 12) to float (N, 1, H, W): 0 is paper and 1 is black. It can stray outside."""
        planes = planes.to(self.tail.weight.dtype, memory_format=torch.channels_last)
        features = self.integration(self.extraction(self.head(planes)))
        return self.tail(self.reconstruction(features).relu_()).float() / 4
