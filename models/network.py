"""What every network with a weights file has in common."""

from typing import Any, ClassVar

from torch import nn


class Network(nn.Module):
    """A module that can be rebuilt from its architecture's name and its constructor's arguments."""

    architecture: ClassVar[str]

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments

    def quantise(self) -> None:
        """Change over to int8, for one image at a time on the CPU. A network that cannot stays in fp32."""
