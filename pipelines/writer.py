"""Chooses the format of each output and encodes it."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from .errors import PhotoError
from .metadata import Metadata
from .options import FORMATS, Limits
from .reader import Photo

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
_WITHOUT_METADATA = ("JPEG2000", "BMP", "GIF", "PPM")
_WITHOUT_ALPHA = ("JPEG", "BMP", "PPM")


def enlarged_format(photo: Photo, wanted: str | None) -> tuple[str, str]:
    """The format to write and, where that is not the source's, the extension to append."""
    kind = wanted.upper() if wanted else photo.format or "PNG"
    if photo.later_pages:
        kind = "TIFF"
    if kind not in _OPTIONS:
        kind = "JPEG"
    if photo.alpha and kind in _WITHOUT_ALPHA:
        kind = "PNG"
    return kind, "" if kind == photo.format else FORMATS[kind.lower()]


def why_too_large(photo: Photo, scale: int, wanted: str | None, limits: Limits) -> str | None:
    """What stands in the way of an enlargement, if anything does."""
    (kind, _), width, height = enlarged_format(photo, wanted), photo.width * scale, photo.height * scale
    size = f"{len(photo.pages)} pages of {width}x{height}" if photo.later_pages else f"{width}x{height}"
    if photo.pixel_count * scale**2 > (most := limits.max_enlarged_megapixels) * 10**6:
        return f"not enlarged: {size} is over the limit of {most:g} megapixels"
    if kind in _LONGEST_SIDES and max(width, height) > _LONGEST_SIDES[kind]:
        return f"not enlarged: {size} is over {kind}'s limit of {_LONGEST_SIDES[kind]} pixels a side"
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


def encode_enlargement(pages: Sequence[Image.Image], photo: Photo, wanted: str | None = None) -> bytes:
    (kind, _), (first, *later) = enlarged_format(photo, wanted), pages
    for page, source in zip(later, photo.later_pages, strict=True):
        page.encoderinfo = {"icc_profile": source.metadata.icc_profile}
    more = {"save_all": True, "append_images": later} if later else {}
    if kind in _WITHOUT_METADATA and photo.metadata != Metadata():
        photo.notes.append(f"its profile and captions were left out: they cannot be written to {kind}")
    try:
        return encode(first, kind, **more, **photo.metadata.for_saving(kind))
    except PhotoError:
        photo.notes.append(f"captions and dates were left out: {kind} could not hold them")
        return encode(first, kind, **more, icc_profile=photo.metadata.icc_profile)
