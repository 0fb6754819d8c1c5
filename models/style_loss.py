"""The loss of Chen, Tan and Wong (2018), section 4.3, with its gradient."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .vgg import Vgg

ACROSS = 18  # Cells of the grid.
_COMPONENTS = np.s_[8:14, 7:11]  # The cells from the eyes to the mouth.
# The last two layers have few places to average over, so their gradients are large and erratic.
LAYER_WEIGHTS = (1.0, 1.0, 1.0, 0.5, 0.05)


def _gram(features: Tensor) -> Tensor:
    """(N, ..., C) to float32 (N, C, C): Eq. 1, over the number of places."""
    rows = features.flatten(1, -2)
    return (rows.mT @ rows).float() / rows.shape[1]


def _components(features: Tensor) -> Tensor:
    """A view of that part of feature maps (N, H, H, C)."""
    cell, (rows, columns) = features.shape[1] // ACROSS, _COMPONENTS
    return features[:, rows.start * cell : rows.stop * cell, columns.start * cell : columns.stop * cell]


def target_grams(columns: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """One face's pyramid columns, (324, side, side, C) at each layer, to its two Gram matrices there."""
    return [
        (_gram(cells[None]), _gram(cells.unflatten(0, (ACROSS, ACROSS))[_COMPONENTS][None]))
        for cells in columns
    ]


def _gram_error(features: Tensor, target: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """A layer's term of Eq. 5 or 6, and its gradient.

    The error is taken relative to the target, not to the layer's size. Otherwise each layer would count
    by the scale of its features, which differs from one release of VGG to the next.
    """
    difference = _gram(features) - target
    factor = weight / target.square().sum((1, 2), keepdim=True)
    rows = features.flatten(1, 2)
    gradient = rows @ (difference * factor * (4 / rows.shape[1])).to(features.dtype)
    return (factor * difference.square()).sum((1, 2)), gradient.view(features.shape)


class StyleLoss:
    """Eq. 3 for a batch of faces. `targets` has each face's `target_grams`."""

    def __init__(
        self,
        vgg: Vgg,
        content: Tensor,
        targets: Sequence[Sequence[tuple[Tensor, Tensor]]],
        weights: tuple[float, float, float],
    ) -> None:
        self._vgg = vgg
        self._content = vgg(content, depth=1)[0].permute(0, 2, 3, 1)
        self._content_weight, self._style_weight, self._component_weight = weights
        self._targets = [
            [torch.cat(grams) for grams in zip(*layer, strict=True)] for layer in zip(*targets, strict=True)
        ]

    def __call__(self, sketches: Tensor) -> tuple[Tensor, Tensor]:
        """Sketches (N, 1, H, H), from 0 for black to 1, to their losses (N, 1) and gradients."""
        with torch.enable_grad():
            sketches = sketches.detach().requires_grad_()
            maps = [features.permute(0, 2, 3, 1) for features in self._vgg(sketches)]
        # These gradients are written out, because autograd would multiply each pair of matrices twice.
        losses, gradients = [], []
        for features, (whole, components), weight in zip(maps, self._targets, LAYER_WEIGHTS, strict=True):
            features = features.detach()
            style, gradient = _gram_error(features, whole, weight * self._style_weight)
            component, local = _gram_error(_components(features), components, weight * self._component_weight)
            _components(gradient).add_(local)
            losses += [style, component]
            gradients.append(gradient)
        difference = (maps[0].detach() - self._content).flatten(1)  # Eq. 4
        factor = self._content_weight / difference.shape[1]
        losses.append(factor * torch.linalg.vector_norm(difference, dim=1, dtype=torch.float32).square())
        gradients[0].view_as(difference).add_(difference, alpha=2 * factor)
        return torch.stack(losses).sum(0)[:, None], torch.autograd.grad(maps, sketches, gradients)[0]
