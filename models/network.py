"""What every network with a weights file has in common."""

from typing import Any, ClassVar

from torch import nn


class Network(nn.Module):
    """A module that can be rebuilt from its architecture's name and its constructor's arguments."""

    architecture: ClassVar[str]

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments
