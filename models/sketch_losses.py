"""How far a sketch is from the wanted one, in tone and in the kind of its strokes.

Sketches are (N, 1, H, W), where 0 is paper and 1 is black.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .resnet import ResnetStages

CELL = 32  # In pixels. Strokes are compared over cells of this side.
_LAYER_WEIGHTS = (0.25, 0.3, 0.45)
_POOLED_WEIGHT = 2.0


def tone_error(made: Tensor, wanted: Tensor) -> Tensor:
    """L1 over cells of 2 to 8 pixels. Single pixels are left free: strokes never fall in the same place."""
    difference, errors = made - wanted, []
    for _ in range(3):
        difference = functional.avg_pool2d(difference, 2)
        errors.append(difference.abs().mean())
    return torch.stack(errors).mean()


def lattice_error(made: Tensor) -> Tensor:
    """The strength of any regular pattern of period 2. ResNet's strides hide it, and print shows it."""
    blurred = functional.avg_pool2d(functional.avg_pool2d(made, 2, 1), 2, 1)
    phases = functional.pixel_unshuffle(made[..., 1:-1, 1:-1] - blurred, 2)
    return functional.avg_pool2d(phases, 8).abs().mean()


def moments(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and covariance of (N, C)."""
    mean = vectors.mean(0)
    centred = vectors - mean
    return mean.double(), (centred.T @ centred).double() / (len(vectors) - 1)


def frechet_distance(fixed: tuple[Tensor, Tensor], other: tuple[Tensor, Tensor]) -> Tensor:
    """Between two Gaussians, each given by its `moments`. Gradients may flow to `other`."""
    values, vectors = torch.linalg.eigh(fixed[1])
    root = vectors * values.clamp(min=0).sqrt()
    overlap = torch.linalg.eigvalsh(root.T @ other[1] @ root).clamp(min=1e-12).sqrt().sum()
    return (fixed[0] - other[0]).square().sum() + torch.trace(fixed[1] + other[1]) - 2 * overlap


def _cells(features: Tensor, across: int) -> Tensor:
    """(N, C, H, W) to each cell's vectors: (N * cells, places, C)."""
    count, channels, _, width = features.shape
    side = width // across
    grid = features.permute(0, 2, 3, 1).reshape(count, -1, side, across, side, channels)
    return grid.transpose(2, 3).reshape(-1, side * side, channels).float()


def _summaries(cells: Tensor) -> Tensor:
    """Each channel's mean and root mean square in each cell."""
    return torch.cat([cells.mean(1), (cells.square().mean(1) + 1e-5).sqrt()], 1)


def stroke_error(resnet: ResnetStages, made: Tensor, artists: Tensor, is_pair: Tensor) -> Tensor:
    """How unlike the artist's the strokes are, cell by cell and all together. Sides are multiples of `CELL`.

    Where `is_pair` (N,), a cell should be like the artist's cell in the same place. A face that nobody
    drew has no such cell, so it takes the most alike of all the artist's cells in the batch.
    """
    across = made.shape[3] // CELL
    ours, theirs = ([_cells(maps, across) for maps in resnet(1 - ink)] for ink in (made, artists))
    paired = is_pair.repeat_interleave(len(ours[0]) // len(made))
    with torch.autocast(made.device.type, enabled=False):
        nearest = torch.cdist(_summaries(ours[-1].detach()), _summaries(theirs[-1])).argmin(1)
        targets = torch.where(paired, torch.arange(len(paired), device=paired.device), nearest)
        errors = []
        for group in (paired, ~paired):
            if not (chosen := group.nonzero()[:, 0]).numel():
                continue
            for weight, our_cells, their_cells in zip(_LAYER_WEIGHTS, ours, theirs, strict=True):
                error = _unlikeness(our_cells.index_select(0, chosen), their_cells[targets[chosen]])
                errors.append(weight * group.float().mean() * error)
    return torch.stack(errors).sum()


def _unlikeness(cells: Tensor, wanted: Tensor) -> Tensor:
    aim = moments(wanted.flatten(0, 1))
    each = (_summaries(cells) - _summaries(wanted)).norm(dim=1).mean()
    # Cell by cell, a faint stroke is the safest guess. Over all of them it is not.
    pooled = (frechet_distance(aim, moments(cells.flatten(0, 1))).clamp(min=0) + 1e-6).sqrt()
    return ((each + _POOLED_WEIGHT * pooled) / (aim[1].trace() + 1e-3).sqrt()).float()
