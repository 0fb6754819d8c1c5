"""FCGAN's generator as published (Huang, Chen, Wu and Lin, 2017, section 3.1), but for its residual."""

from torch import Tensor, nn

from .generator import Generator, bicubic
from .hourglass import Hourglass, centred


class PaperGenerator(Generator):
    architecture = "paper-generator"
    stride = 16

    def __init__(self, width: int = 64) -> None:
        super().__init__(width=width)
        self.body = Hourglass(3, [width * times for times in (1, 2, 4, 8, 8, 8)])
        for parameter in self.body.tail.parameters():
            nn.init.zeros_(parameter)

    def forward(self, small: Tensor) -> Tensor:
        missing = 127.5 * self.body(centred(bicubic(small)).expand(-1, 3, -1, -1))
        return missing.mean(1, keepdim=True) if small.shape[1] == 1 else missing
