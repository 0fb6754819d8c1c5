"""Muon (Jordan et al., 2024) for convolution kernels.

torch's own takes only matrices, and works in bf16 even on a CPU that has to emulate it. There it costs
three times as much as the rest of a step.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from ...models.precision import fastest_dtype

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.1
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


def _orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns), with each one's singular values brought near 1 by Newton-Schulz iteration."""
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    matrices = matrices.to(fastest_dtype(matrices.device, training=True))
    for _ in range(_ITERATIONS):
        grams = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(grams, grams, grams, beta=b, alpha=c), matrices, beta=a
        )
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Sequence[Tensor]) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        super().__init__([{"params": alike} for alike in by_shape.values()], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels, rate = group["params"], group["lr"]
            gradients = torch.stack([kernel.grad for kernel in kernels])
            momentum = self.state[kernels[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalised(gradients.lerp_(momentum, _MOMENTUM).flatten(2))
            # To the size of Adam's updates, so that one learning rate serves both (Liu et al., 2025).
            scale = 0.2 * max(updates.shape[1:]) ** 0.5
            for kernel, update in zip(kernels, updates.reshape_as(gradients), strict=True):
                kernel.mul_(1 - rate * _WEIGHT_DECAY).sub_(update, alpha=rate * scale)
