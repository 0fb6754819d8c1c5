"""Turns a file into an upright, 8-bit, grey or RGB photo."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from .errors import PhotoError

pillow_heif.register_heif_opener(thumbnails=False)

MAX_FILE_BYTES = 10**9
MAX_MEGAPIXELS = 250
# Pillow's own guard would stop at 179 megapixels, below some real scans. It warns above this figure and
# refuses above twice it; `_opened` refuses in between.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)

# Only these decoders see a file, whatever its name. Pillow has others that start outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM")

_Tag = ExifTags.Base
# Tags that stay true of an enlargement. The others describe the source's pixels or its file layout.
_MAIN_TAGS = (
    *(_Tag.ImageDescription, _Tag.Artist, _Tag.Copyright, _Tag.DateTime, _Tag.Make, _Tag.Model),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
)
_CAMERA_TAGS = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized, _Tag.OffsetTimeOriginal, _Tag.UserComment)


@dataclass
class Photo:
    pixels: np.ndarray  # uint8 (H, W, 1 or 3)
    alpha: Image.Image | None = None
    format: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # Keywords for Pillow's `save`.
    notes: list[str] = field(default_factory=list)  # What was reduced or left out.

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        return self.pixels.shape[0]

    def on_white(self) -> np.ndarray:
        if self.alpha is None:
            return self.pixels
        image = to_image(self.pixels)
        return to_pixels(Image.composite(image, Image.new(image.mode, image.size, "white"), self.alpha))


def to_pixels(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.array(image))


def to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


@contextmanager
def _opened(source: bytes | Image.Image) -> Iterator[Image.Image]:
    """The image with only its header read. Whatever goes wrong in the block becomes a `PhotoError`."""
    try:
        image = Image.open(io.BytesIO(source), formats=_FORMATS) if isinstance(source, bytes) else source
        if image.width * image.height > MAX_MEGAPIXELS * 10**6:
            raise Image.DecompressionBombError
        yield image
    except PhotoError:
        raise
    except UnidentifiedImageError as error:
        raise PhotoError("not an image in a supported format" if source else "the file is empty") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(f"over the limit of {MAX_MEGAPIXELS} megapixels") from error
    except Exception as error:  # Decoders raise errors of every type on damaged files.
        raise PhotoError(f"cannot be decoded: {error}") from error


def count_pixels(data: bytes) -> int:
    with _opened(data) as image:
        return image.width * image.height


def read_photo(source: bytes | Image.Image) -> Photo:
    with _opened(source) as image:
        return _decode(image)


def _decode(source: Image.Image) -> Photo:
    if not source.width * source.height:
        raise PhotoError("the image has no pixels")
    notes = []
    if source.format != "MPO" and (frames := getattr(source, "n_frames", 1)) > 1:
        notes.append(f"only the first of {frames} frames or pages was used")
    try:
        exif = _lasting_exif(source)
    except Exception:  # Tags of the wrong type raise errors of every type.
        exif = b""
        notes.append("damaged EXIF tags were left out")
    image = ImageOps.exif_transpose(source)
    metadata = {"exif": exif, "xmp": image.info.get("xmp"), "icc_profile": image.info.get("icc_profile")}

    if image.mode.startswith(("I", "F")):
        notes.append("reduced to 8 bits")
        image = _to_eight_bits(image)
    elif image.mode in ("CMYK", "LAB"):
        notes.append(f"converted from {image.mode} to RGB")
        image = _to_srgb(image, metadata.pop("icc_profile"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    pixels = to_pixels(image if image.mode == mode else image.convert(mode))
    kind = "JPEG" if source.format == "MPO" else source.format
    return Photo(pixels, alpha, kind, {name: value for name, value in metadata.items() if value}, notes)


def _lasting_exif(image: Image.Image) -> bytes:
    found, kept = image.getexif(), Image.Exif()
    kept.update({tag: found[tag] for tag in _MAIN_TAGS if tag in found})
    camera = found.get_ifd(ExifTags.IFD.Exif)
    if dates := {tag: camera[tag] for tag in _CAMERA_TAGS if tag in camera}:
        # libtiff cannot write an Exif directory. TIFF/EP has these tags in the main one.
        kept.update(dates if image.format == "TIFF" else {ExifTags.IFD.Exif: dates})
    return kept.tobytes() if kept else b""


def _to_eight_bits(image: Image.Image) -> Image.Image:
    # Pillow's `convert` would clip these to white.
    values = np.nan_to_num(np.asarray(image, np.float32))
    if image.mode == "F":
        white = 1 if values.max() <= 2 else 255
    else:
        bits = getattr(image, "tag_v2", {}).get(_Tag.BitsPerSample, (16,))[0]
        white = 2 ** min(bits, 16) - 1
    grey = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if (transparent := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(values != transparent))
    return grey


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and image.mode == "CMYK":
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")
