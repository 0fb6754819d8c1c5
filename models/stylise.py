"""Takes a content image to a sketch in few evaluations: from a start that has strokes, in well-scaled steps.

Images are float (N, 1, 288, 288), from 0 for black to 1.
"""

from torch import Tensor, zeros_like

from .blur import blurred
from .lbfgs import minimise
from .style_loss import ACROSS, StyleLoss

STROKE_MARGIN = 5  # The reach of the blur that tells strokes from shading.
_FIRST_STEP = 0.03


def _shading(images: Tensor) -> Tensor:
    return blurred(images, 2.0, STROKE_MARGIN)


def _joined(patches: Tensor) -> Tensor:
    inner = patches[:, 0, STROKE_MARGIN:-STROKE_MARGIN, STROKE_MARGIN:-STROKE_MARGIN]
    side = ACROSS * inner.shape[1]
    return inner.unflatten(0, (-1, ACROSS, ACROSS)).transpose(2, 3).reshape(-1, 1, side, side)


def with_strokes(content: Tensor, patches: Tensor) -> Tensor:
    """The content image with the fine detail of the matched sketch patches, (N * 324, 1, 26, 26).

    Their shading is left behind, so the grid does not show, and where the content is blank so are they.
    """
    shading = _joined(_shading(patches))
    strength = ((1.01 - content) / (1.05 - shading)).clamp_(max=1.3)
    return (content + strength * (_joined(patches) - shading)).clamp_(0, 1)


def stylise(loss: StyleLoss, start: Tensor, evaluations: int) -> Tensor:
    # On blank paper and from pixel to pixel the loss curves so sharply that plain L-BFGS barely moves.
    # So it works on a change that is smoothed, and scaled by the ink that is there.
    freedom = 2 * (1.02 - _shading(start)).clamp_(max=0.5)

    def smoothed(images: Tensor) -> Tensor:
        return blurred(images.view_as(start), 0.9, reach=2)

    def objective(change: Tensor) -> tuple[Tensor, Tensor]:
        losses, gradient = loss(start + freedom * smoothed(change))
        return losses, smoothed(freedom * gradient).flatten(1)

    return start + freedom * smoothed(
        minimise(objective, zeros_like(start).flatten(1), evaluations, _FIRST_STEP)
    )
