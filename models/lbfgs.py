"""L-BFGS (Nocedal, 1980) for a batch of separate problems. torch's would treat the batch as one."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

_MEMORY = 20


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(1, keepdim=True)


def _direction(gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]], scale: Tensor) -> Tensor:
    """The two-loop recursion."""
    direction, shares = gradient, []
    for moved, turned, inverse in reversed(history):
        shares.append(inverse * _dot(moved, direction))
        direction = direction - shares[-1] * turned
    direction = direction * scale
    for moved, turned, inverse in history:
        direction = direction + (shares.pop() - inverse * _dot(turned, direction)) * moved
    return direction


def minimise(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]], start: Tensor, evaluations: int, first_step: float
) -> Tensor:
    """The best point that each row of `start` (N, D) reaches.

    `objective` gives losses (N, 1) and gradients (N, D). `first_step` is the first move's root mean square.
    There is no line search: a move that fails still teaches the curvature, and the next is half as long.
    """
    point = start
    loss, gradient = objective(point)
    scale = first_step / gradient.square().mean(1, keepdim=True).sqrt().clamp(min=1e-20)
    length = torch.ones_like(loss)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_MEMORY)
    for _ in range(evaluations - 1):
        moved = -length * _direction(gradient, history, scale)
        new_loss, new_gradient = objective(point + moved)
        turned = new_gradient - gradient
        curvature = _dot(moved, turned)
        is_convex, is_better = curvature > 1e-12, new_loss < loss
        history.append((moved, turned, torch.where(is_convex, 1 / curvature, 0)))
        scale = torch.where(is_convex, curvature / _dot(turned, turned), scale)
        point = torch.where(is_better, point + moved, point)
        gradient = torch.where(is_better, new_gradient, gradient)
        loss, length = torch.where(is_better, new_loss, loss), torch.where(is_better, 1, length / 2)
    return point
