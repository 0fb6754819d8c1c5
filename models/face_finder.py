"""Finds faces and their eyes: MTCNN's cascade, with a photo's whole pyramid in one pass."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageOps

from .allowance import Allowance
from .mtcnn import Stage

_WINDOW, _STRIDE = 12, 2  # Of P-Net.
_PYRAMID_STEP = 0.709
_THRESHOLDS = (0.6, 0.7, 0.8)
_THRESHOLD_FOR_MORE = 0.9  # A doubtful second face is usually a tie or a hand.
# A face under a tenth of the largest's height is usually a few dots of a printed halftone.
_SPECK, _THRESHOLD_FOR_SPECKS = 0.1, 0.995
_CROPS_AT_ONCE = 256
_USUAL_SMALLEST = 28  # In pixels. There is too little in a smaller face to draw well.
_MOST_FACES_ACROSS = 100  # Bounds the work on a large scan.
_MOST_STRAY_COLOUR = 6  # In 8-bit levels.
_SKIN_PALETTE = ImageOps.colorize(
    Image.frombytes("L", (256, 1), bytes(range(256))), "black", white=(255, 235, 220), mid=(160, 115, 95)
).tobytes()

Point = tuple[float, float]


@dataclass(frozen=True)
class Face:
    """Positions are in pixels of the upright photo, from its top left corner."""

    box: tuple[float, float, float, float]  # Left, top, right, bottom.
    left_eye: Point  # As seen in the photo.
    right_eye: Point
    mouth: Point
    confidence: float
    page: int = 0

    @property
    def area(self) -> float:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _corrected(boxes: np.ndarray, geometry: np.ndarray) -> np.ndarray:
    return boxes + geometry[:, :4] * np.tile(_sizes(boxes), 2)


def _squared(boxes: np.ndarray) -> np.ndarray:
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, _sizes(boxes).max(1, keepdims=True).clip(2) / 2
    return np.hstack([centres - halves, centres + halves]).round()


def _best_of_overlapping(
    boxes: np.ndarray, scores: np.ndarray, most: float, nested: bool = False
) -> list[int]:
    """Non-maximum suppression. With `nested`, overlap is a share of the smaller box, not of the union."""
    # A halftone print gives tens of thousands of boxes, so each meets only those that start near it.
    order, sizes = np.argsort(boxes[:, 0]), _sizes(boxes)
    reaches = np.inf if nested else sizes[:, 0] / most
    starts, stops = np.searchsorted(boxes[order, 0], [boxes[:, 0] - reaches, boxes[:, 2]]).tolist()
    areas, is_beaten, kept = sizes.prod(1), np.zeros(len(boxes), bool), []
    for best in np.argsort(-scores, kind="stable").tolist():
        if is_beaten[best]:
            continue
        kept.append(best)
        near = order[starts[best] : stops[best]]
        others = boxes[near]
        sides = np.minimum(others[:, 2:], boxes[best, 2:]) - np.maximum(others[:, :2], boxes[best, :2])
        shared = np.maximum(sides[:, 0], 0) * np.maximum(sides[:, 1], 0)
        whole = np.minimum(areas[near], areas[best]) if nested else areas[near] + areas[best] - shared
        is_beaten[near[shared > most * whole]] = True
    return kept


def _pack_pyramid(image: Image.Image, scale: float) -> tuple[Image.Image, np.ndarray]:
    """Every level on one canvas, and each one's place as (left, top, width, height)."""
    places: list[tuple[int, int, int, int]] = []
    left = top = right = 0
    while round(min(image.size) * scale, 6) >= _WINDOW:
        width, height = round(image.width * scale), round(image.height * scale)
        if places and top + height > places[0][3]:  # Start a new column.
            left, top = right, 0
        places.append((left, top, width, height))
        top, right = top + height + height % _STRIDE, max(right, left + width + width % _STRIDE)
        scale *= _PYRAMID_STEP
    # Rounded up, because the convolution library compiles a kernel for each new shape.
    canvas = Image.new("RGB", (right + -right % 16, places[0][3] + -places[0][3] % 16))
    level = image
    for index, (left, top, width, height) in enumerate(places):
        level = (image if index < 2 else level).resize((width, height), Image.Resampling.BOX)
        canvas.paste(level, (left, top))
    return canvas, np.array(places)


def _is_monochrome(image: Image.Image) -> bool:
    """Whether the colours lie near one line, as in grey, sepia and other toned prints."""
    if image.mode == "L":
        return True
    colours = np.asarray(image.resize((24, 24), Image.Resampling.NEAREST), float).reshape(-1, 3)
    return np.linalg.eigvalsh(np.cov(colours.T))[:2].sum() < _MOST_STRAY_COLOUR**2


