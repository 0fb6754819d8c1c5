"""A Gaussian blur. torchvision has one, but importing it would double every worker's start-up."""

import torch
from torch import Tensor
from torch.nn import functional


def blurred(images: Tensor, sigma: float, reach: int) -> Tensor:
    """Float (N, 1, H, W), mirrored at the edges."""
    bell = torch.arange(-reach, reach + 1, device=images.device).div(sigma).square().div(-2).softmax(0)
    across = functional.conv2d(functional.pad(images, [reach] * 4, "reflect"), bell.view(1, 1, 1, -1))
    return functional.conv2d(across, bell.view(1, 1, -1, 1))
