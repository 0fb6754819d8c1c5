"""Turns a file into an upright, 8-bit, grey or RGB photo."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFilter, UnidentifiedImageError

from .errors import PhotoError
from .metadata import Metadata, lasting_exif, upright_xmp

pillow_heif.register_heif_opener(thumbnails=False)

MAX_FILE_BYTES = 10**9
MAX_MEGAPIXELS = 250
# Pillow's own guard would stop at 179 megapixels, below some real scans. It warns above this figure and
# refuses above twice it; `_opened` refuses in between.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)

# Only these decoders see a file, whatever its name. Pillow has others that start outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM")

_Tag, _Turn = ExifTags.Base, Image.Transpose
_UPRIGHTING = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}
_WIDE_PRIMARIES = (9, 11, 12)  # BT.2020 and the two kinds of P3, as HEIF numbers them.


@dataclass
class Photo:
    pixels: np.ndarray  # uint8 (H, W, 1 or 3)
    alpha: Image.Image | None = None
    format: str | None = None
    metadata: Metadata = field(default_factory=Metadata)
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


def read_image(data: bytes) -> Image.Image:
    """Just the picture, with white behind any transparency."""
    return to_image(read_photo(data).on_white())


def _decode(source: Image.Image) -> Photo:
    if not source.width * source.height:
        raise PhotoError("the image has no pixels")
    notes = []
    if source.format != "MPO" and (frames := getattr(source, "n_frames", 1)) > 1:
        notes.append(f"only the first of {frames} frames or pages was used")
    image, metadata = source, Metadata(None, upright_xmp(source), source.info.get("icc_profile"))
    tiff_tags = dict(getattr(source, "tag_v2", {}))
    source.load()
    try:
        # Not `ImageOps.exif_transpose`, which rewrites every tag and fails on any that is mistyped.
        if (turn := _UPRIGHTING.get(source.getexif().get(_Tag.Orientation, 1))) is not None:
            image = source.transpose(turn)
        metadata.exif = lasting_exif(source)
    except Exception:  # Tags of the wrong type raise errors of every type.
        notes.append("damaged EXIF tags were left out")
    if (
        source.info.get("nclx_profile", {}).get("color_primaries") in _WIDE_PRIMARIES
        and not metadata.icc_profile
    ):
        notes.append("its wide colour space has no ICC profile, so the enlargement will show as sRGB")

    if image.mode.startswith(("I", "F")):
        notes.append("reduced to 8 bits")
        image = _to_eight_bits(image, tiff_tags)
    elif image.mode in ("CMYK", "LAB"):
        notes.append(f"converted from {image.mode} to RGB")
        image, metadata.icc_profile = _to_srgb(image, metadata.icc_profile), None
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
        image = _without_hidden_colour(image, alpha)
    pixels = to_pixels(image if image.mode == mode else image.convert(mode))
    return Photo(pixels, alpha, "JPEG" if source.format == "MPO" else source.format, metadata, notes)


def _without_hidden_colour(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """Wholly transparent pixels take their visible neighbours' colour, or their own would fringe the edge."""
    hidden = alpha.point(lambda level: 0 if level else 255)
    if not hidden.getbbox():
        return image
    return Image.composite(
        image.convert("RGBa").filter(ImageFilter.BoxBlur(4)).convert("RGBA"), image, hidden
    )


def _to_eight_bits(image: Image.Image, tiff_tags: dict[int, Any]) -> Image.Image:
    # Pillow's `convert` would clip these to white.
    values = np.nan_to_num(np.asarray(image, np.float32))
    bits = tiff_tags.get(_Tag.BitsPerSample, (16,))[0]
    if image.mode == "F":
        white = 1 if values.max() <= 2 else 255
    elif bits < 32 or np.abs(values).max() < 2**16:  # 32 bits often hold only 16.
        white = 2 ** min(bits, 16) - 1
    elif tiff_tags.get(_Tag.SampleFormat, (1,))[0] == 1:  # Unsigned, which Pillow reads as signed.
        values, white = values % 2**32, 2**32 - 1
    else:
        white = 2**31 - 1
    levels = (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
    grey = Image.fromarray(~levels if tiff_tags.get(_Tag.PhotometricInterpretation) == 0 else levels)
    if (transparent := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(values != transparent))
    return grey


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and image.mode == "CMYK":
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")
