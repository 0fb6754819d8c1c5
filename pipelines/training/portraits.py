"""The sketch and content networks' examples: an aligned face, where the person is in it, and what to draw."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageFilter

from ...models.alignment import FRAME, align, placement, warp
from ...models.face_finder import FaceFinder
from ...models.sketch_net import FACE_AREA
from ...models.studio import inked_person
from ..errors import PhotoError
from ..scans import clean_sketch

PAIRS = "two readable pairs of photo and sketch"  # The least that a training needs.


@dataclass(frozen=True)
class Portrait:
    """Grey images of the frame's size."""

    photo: Image.Image
    covered: Image.Image  # White where the photo reaches.
    person: Image.Image  # White on the person.
    sketch: Image.Image
    detail: float = 1  # The source's pixels for each of the frame's.


def to_ink(sketch: Image.Image) -> torch.Tensor:
    """(1, H, W), where 0 is paper and 1 is black."""
    return 1 - torch.from_numpy(np.array(sketch))[None] / 255


def _blurred(image: Image.Image, radius: float) -> np.ndarray:
    return np.asarray(image.filter(ImageFilter.GaussianBlur(radius)), np.float32) / 255


def _from_ink(ink: np.ndarray) -> Image.Image:
    return Image.fromarray((255 - 255 * ink).round().clip(0, 255).astype(np.uint8))


def from_pair(photo: Image.Image, sketch: Image.Image, mask: Image.Image | None = None) -> Portrait:
    """A photo and an artist's sketch of it, both aligned already."""
    grey, covered = map(Image.fromarray, align(photo.convert("L"), None))
    sketch = clean_sketch(sketch)
    if mask is None:
        return Portrait(grey, covered, Image.fromarray(inked_person(np.asarray(sketch))), sketch)
    person = mask.convert("L").resize(FRAME)
    # Marks far from the person are the scan's edges, which a network would learn to draw.
    ink = to_ink(sketch)[0].numpy() * (_blurred(person, 7) * 25).clip(0, 1)
    return Portrait(grey, covered, person, _from_ink(ink))


def from_photo(photo: Image.Image, mask: Image.Image, finder: FaceFinder) -> Portrait:
    """A photo that nobody drew, with a guide for a sketch."""
    faces = finder(photo)
    if not faces:
        raise PhotoError("no face was found")
    grey, covered = map(Image.fromarray, align(photo.convert("L"), faces[0]))
    origin, step = placement(faces[0])
    person = warp(mask.convert("L").resize(photo.size), origin, step)
    if np.asarray(person)[FACE_AREA].mean() < 0.97 * 255:
        raise PhotoError("its mask misses the face")
    return Portrait(grey, covered, person, _guide(grey, covered, person), abs(step))


def _guide(photo: Image.Image, covered: Image.Image, person: Image.Image) -> Image.Image:
    """Where an artist would put lines and shade. It has no strokes: the stroke loss asks for those."""
    face = np.asarray(photo, np.float32)[FACE_AREA] / 255
    deepest, lit = np.percentile(face, [1, 65]).tolist()
    depth = max(lit - deepest, 0.12)

    def within_person(radius: float) -> np.ndarray:
        only = Image.composite(photo, Image.new("L", FRAME), person)
        return (_blurred(only, radius) + 0.02 * lit) / (_blurred(person, radius) + 0.02)

    sharp, near, wide = within_person(0.9), within_person(2.2), within_person(6)
    graininess = np.percentile(np.abs(near - sharp)[FACE_AREA], 35)
    valleys = 2.6 * (near - sharp - 1.7 * graininess) + 0.7 * (wide - sharp)
    y, x = np.ogrid[: FRAME[1], : FRAME[0]]
    eyes = np.exp(
        -((((abs(x - 100) - 25) / 13) ** 2 + ((y - 125) / 7) ** 2) ** 2)
    )  # An artist stresses them.
    nose_and_lips = np.exp(-((((x - 100) / 30) ** 2 + ((y - 172) / 26) ** 2) ** 2))
    lines = (
        valleys * (1 + 0.9 * eyes + 0.35 * nose_and_lips) / (depth * 0.7 + 0.3 * (near - deepest).clip(0.05))
    ).clip(0)

    # Dark hair is shaded fully, shadows on the face and dark clothes only lightly.
    off_face = (np.hypot((x - 100) / 48, (y - 148) / 62) * 4 - 3.2).clip(0, 1)
    weight = (0.34 + 0.32 * off_face + 0.2 * eyes) * np.interp(y, [175, 225], [1, 0.5])
    shade = weight * (((lit - within_person(1.5)) / depth - 0.1) / 0.9).clip(0, 1) ** 1.4

    inside = _blurred(person, 0.9)
    away_from_edge = (_blurred(covered, 2.5) * 10 - 9).clip(0, 1)
    outline = 0.5 * (4 * inside * (1 - inside)) ** 3 * np.hypot(*np.gradient(inside)).clip(0, 0.2) * 5
    marks = (1 - (1 - 0.8 * np.tanh(lines)) * (1 - shade)) * inside
    return _from_ink(1.12 * np.maximum(marks, outline * away_from_edge))
