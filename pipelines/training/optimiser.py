"""Muon for a generator's inner convolutions, Adam for everything else; or Adam or Adadelta throughout."""

from typing import Any

import torch
from torch import Tensor, nn

from .muon import Muon

_ENDS = {"head", "tail"}


class Optimiser:
    def __init__(self, network: nn.Module, kind: str) -> None:
        self._network = network
        kernels: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            is_inner = kind == "muon" and parameter.ndim == 4 and not _ENDS & set(name.split("."))
            (kernels if is_inner else others).append(parameter)
        self._parts: list[torch.optim.Optimizer] = [Muon(kernels)] if kernels else []
        if kind == "adadelta":
            self._parts.append(torch.optim.Adadelta(others))
        else:
            self._parts.append(torch.optim.Adam(others, betas=(0.9, 0.99), fused=True))

    def step(self, learning_rate: float) -> None:
        """Follow the gradients, then clear them."""
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, error_if_nonfinite=True)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = learning_rate
            part.step()
        self._network.zero_grad()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
