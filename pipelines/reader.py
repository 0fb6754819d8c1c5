"""Turns a file into an upright, 8-bit, grey or RGB photo."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFilter, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from ..cluster.errors import FileError, StorageError
from .colour import profile_for
from .errors import PhotoError
from .metadata import Metadata, lasting_exif, lasting_iptc, lasting_texts, upright_xmp
from .options import Limits

pillow_heif.register_heif_opener(thumbnails=False)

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
_PREVIEW_OR_MASK = 0b101  # Of a TIFF directory's NewSubfileType.


@dataclass
class Photo:
    pixels: np.ndarray  # uint8 (H, W, 1 or 3)
    alpha: Image.Image | None = None
    format: str | None = None
    metadata: Metadata = field(default_factory=Metadata)
    notes: list[str] = field(default_factory=list)  # What was reduced or left out.
    later_pages: list["Photo"] = field(default_factory=list)  # Of a TIFF.

    @property
    def pages(self) -> list["Photo"]:
        return [self, *self.later_pages]

    @property
    def pixel_count(self) -> int:
        return sum(page.width * page.height for page in self.pages)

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
def _opened(source: BinaryIO | Image.Image, limits: Limits) -> Iterator[tuple[Image.Image, dict[int, int]]]:
    """The image with only its headers read, and each page's pixels. Any trouble becomes a `PhotoError`."""
    most = int(min(limits.max_megapixels, 10**6) * 10**6)
    # Pillow's own guard would stop at 179 megapixels, below some real scans.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, most)
    try:
        if isinstance(source, Image.Image):
            image, pages = source, {source.tell(): source.width * source.height}
        else:
            pages = _pages(image := Image.open(source, formats=_FORMATS))
        if sum(pages.values()) > most:
            raise Image.DecompressionBombError
        yield image, pages
    except (PhotoError, StorageError):
        raise
    except UnidentifiedImageError as error:
        raise PhotoError("not an image in a supported format") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(f"over the limit of {limits.max_megapixels:g} megapixels") from error
    except Exception as error:  # Decoders raise errors of every type on damaged files.
        if isinstance(error, OSError) and error.errno:  # The system's, so the file may be sound.
            raise FileError(f"cannot be read: {error.strerror}") from error
        raise PhotoError(f"cannot be decoded: {str(error) or repr(error)}") from error


def _pages(image: Image.Image) -> dict[int, int]:
    pages = {}
    if isinstance(image, TiffImageFile):
        for number in range(image.n_frames):
            image.seek(number)
            if not image.tag_v2.get(_Tag.NewSubfileType, 0) & _PREVIEW_OR_MASK:
                pages[number] = image.width * image.height
        image.seek(min(pages, default=0))
    return pages or {image.tell(): image.width * image.height}


def count_pixels(file: BinaryIO, limits: Limits) -> int:
    with _opened(file, limits) as (_, pages):
        return sum(pages.values())


def read_photo(source: bytes | Image.Image, limits: Limits | None = None) -> Photo:
    if not source:
        raise PhotoError("the file is empty")
    given = io.BytesIO(source) if isinstance(source, bytes) else source
    with _opened(given, limits or Limits()) as (image, pages):
        photo = _decode(image)
        for number in list(pages)[1:]:
            image.seek(number)
            photo.later_pages.append(page := _decode(image))
            photo.notes += [note for note in page.notes if note not in photo.notes]
        has_previews = image.format == "MPO" or (image.format == "TIFF" and given is not source)
        if not has_previews and (frames := getattr(image, "n_frames", 1)) > 1:
            photo.notes.append(f"only one of {frames} frames was used")
        return photo


def read_image(data: bytes) -> Image.Image:
    """Just the picture, with white behind any transparency."""
    return to_image(read_photo(data).on_white())


def _is_deep(image: Image.Image) -> bool:
    """Pillow opens 16-bit colour as 8-bit, and then only its plan for decoding shows that."""
    is_raw_deep = any(re.search(r";16B|65535", str(tile.args)) for tile in getattr(image, "tile", ()))
    bits = max(getattr(image, "tag_v2", {}).get(_Tag.BitsPerSample, (8,))), image.info.get("bit_depth", 8)
    return image.mode.startswith(("I", "F")) or is_raw_deep or max(bits) > 8


def _decode(source: Image.Image) -> Photo:
    if not source.width * source.height:
        raise PhotoError("the image has no pixels")
    notes = ["reduced to 8 bits"] if _is_deep(source) else []
    profile = source.info.get("icc_profile") or profile_for(
        source.info.get("nclx_profile", {}).get("color_primaries")
    )
    image, metadata = source, Metadata(None, upright_xmp(source), profile)
    source.load()
    try:
        # Not `ImageOps.exif_transpose`, which rewrites every tag and fails on any that is mistyped.
        if (turn := _UPRIGHTING.get(source.getexif().get(_Tag.Orientation, 1))) is not None:
            image = source.transpose(turn)
        metadata.iptc, metadata.texts = lasting_iptc(source), lasting_texts(source)
        metadata.exif = lasting_exif(source, metadata.texts)
    except Exception:  # Tags of the wrong type raise errors of every type.
        notes.append("damaged EXIF or IPTC tags were left out")

    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image, getattr(source, "tag_v2", {}))
    elif image.mode in ("CMYK", "LAB"):
        notes.append(f"converted from {image.mode} to RGB")
        image, metadata.icc_profile = _to_srgb(image, metadata.icc_profile), None
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = None
    if metadata.icc_profile and metadata.icc_profile[16:20] == b"GRAY" and mode == "RGB":
        metadata.icc_profile = None  # Left by another page, or by whatever made the file colour.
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


def _to_eight_bits(image: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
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
