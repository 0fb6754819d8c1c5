"""Convolutions in 8-bit integers, by torch's oneDNN kernels: twice as fast as fp32 on any AVX2 CPU.

Each input is scaled by its own range, so nothing is clipped and no weights need calibrating. A batch would
share one range, so images go one at a time. Between the layers, features are channels-last fp32.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .unet import Grow, ResidualBlock, UNet, cell_rows

# Without VNNI, products are added in pairs in 16 bits. With 7-bit weights, that cannot overflow.
_WEIGHT_LEVELS = 63
_VALUES_IN_CACHE = 2**18
_FP32_RESULT = (1.0, 0, torch.float32)  # Its scale, level of zero and type.


def _quantised(image: Tensor, border: int) -> tuple[Tensor, float, int]:
    """As uint8 with a border of zeros, with the size of a level and the level of zero."""
    pixels = image.permute(0, 2, 3, 1)
    low, high = (end.item() for end in pixels.aminmax())
    low, high = min(low, 0), max(high, 1e-6)
    scale = (high - low) / 254  # One level is spare, for rounding the zero.
    zero = math.ceil(-low / scale)
    count, height, width, channels = pixels.shape
    levels = np.full((count, height + 2 * border, width + 2 * border, channels), zero, np.uint8)
    inside, offset = levels[:, border : border + height, border : border + width], torch.tensor(zero + 0.5)
    step = math.ceil(_VALUES_IN_CACHE / (width * channels))
    for top in range(0, height, step):
        rows = np.s_[:, top : top + step]
        # numpy's cast is six times as fast as torch's.
        inside[rows] = torch.add(offset, pixels[rows], alpha=1 / scale).numpy()
    return torch.from_numpy(levels).permute(0, 3, 1, 2), scale, zero


def _rounded(weight: Tensor) -> Tensor:
    """So that each kernel keeps its sum, which halves the error on smooth features (Guo et al., 2022)."""
    exact = weight.flatten(2)
    nearest = exact.round()
    lack = (exact - nearest).sum(2, keepdim=True).round()
    turns = ((nearest - exact) * lack).argsort(stable=True).argsort()  # The nearest to a tie go first.
    return (nearest + lack.sign() * (turns < lack.abs())).reshape(weight.shape)


class Int8Convolution(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None = None, stride: int = 1) -> None:
        """Padded as Limner's own layers are: an odd kernel keeps the size, and an even one has no padding."""
        super().__init__()
        self._scales = weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-12) / _WEIGHT_LEVELS
        self._levels = _rounded(weight / self._scales[:, None, None, None]).to(torch.int8).contiguous()
        self._sums = self._levels.sum((1, 2, 3)) * self._scales
        self._bias = torch.zeros(len(weight)) if bias is None else bias
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._border, self._geometry = (weight.shape[2] - 1) // 2, ([stride] * 2, [0, 0], [1, 1], 1)
        self._packed: Tensor | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_packed": None}  # oneDNN's own layout cannot be pickled.

    def forward(self, image: Tensor, activation: str = "none") -> Tensor:
        levels, scale, zero = _quantised(image, self._border)
        if self._packed is None:
            self._packed = torch.ops.onednn.qconv_prepack(
                self._levels, self._scales, scale, 0, *self._geometry, levels.shape
            )
        # oneDNN is an eighth slower if it is told the level of zero, so the bias makes up for that.
        bias = self._bias.sub(self._sums, alpha=scale * zero)
        inputs = levels, scale, 0, self._packed, self._scales, self._zeros, bias
        return torch.ops.onednn.qconv2d_pointwise(*inputs, *self._geometry, *_FP32_RESULT, activation, [], "")


class _Block(nn.Module):
    """A `ResidualBlock` whose ReLU is part of its first convolution."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.first, self.second = (
            Int8Convolution(one.weight, one.bias) for one in (block.first, block.second)
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features, "relu")).add_(features)


class _Grow(nn.Module):
    """A `Grow` that overwrites the finer features: a 1x1 convolution gives each cell's four pixels."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.cells = Int8Convolution(
            weight.permute(2, 3, 1, 0).flatten(0, 2)[..., None, None], bias.repeat(4)
        )

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        rows = cell_rows(self.cells(coarse), 2)
        fine.permute(0, 2, 3, 1).view(rows.shape).add_(rows)
        return fine


def quantise(unet: UNet) -> None:
    for name, part in list(unet.named_modules()):
        if isinstance(part, ResidualBlock):
            unet.set_submodule(name, _Block(part))
        elif isinstance(part, Grow):
            unet.set_submodule(name, _Grow(*part.parameters()))
        elif isinstance(part, nn.Conv2d) and part.stride[0] == 2:
            unet.set_submodule(name, Int8Convolution(part.weight, part.bias, stride=2))
