"""A patch discriminator (Isola et al., 2017) that tells an artist's strokes from a network's."""

from torch import Tensor, nn
from torch.nn import functional


class PatchCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [nn.Conv2d(1, 32, 4, 2, 1), nn.Conv2d(32, 48, 4, 2, 1), nn.Conv2d(48, 96, 4, 2, 1)]
        )
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.get_parameter("weight"), 0.2)
        self.verdict = nn.Conv2d(96, 1, 3, padding=1)

    def forward(self, ink: Tensor) -> list[Tensor]:
        """Each layer's features of (N, 1, H, W), then a verdict on each 38x38 patch: 1 for the artist's."""
        maps = [4 * ink - 0.5]
        for layer in self.layers:
            maps.append(functional.leaky_relu(layer(maps[-1]), 0.2, inplace=True))
        return [*maps[1:], self.verdict(maps[-1]).float()]
