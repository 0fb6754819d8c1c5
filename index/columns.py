"""Pyramid columns (section 4.2): the parts of a sketch's feature maps that lie over one of its patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .grid import ACROSS, CELLS, PATCH, cut


@dataclass(frozen=True)
class Layer:
    """One feature map, cut into cells, at a byte a value."""

    levels: np.ndarray  # uint8 (324, side, side, C)
    steps: np.ndarray  # float32 (C,): what one level is worth.

    @classmethod
    def of(cls, features: np.ndarray) -> "Layer":
        """From float32 (H, H, C), taken after a ReLU."""
        steps = features.max((0, 1)).clip(1e-6) / 255
        return cls(cut((features / steps).round().astype(np.uint8)), steps)


@dataclass(frozen=True)
class Pair:
    photo: np.ndarray  # uint8 (288, 288)
    sketch: np.ndarray  # uint8 (288, 288)
    # relu2_1 to relu5_1. relu1_1 is larger than these together, and is quickly made from the sketch.
    layers: list[Layer]


def matched_columns(pairs: Sequence[Pair], matches: np.ndarray) -> list[np.ndarray]:
    """For a face's 324 matches, each stored layer as float32 (324, side, side, C)."""
    places = [(pairs[pair].layers, cell) for pair, cell in zip(*np.divmod(matches, CELLS), strict=True)]
    return [
        np.stack([layers[depth].levels[cell] * layers[depth].steps for layers, cell in places])
        for depth in range(len(pairs[0].layers))
    ]


def matched_patches(pairs: Sequence[Pair], matches: np.ndarray, margin: int, beyond: float) -> np.ndarray:
    """The matched sketch patches with `margin` pixels around each, as float32 (324, side, side) in levels.

    Pixels outside the frame are `beyond`.
    """
    side = PATCH + 2 * margin
    owners, cells = np.divmod(matches, CELLS)
    padded = {
        owner: np.pad(pairs[owner].sketch.astype(np.float32), margin, constant_values=beyond)
        for owner in set(owners)
    }
    corners = zip(owners, cells // ACROSS * PATCH, cells % ACROSS * PATCH, strict=True)
    return np.stack([padded[owner][top : top + side, left : left + side] for owner, top, left in corners])
