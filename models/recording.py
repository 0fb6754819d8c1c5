"""Records a function of torch convolutions as an ncnn network, by calling it on a stand-in for its input."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

_MAGIC = 7767517
_FP32 = bytes(4)  # The tag before a layer's main weights.
_FUSED_RELU = {9: 1}


def _raw(weights: Tensor) -> bytes:
    return np.ascontiguousarray(weights.detach().numpy()).tobytes()


@dataclass
class _Layer:
    kind: str
    inputs: Sequence[int]  # Earlier layers, by their places.
    settings: dict[int, int] = field(default_factory=dict)  # By ncnn's numbers: see its operators.md.
    weights: bytes = b""


@dataclass
class Blob:
    """Stands for a (1, C, H, W) tensor. It has just the operations that Limner's networks use."""

    layers: list[_Layer]
    place: int

    @classmethod
    def __torch_function__(
        cls, function: Callable, _: object, args: tuple, kwargs: dict | None = None
    ) -> Any:
        return getattr(cls, function.__name__)(*args, **kwargs or {})

    def _then(self, kind: str, settings: dict[int, int], weights: bytes = b"", *others: "Blob") -> "Blob":
        self.layers.append(_Layer(kind, [blob.place for blob in (self, *others)], settings, weights))
        return Blob(self.layers, len(self.layers) - 1)

    def conv2d(
        self, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0, *_: object
    ) -> "Blob":
        (stride,), (padding,) = set(np.ravel(stride)), set(np.ravel(padding))
        settings = {0: len(weight), 1: weight.shape[2], 3: stride, 4: padding, 5: 1, 6: weight.numel()}
        bias = torch.zeros(len(weight)) if bias is None else bias
        return self._then("Convolution", settings, _FP32 + _raw(weight) + _raw(bias))

    def conv_transpose2d(self, weight: Tensor, bias: Tensor, stride: Sequence[int], *_: object) -> "Blob":
        settings = {0: len(bias), 1: weight.shape[2], 3: stride[0], 5: 1, 6: weight.numel()}
        return self._then("Deconvolution", settings, _FP32 + _raw(weight.transpose(0, 1)) + _raw(bias))

    def relu_(self) -> "Blob":
        self.layers[self.place].settings |= _FUSED_RELU
        return self

    def add_(self, other: "Blob") -> "Blob":
        return self._then("BinaryOp", {0: 0}, b"", other)


def _lines(layers: Sequence[_Layer]) -> Iterator[tuple[str, list[str], list[str], dict[int, int]]]:
    """In ncnn a blob has one reader, so one with more is split first."""
    readers, taken = Counter(place for layer in layers for place in layer.inputs), Counter[int]()
    for place, layer in enumerate(layers):
        taken.update(layer.inputs)
        inputs = [f"{one}.{taken[one]}" if readers[one] > 1 else str(one) for one in layer.inputs]
        yield layer.kind, inputs, [str(place)], layer.settings
        if readers[place] > 1:
            yield "Split", [str(place)], [f"{place}.{copy + 1}" for copy in range(readers[place])], {}


def record(function: Callable[[Any], Any]) -> tuple[str, bytes]:
    """The network's description and its weights, in ncnn's formats."""
    layers = [_Layer("Input", [])]
    function(Blob(layers, 0))
    lines = list(_lines(layers))
    text = [f"{_MAGIC}\n{len(lines)} {sum(len(outputs) for _, _, outputs, _ in lines)}"]
    for number, (kind, inputs, outputs, settings) in enumerate(lines):
        words = [kind, number, len(inputs), len(outputs), *inputs, *outputs]
        text.append(" ".join(map(str, [*words, *(f"{key}={value}" for key, value in settings.items())])))
    return "\n".join(text), b"".join(layer.weights for layer in layers)
