"""The paper's 288x288 frame, and its grid of 16x16 patches. Cells are numbered row by row."""

import numpy as np
from PIL import Image

SIDE, PATCH = 288, 16
ACROSS = SIDE // PATCH
CELLS = ACROSS**2


def squared(image: Image.Image) -> np.ndarray:
    """A grey face, stretched to (288, 288)."""
    return np.array(image.resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def cut(picture: np.ndarray) -> np.ndarray:
    """A picture or feature map (H, H, ...) to its cells: (324, H / 18, H / 18, ...)."""
    side, rest = len(picture) // ACROSS, picture.shape[2:]
    return picture.reshape(ACROSS, side, ACROSS, side, *rest).swapaxes(1, 2).reshape(CELLS, side, side, *rest)


def neighbourhoods(radius: int) -> np.ndarray:
    """(324, K): the cells within `radius` rows and columns of each. Some repeat near the edges."""
    span = min(2 * radius + 1, ACROSS)
    places = np.arange(ACROSS)[:, None]
    near = ((places - radius).clip(0) + np.arange(span)).clip(max=(places + radius).clip(max=ACROSS - 1))
    return (near[:, None, :, None] * ACROSS + near[None, :, None, :]).reshape(CELLS, span**2)
