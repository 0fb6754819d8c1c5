"""Chooses the format of each output and encodes it."""

import io
from typing import Any

from PIL import Image

from .errors import PhotoError
from .options import FORMATS
from .reader import Photo

MAX_ENLARGED_MEGAPIXELS = 400

_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 92},
    "PNG": {"compress_level": 2},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 92, "method": 2},
    "AVIF": {"quality": 85, "speed": 9},
    "JPEG2000": {},
    "BMP": {},
    "GIF": {},
    "PPM": {},
}
_LONGEST_SIDES = {"JPEG": 65_500, "WEBP": 16_383, "GIF": 65_535, "AVIF": 32_768}
_WITHOUT_ALPHA = ("JPEG", "BMP", "PPM")


def enlarged_format(photo: Photo, wanted: str | None) -> tuple[str, str]:
    """The format to write and, where that is not the source's, the extension to append."""
    kind = wanted.upper() if wanted else photo.format or "PNG"
    if kind not in _OPTIONS:
        kind = "JPEG"
    if photo.alpha and kind in _WITHOUT_ALPHA:
        kind = "PNG"
    return kind, "" if kind == photo.format else FORMATS[kind.lower()]


def why_too_large(photo: Photo, width: int, height: int, wanted: str | None) -> str | None:
    """What stands in the way of an enlargement of this size, if anything does."""
    kind, _ = enlarged_format(photo, wanted)
    if width * height > MAX_ENLARGED_MEGAPIXELS * 10**6:
        return f"not enlarged: {width}x{height} is over the limit of {MAX_ENLARGED_MEGAPIXELS} megapixels"
    if kind in _LONGEST_SIDES and max(width, height) > _LONGEST_SIDES[kind]:
        return (
            f"not enlarged: {width}x{height} is over {kind}'s limit of {_LONGEST_SIDES[kind]} pixels a side"
        )
    return None


def encode(image: Image.Image, kind: str, **metadata: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        image.save(buffer, kind, **_OPTIONS[kind], **metadata)
    except Exception as error:  # Encoders raise errors of every type on odd metadata.
        raise PhotoError(f"cannot be encoded as {kind}: {error}") from error
    return buffer.getvalue()


def encode_sketch(sketch: Image.Image) -> bytes:
    return encode(sketch, "PNG")


def encode_enlargement(enlargement: Image.Image, photo: Photo, wanted: str | None = None) -> bytes:
    kind, _ = enlarged_format(photo, wanted)
    try:
        return encode(enlargement, kind, **photo.metadata.for_saving(kind))
    except PhotoError:
        photo.notes.append(f"EXIF and XMP were left out: {kind} could not hold them")
        return encode(enlargement, kind, icc_profile=photo.metadata.icc_profile)
