"""How far a sketch is from the wanted one, in tone and in the kind of its strokes.

Sketches are (N, 1, H, W), where 0 is paper and 1 is black.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .vgg import Vgg

_CELLS_ACROSS = 3
_LAYER_WEIGHTS = (0.25, 0.35, 0.4)
_UNPAIRED_WEIGHT, _POOLED_WEIGHT = 0.7, 3.0


def tone_error(made: Tensor, wanted: Tensor) -> Tensor:
    """L1 over cells of 2 to 8 pixels. Single pixels are left free: strokes never fall in the same place."""
    difference, errors = made - wanted, []
    for _ in range(3):
        difference = functional.avg_pool2d(difference, 2)
        errors.append(difference.abs().mean())
    return torch.stack(errors).mean()


def _cell_grams(features: Tensor) -> Tensor:
    """Square maps (N, C, H, H) to each cell's Gram matrix: (N * cells, C * C)."""
    count, channels, side, _ = features.shape
    cell = side // _CELLS_ACROSS
    grid = features.permute(0, 2, 3, 1).reshape(count, _CELLS_ACROSS, cell, _CELLS_ACROSS, cell, channels)
    cells = grid.transpose(2, 3).reshape(-1, cell * cell, channels)
    return (cells.mT @ cells).flatten(1).float() / cell**2


def stroke_error(vgg: Vgg, made: Tensor, artists: Tensor, is_pair: Tensor) -> Tensor:
    """The style loss of Gatys et al. (2016), cell by cell, on square crops.

    Where `is_pair` (N,), a cell should be like the artist's cell in the same place. A face that nobody
    drew has no such cell, so it takes the most alike of all the artist's cells in the batch.
    """
    ours, theirs = ([_cell_grams(features) for features in vgg(1 - ink, depth=3)] for ink in (made, artists))
    paired = is_pair.repeat_interleave(_CELLS_ACROSS**2)
    nearest = torch.cdist(ours[1].detach(), theirs[1]).argmin(1)
    targets = torch.where(paired, torch.arange(len(paired), device=paired.device), nearest)
    errors = []
    for weight, our_grams, their_grams in zip(_LAYER_WEIGHTS, ours, theirs, strict=True):
        wanted = their_grams[targets]
        differences = our_grams - wanted
        each = (differences.norm(dim=1) * torch.where(paired, 1, _UNPAIRED_WEIGHT)).mean()
        # Cell by cell, a faint stroke is the safest guess. Over the whole batch it is not.
        pooled = (differences * paired[:, None]).mean(0).norm()
        errors.append(weight * (each + _POOLED_WEIGHT * pooled) / wanted.norm(dim=1).mean())
    return torch.stack(errors).sum()
