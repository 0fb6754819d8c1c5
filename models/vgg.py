"""The first layers of VGG-16 (Simonyan and Zisserman, 2015), which tell one kind of stroke from another."""

import torch
from torch import Tensor, nn
from torch.nn import functional

REPOSITORY, FILE = "timm/vgg16.tv_in1k", "model.safetensors"
# torchvision's numbers for conv1_1 to conv3_1, block by block.
_BLOCKS = ((0, 2), (5, 7), (10,))
NEEDED = [f"features.{layer}.{part}" for block in _BLOCKS for layer in block for part in ("weight", "bias")]
_MEAN, _DEVIATION = 0.449, 0.226  # ImageNet's, in grey.


class Vgg(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.ModuleList(self._convolution(weights, layer) for layer in block) for block in _BLOCKS
        )
        self.requires_grad_(False)

    @staticmethod
    def _convolution(weights: dict[str, Tensor], layer: int) -> nn.Conv2d:
        kernel, bias = weights[f"features.{layer}.weight"], weights[f"features.{layer}.bias"]
        if layer == 0:  # Grey input, by Eq. 7 of Chen, Tan and Wong (2018).
            kernel = kernel.sum(1, keepdim=True)
        convolution = nn.Conv2d(kernel.shape[1], len(kernel), 3, padding=1)
        convolution.load_state_dict({"weight": kernel, "bias": bias})
        return convolution

    def forward(self, grey: Tensor) -> list[Tensor]:
        """(N, 1, H, W), from 0 for black to 1, to relu1_1, relu2_1 and relu3_1."""
        features, maps = ((grey - _MEAN) / _DEVIATION), []
        for block in self.blocks:
            if maps:
                features = functional.max_pool2d(features, 2)
            for index, convolution in enumerate(block):
                features = convolution(features).relu_().contiguous(memory_format=torch.channels_last)
                if index == 0:
                    maps.append(features)
        return maps
