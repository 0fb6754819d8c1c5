"""FCGAN's auto-encoding discriminator (Huang, Chen, Wu and Lin, 2017, sections 3.1 and 3.2)."""

import torch
from torch import Tensor, nn

from .hourglass import Hourglass, centred

_GAMMA, _LAMBDA = 0.5, 0.001


class Discriminator(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.body = Hourglass(6, [width * times for times in (1, 2, 4, 8, 8)])

    def forward(self, conditions: Tensor, images: Tensor) -> Tensor:
        """How badly it rebuilds each image stacked with its condition (Eq. 3 and 4): (N,).

        Both are (N, 3, H, W) in 8-bit levels, with sides that are multiples of 32.
        """
        stacked = centred(torch.cat([conditions.float(), images.float()], 1))
        return (self.body(stacked) - stacked).abs().mean((1, 2, 3))


def next_k(k: float, real_loss: float, generator_loss: float) -> float:
    """Eq. 7, kept within 0 and 1 as in BEGAN (Berthelot, Schumm and Metz, 2017)."""
    return min(max(k + _LAMBDA * (_GAMMA * real_loss - generator_loss), 0), 1)


def convergence(real_loss: Tensor, generator_loss: Tensor) -> Tensor:
    """Eq. 8."""
    return real_loss + (_GAMMA * real_loss - generator_loss).abs()
