"""Keeps the U-Nets' ReLUs alive.

With no normalisation, training pushes the deep levels' inputs below zero for good. Those units cost as
much time as any other, and add nothing.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from ...models.unet import ResidualBlock

_LOWEST_MEAN, _WEIGHT = -1.5, 0.01  # The first is in standard deviations of the unit's own input.


def _penalty(inputs: Tensor) -> Tensor:
    # A copy, as the ReLU works in place; and of a quarter of the places, which is enough.
    variance, mean = torch.var_mean(inputs[..., ::2, ::2].to(torch.float32, copy=True), (0, 2, 3))
    return _WEIGHT * (_LOWEST_MEAN - mean / (variance + 1e-6).sqrt()).relu().square().mean()


@contextmanager
def dying_penalties(network: nn.Module) -> Iterator[list[Tensor]]:
    """Gains a loss for each residual block that runs inside the `with`."""
    penalties: list[Tensor] = []
    with ExitStack() as hooks:
        for block in network.modules():
            if isinstance(block, ResidualBlock):
                hook = block.first.register_forward_hook(lambda *call: penalties.append(_penalty(call[-1])))
                hooks.enter_context(hook)
        yield penalties
