"""The first two stages of ResNet-18 (He, Zhang, Ren and Sun, 2016), which see strokes and what they form."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18

from .vgg import DEVIATION, MEAN

_USED = ("conv1", "bn1", "layer1", "layer2")


def needed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Those of a whole network's weights that are in use. Raises KeyError if it is another network."""
    with torch.device("meta"):
        shapes = resnet18().state_dict()
    names = [name for name in shapes if name.startswith(_USED) and not name.endswith("num_batches_tracked")]
    if any(weights[name].shape != shapes[name].shape for name in names) or "layer1.2.bn1.bias" in weights:
        raise KeyError("layers")
    return {name: weights[name].contiguous() for name in names}


class ResnetStages(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        whole = resnet18()
        whole.load_state_dict(weights, strict=False)
        whole.conv1.weight.data = whole.conv1.weight.sum(1, keepdim=True)  # For grey.
        self.stem = nn.Sequential(whole.conv1, whole.bn1, whole.relu)
        self.first, self.second = whole.layer1, whole.layer2
        self.eval().requires_grad_(False)

    def forward(self, grey: Tensor) -> list[Tensor]:
        """(N, 1, H, W), from 0 for black to 1, to maps at a half, a quarter and an eighth of that."""
        stem = self.stem((grey - MEAN) / DEVIATION).contiguous(memory_format=torch.channels_last)
        first = self.first(functional.max_pool2d(stem, 3, 2, 1))
        return [stem, first, self.second(first)]
