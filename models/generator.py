"""What both of the enlarger's networks have in common."""

import torch
from torch import Tensor
from torch.nn import functional

from .network import Network

SCALE = 4


def bicubic(small: Tensor) -> Tensor:
    """uint8 (N, C, H, W) to uint8 (N, C, 4H, 4W), with Pillow's kernel."""
    if small.is_cpu:  # Only the CPU has a uint8 kernel, and it is 40 times as fast as its float one.
        return functional.interpolate(small, scale_factor=SCALE, mode="bicubic", antialias=True)
    large = functional.interpolate(small.float(), scale_factor=SCALE, mode="bicubic", antialias=True)
    return large.round_().clamp_(0, 255).to(torch.uint8)


class Generator(Network):
    """Gives what to add to `bicubic(small)`, in 8-bit levels: float (N, C, 4H, 4W).

    `small` is uint8 (N, C, H, W), with C 1 or 3 and sides that are multiples of `stride`.
    Predicting only the difference keeps bf16's rounding far below one level.
    """

    stride: int
