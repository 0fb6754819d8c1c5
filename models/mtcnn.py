"""MTCNN's three networks (Zhang, Zhang, Li and Qiao, 2016), with the weights in `facenet-pytorch`.

Only its weights are used: importing the package costs every worker as long again as importing torch.
"""

from importlib.metadata import distribution

import torch
from torch import Tensor
from torch.nn import functional

# The size of the stride-2 pooling after each convolution, and the names of the output layers.
_LAYOUTS = {
    "pnet": ((2, 0, 0), ("conv4_1", "conv4_2")),
    "rnet": ((3, 3, 0), ("dense5_1", "dense5_2")),
    "onet": ((3, 3, 2, 0), ("dense6_1", "dense6_2", "dense6_3")),
}
_CUDA_BATCH_STEP = 64


class Stage:
    """One of "pnet", "rnet" and "onet". They run in fp32: layers this small are slower in bf16."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._pools, outputs = _LAYOUTS[name]
        self._device = device
        path = distribution("facenet-pytorch").locate_file(f"facenet_pytorch/data/{name}.pt")
        # Too old a format for torch's restricted loader. It is part of a pinned package, never a user's.
        weights = torch.load(str(path), device, weights_only=False)
        self._output = (
            torch.cat([weights[f"{layer}.weight"].flatten(1) for layer in outputs]),
            torch.cat([weights[f"{layer}.bias"] for layer in outputs]),
        )
        self._weights = {
            key: value.to(memory_format=torch.channels_last) if value.ndim == 4 else value
            for key, value in weights.items()
        }

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 (N, H, W, 3) to the chance of a face (N, ...) and its geometry (N, ..., 4 or 14), on the CPU.

        P-Net answers for a grid of windows. The geometry is four corrections to the window's sides and,
        from O-Net, five landmarks' x and then their y, all as fractions of the window.
        """
        weights, count = self._weights, len(images)
        x = images.to(self._device, non_blocking=True)
        if x.is_cuda and count > 1:  # cuDNN takes far longer to plan for a new shape than to run it.
            x = functional.pad(x, (0,) * 7 + (-count % _CUDA_BATCH_STEP,))
        x = ((x - 127.5) / 128).permute(0, 3, 1, 2)
        for layer, pool in enumerate(self._pools, 1):
            x = functional.conv2d(x, weights[f"conv{layer}.weight"], weights[f"conv{layer}.bias"])
            x = functional.prelu(x, weights[f"prelu{layer}.weight"])
            if pool:
                x = functional.max_pool2d(x, pool, 2, ceil_mode=True)
        layer += 1
        if f"dense{layer}.weight" in weights:
            x = x.permute(0, 3, 2, 1).flatten(1)
            x = functional.linear(x, weights[f"dense{layer}.weight"], weights[f"dense{layer}.bias"])
            x = functional.prelu(x, weights[f"prelu{layer}.weight"])
        else:
            x = x.permute(0, 2, 3, 1)
        out = functional.linear(x, *self._output)[:count].cpu()
        return (out[..., 1] - out[..., 0]).sigmoid(), out[..., 2:]
