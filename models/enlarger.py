"""Runs the generator on photos of any size: large ones in tiles, small ones in batches."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from .allowance import Allowance
from .compact_generator import CompactGenerator
from .generator import SCALE, Generator, bicubic
from .paper_generator import PaperGenerator
from .precision import for_inference

GENERATORS: tuple[type[Generator], ...] = (CompactGenerator, PaperGenerator)
# Context on each inner side of a tile. The network's true reach is longer, but too faint to show.
_MARGIN = 24
_SMALLEST_TILE = 64


@dataclass(frozen=True)
class _Span:
    """Along one axis, the pixels that a tile sees and those of them that it answers for."""

    seen: slice
    kept: slice

    @property
    def in_result(self) -> slice:
        return slice(self.kept.start * SCALE, self.kept.stop * SCALE)

    @property
    def in_tile(self) -> slice:
        return slice((self.kept.start - self.seen.start) * SCALE, (self.kept.stop - self.seen.start) * SCALE)


def _spans(length: int, longest: int) -> Iterator[_Span]:
    count = math.ceil(length / longest)
    # With the margin, tiles start on the grid of JPEG's blocks and of the compact generator's stride.
    step = math.ceil(length / count / 16) * 16
    for start in range(0, length, step):
        stop = min(start + step, length)
        yield _Span(slice(max(0, start - _MARGIN), min(length, stop + _MARGIN)), slice(start, stop))


class Enlarger:
    def __init__(
        self, generator: Generator, device: torch.device, dtype: torch.dtype, tile: int | None = None
    ) -> None:
        self._generator, self._device = for_inference(generator, device, dtype), device
        # Larger tiles overlap less, but take more memory. On a GPU, each new shape of batch needs new plans.
        self._tile = tile or (640 if device.type == "cpu" else 1024)
        self._batch_pixels = 2**15 if device.type == "cpu" else 2**16
        if dtype == torch.int8:  # In a batch, each photo's rounding would depend on the others.
            self._batch_pixels = 0
        self._pixels = Allowance(max(self._tile**2, self._batch_pixels), least=_SMALLEST_TILE**2)

    def __call__(self, photos: Sequence[np.ndarray]) -> list[np.ndarray]:
        """uint8 (H, W, C) to uint8 (4H, 4W, C), where C is 1 or 3."""
        return self._pixels.spend(
            lambda pixels: self._tiled(
                photos, min(self._tile, math.isqrt(pixels)), min(self._batch_pixels, pixels)
            )
        )

    @torch.inference_mode()
    def _tiled(self, photos: Sequence[np.ndarray], side: int, batch_pixels: int) -> list[np.ndarray]:
        results, by_shape = [], defaultdict(list)
        for photo in photos:
            height, width, channels = photo.shape
            result = np.empty((height * SCALE, width * SCALE, channels), np.uint8)
            results.append(result)
            for rows, columns in product(_spans(height, side), _spans(width, side)):
                tile = self._padded(photo[rows.seen, columns.seen])
                target = result[rows.in_result, columns.in_result]
                by_shape[tile.shape].append((tile, target, (rows.in_tile, columns.in_tile)))

        for (height, width, _), work in by_shape.items():
            count = max(1, batch_pixels // (height * width))
            for start in range(0, len(work), count):
                tiles, targets, parts = zip(*work[start : start + count], strict=True)
                for large, target, part in zip(self._enlarge(np.stack(tiles)), targets, parts, strict=True):
                    target[:] = large[part]
        return results

    def _padded(self, tile: np.ndarray) -> np.ndarray:
        stride = self._generator.stride
        return np.pad(tile, [(0, -tile.shape[0] % stride), (0, -tile.shape[1] % stride), (0, 0)], "edge")

    def _enlarge(self, tiles: np.ndarray) -> np.ndarray:
        small = torch.from_numpy(tiles).to(self._device).permute(0, 3, 1, 2)
        # Whole numbers up to 256 are exact in every float type, so the sum needs no wider one.
        large = self._generator(small).round_().add_(bicubic(small)).clamp_(0, 255)
        return large.to(torch.uint8).permute(0, 2, 3, 1).cpu().numpy()
