"""Cuts a face into the frame of the CUFS sketches: 200x250, with the eyes at (75, 125) and (125, 125)."""

import math

import numpy as np
from PIL import Image

from .face_finder import Face

FRAME = (200, 250)
EYE_MIDPOINT, EYE_DISTANCE = complex(100, 125), 50
# A turned head's eyes are close together. Spreading them to 50 pixels would push its chin off the frame.
_LEAST_EYE_DISTANCE_PER_MOUTH_DISTANCE = 0.7


def region(image: Image.Image, origin: complex, step: complex) -> tuple[int, int, int, int]:
    """The box of the image that the frame shows."""
    corners = origin + step * np.array([0, FRAME[0], FRAME[1] * 1j, complex(*FRAME)])
    left, top = (max(0, math.floor(values.min())) for values in (corners.real, corners.imag))
    right = max(left + 1, min(image.width, math.ceil(corners.real.max())))
    return left, top, right, max(top + 1, min(image.height, math.ceil(corners.imag.max())))


def warp(image: Image.Image, origin: complex, step: complex) -> Image.Image:
    """The frame whose point z shows the image's point `origin + step * z`. Black beyond the image."""
    if abs(step) > 1:  # Pillow's transform only samples, so reduce first or fine detail aliases.
        box = region(image, origin, step)
        part = image.crop(box)
        image = part.resize([math.ceil(side / abs(step)) for side in part.size], Image.Resampling.LANCZOS)
        across, down = np.divide(image.size, part.size)
        origin -= complex(*box[:2])
    else:
        across = down = 1
    matrix = (
        *(across * value for value in (step.real, -step.imag, origin.real)),
        *(down * value for value in (step.imag, step.real, origin.imag)),
    )
    return image.transform(FRAME, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)


def placement(face: Face) -> tuple[complex, complex]:
    """The `origin` and `step` that put a face's eyes in place."""
    left, right, mouth = complex(*face.left_eye), complex(*face.right_eye), complex(*face.mouth)
    middle, across = (left + right) / 2, right - left
    least = _LEAST_EYE_DISTANCE_PER_MOUTH_DISTANCE * abs(mouth - middle)
    if abs(across) < least:
        across = least * (across / abs(across) if across.real > least / 2 else 1)
    step = across / EYE_DISTANCE
    return middle - step * EYE_MIDPOINT, step


def align(grey: Image.Image, face: Face | None) -> np.ndarray:
    """uint8 (2, 250, 200): the face in grey, and 255 where the photo covers the frame.

    Without a `face`, the photo is taken to be the frame already, at any resolution.
    """
    if face is None:
        frame = np.asarray(grey.resize(FRAME, Image.Resampling.LANCZOS))
        return np.stack([frame, np.full_like(frame, 255)])
    return framed(grey, *placement(face))


def framed(grey: Image.Image, origin: complex, step: complex) -> np.ndarray:
    across = origin + step * (np.arange(FRAME[0]) + 0.5)
    down = step * 1j * (np.arange(FRAME[1])[:, None] + 0.5)
    x, y = across.real + down.real, across.imag + down.imag
    covered = (x >= 0) & (x < grey.width) & (y >= 0) & (y < grey.height)
    return np.stack([np.asarray(warp(grey, origin, step)), covered * np.uint8(255)])
