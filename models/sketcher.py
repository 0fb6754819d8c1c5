"""Runs the sketch network, which is the fast engine, or the content network, on aligned faces."""

from collections.abc import Sequence

import numpy as np
import torch

from .allowance import Allowance
from .content_net import ContentNet, planes
from .network import Network
from .precision import for_inference


class Sketcher:
    def __init__(self, network: Network, device: torch.device, dtype: torch.dtype) -> None:
        self._network, self._device = for_inference(network, device, dtype), device
        # Kernels are chosen by shape, so with one size of batch a sketch cannot depend on its neighbours.
        self._batch = Allowance(1 if device.type == "cpu" else 32)

    @torch.inference_mode()
    def __call__(self, faces: Sequence[np.ndarray]) -> list[np.ndarray]:
        """uint8 (2, 250, 200) from `align` to grey uint8 (250, 200)."""
        return self._batch.spend(lambda size: self._drawn(faces, size))

    def _drawn(self, faces: Sequence[np.ndarray], batch_size: int) -> list[np.ndarray]:
        sketches: list[np.ndarray] = []
        for start in range(0, len(faces), batch_size):
            given = torch.from_numpy(np.stack(faces[start : start + batch_size])).to(self._device)
            batch = given[torch.arange(batch_size) % len(given)]
            is_content = isinstance(self._network, ContentNet)
            ink = self._network(planes(batch[:, :1])) if is_content else self._network(batch)[0]
            grey = (255 - 255 * ink[: len(given), 0]).round_().clamp_(0, 255)
            sketches.extend(grey.to(torch.uint8).cpu().numpy())
        return sketches