def _skin_toned(image: Image.Image) -> Image.Image:
    """MTCNN learnt from colour photos, and misses far fewer faces in a print that looks like one."""
    toned = ImageOps.autocontrast(image.convert("L"), cutoff=1)
    toned.putpalette(_SKIN_PALETTE)
    return toned.convert("RGB")


class FaceFinder:
    def __init__(self, device: torch.device, smallest: int | None = None) -> None:
        """Faces whose box is under `smallest` pixels high are left out. By default it suits each photo."""
        self._smallest, self._crops = smallest, Allowance(_CROPS_AT_ONCE)
        self._pnet, self._rnet, self._onet = (Stage(name, device) for name in ("pnet", "rnet", "onet"))

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> list[Face]:
        """The faces in a grey or RGB photo, largest first."""
        if self._smallest is None:
            return self._search(image, max(_USUAL_SMALLEST, max(image.size) / _MOST_FACES_ACROSS))
        # A window is nearer to a face's width than to its height.
        faces = self._search(image, max(_WINDOW, 0.7 * self._smallest))
        return [face for face in faces if face.box[3] - face.box[1] >= self._smallest]

    def _search(self, image: Image.Image, smallest: float) -> list[Face]:
        if min(image.size) < smallest:
            return []
        if _is_monochrome(image) and (faces := self._find(_skin_toned(image), smallest)):
            return faces
        return self._find(image, smallest)

    def _find(self, image: Image.Image, smallest: float) -> list[Face]:
        boxes = self._propose(image, _WINDOW / smallest)

        boxes, scores, geometry = self._judge(self._rnet, image, boxes, 24, _THRESHOLDS[1])
        boxes = _squared(_corrected(boxes, geometry))
        boxes = boxes[_best_of_overlapping(boxes, scores, 0.7)]

        windows, scores, geometry = self._judge(self._onet, image, boxes, 48, _THRESHOLDS[2])
        boxes = _corrected(windows, geometry)
        fractions = geometry[:, 4:].reshape(-1, 2, 5).transpose(0, 2, 1)
        marks = windows[:, None, :2] + fractions * _sizes(windows)[:, None]
        kept = _best_of_overlapping(boxes, scores, 0.7, nested=True)
        kept[1:] = [index for index in kept[1:] if scores[index] >= _THRESHOLD_FOR_MORE]
        heights = _sizes(boxes)[:, 1]
        speck = _SPECK * heights[kept].max(initial=0)
        kept = [index for index in kept if heights[index] > speck or scores[index] >= _THRESHOLD_FOR_SPECKS]
        inside = boxes.clip(0, image.size * 2)
        return [
            Face(
                tuple(inside[index].tolist()),
                tuple(marks[index, 0].tolist()),
                tuple(marks[index, 1].tolist()),
                tuple(marks[index, 3:].mean(0).tolist()),
                float(scores[index]),
            )
            for index in sorted(kept, key=lambda index: -_sizes(inside)[index].prod())
        ]

    def _propose(self, image: Image.Image, scale: float) -> np.ndarray:
        canvas, places = _pack_pyramid(image, scale)
        scores, geometry = (part[0].numpy() for part in self._pnet(torch.from_numpy(np.array(canvas))[None]))
        proposals, chances = [], []
        for left, top, width, height in places:
            # Only windows that lie wholly on this level.
            rows = slice(top // _STRIDE, (top + height - _WINDOW + 1) // _STRIDE + 1)
            columns = slice(left // _STRIDE, (left + width - _WINDOW + 1) // _STRIDE + 1)
            found = np.nonzero(scores[rows, columns] >= _THRESHOLDS[0])
            corners = np.stack(found[::-1], 1) * _STRIDE
            windows = np.hstack([corners, corners + _WINDOW]) * np.tile(
                np.divide(image.size, (width, height)), 2
            )
            kept = _best_of_overlapping(windows, scores[rows, columns][found], 0.5)
            proposals.append(_corrected(windows, geometry[rows, columns][found])[kept])
            chances.append(scores[rows, columns][found][kept])
        boxes = _squared(np.concatenate(proposals))
        return boxes[_best_of_overlapping(boxes, np.concatenate(chances), 0.7)]

    def _judge(
        self, stage: Stage, image: Image.Image, boxes: np.ndarray, side: int, threshold: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The boxes that pass a stage, with their scores and geometry."""
        strip = Image.new("RGB", (side, side * len(boxes)))
        for index, box in enumerate(boxes.astype(int).tolist()):
            strip.paste(image.crop(box).resize((side, side), Image.Resampling.BILINEAR), (0, index * side))
        crops = np.array(strip).reshape(-1, side, side, 3)
        answers = self._crops.spend(
            lambda size: [stage(part) for part in torch.from_numpy(crops).split(size)]
        )
        scores, geometry = (torch.cat(parts).numpy() for parts in zip(*answers, strict=True))
        passed = scores >= threshold
        return boxes[passed], scores[passed], geometry[passed]
