"""VGG-16 or VGG-19 (Simonyan and Zisserman, 2015) in grey. It tells one kind of stroke from another."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MEAN, DEVIATION = 0.449, 0.226  # ImageNet's, in grey.
# torchvision's numbers for the convolutions up to conv5_1, block by block.
_BLOCKS = {
    "vgg16": ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24,)),
    "vgg19": ((0, 2), (5, 7), (10, 12, 14, 16), (19, 21, 23, 25), (28,)),
}


def _blocks(weights: dict[str, Tensor]) -> tuple[tuple[int, ...], ...]:
    return _BLOCKS["vgg19" if "features.16.weight" in weights else "vgg16"]


def needed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Those of a whole network's weights that `Vgg` uses. Raises KeyError if it is another network."""
    layers = [layer for block in _blocks(weights) for layer in block]
    names = [f"features.{layer}.{part}" for layer in layers for part in ("weight", "bias")]
    return {name: weights[name].contiguous() for name in names}


class Vgg(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.ModuleList(self._convolution(weights, layer) for layer in block) for block in _blocks(weights)
        )
        self.requires_grad_(False)

    @staticmethod
    def _convolution(weights: dict[str, Tensor], layer: int) -> nn.Conv2d:
        kernel, bias = weights[f"features.{layer}.weight"], weights[f"features.{layer}.bias"]
        if layer == 0:  # Grey input, by Eq. 7 of Chen, Tan and Wong (2018).
            kernel = kernel.sum(1, keepdim=True)
        convolution = nn.Conv2d(kernel.shape[1], len(kernel), 3, padding=1, device="meta")
        convolution.load_state_dict({"weight": kernel.float(), "bias": bias.float()}, assign=True)
        return convolution

    def forward(self, grey: Tensor, depth: int = 5) -> list[Tensor]:
        """(N, 1, H, W), from 0 for black to 1, to the first `depth` of relu1_1, relu2_1, ... relu5_1."""
        features = ((grey - MEAN) / DEVIATION).to(next(self.parameters()).dtype)
        maps: list[Tensor] = []
        for block in self.blocks:
            if maps:
                features = functional.max_pool2d(features, 2)
            for index, convolution in enumerate(block.children()):
                features = convolution(features).relu_().contiguous(memory_format=torch.channels_last)
                if index == 0:
                    maps.append(features)
                    if len(maps) == depth:
                        return maps
        return maps
