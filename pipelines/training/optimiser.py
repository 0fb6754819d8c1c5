"""Muon for a generator's inner convolutions, Adam for everything else; or Adam or Adadelta throughout."""

from typing import Any

import torch
from torch import Tensor, nn

_ENDS = {"head", "tail"}


def _as_matrix(kernel: Tensor) -> Tensor:
    """A 2-D view of a channels-last kernel. torch's Muon takes only matrices."""
    return kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1)


class Optimiser:
    def __init__(self, network: nn.Module, kind: str) -> None:
        self._network = network
        self._kernels: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            is_inner = kind == "muon" and parameter.ndim == 4 and not _ENDS & set(name.split("."))
            (self._kernels if is_inner else others).append(parameter)
        self._matrices = [_as_matrix(kernel) for kernel in self._kernels]
        self._parts: list[torch.optim.Optimizer]
        if kind == "adadelta":
            self._parts = [torch.optim.Adadelta(others)]
        else:
            self._parts = [torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)]
        if self._matrices:
            self._parts.append(
                torch.optim.Muon(self._matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, learning_rate: float) -> None:
        """Follow the gradients, then clear them."""
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, error_if_nonfinite=True)
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()
        self._network.zero_grad()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
