"""Carries a photo's captions, dates and colour profile over to its enlargement."""

import re
from dataclasses import dataclass
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

_Tag = ExifTags.Base
# Tags that stay true of an enlargement. The others describe the source's pixels or its file layout.
_MAIN_TAGS = (
    *(_Tag.ImageDescription, _Tag.Artist, _Tag.Copyright, _Tag.DateTime, _Tag.Make, _Tag.Model),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
)
_CAMERA_TAGS = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized, _Tag.OffsetTimeOriginal, _Tag.UserComment)
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))\d""")


@dataclass
class Metadata:
    exif: Image.Exif | None = None
    xmp: bytes | None = None
    icc_profile: bytes | None = None

    def for_saving(self, kind: str) -> dict[str, Any]:
        """Keywords for Pillow's `save`, each of whose formats takes these its own way."""
        options: dict[str, Any] = {"icc_profile": self.icc_profile}
        if kind == "TIFF":
            options["tiffinfo"] = {**(self.exif or {}), **({_Tag.XMLPacket: self.xmp} if self.xmp else {})}
        else:
            options |= {"exif": self.exif and self.exif.tobytes(), "xmp": self.xmp}
        if kind == "PNG" and self.xmp:
            options["pnginfo"] = PngImagePlugin.PngInfo()
            options["pnginfo"].add_itxt("XML:com.adobe.xmp", self.xmp.decode(errors="replace"))
        return {name: value for name, value in options.items() if value}


def _as_stored(value: Any) -> Any:
    # Pillow reads text as Latin-1, whatever it is, and would write all but ASCII as question marks.
    return value.encode("latin-1") if isinstance(value, str) else value


def lasting_exif(image: Image.Image) -> Image.Exif:
    found, kept = image.getexif(), Image.Exif()
    kept.update({tag: _as_stored(found[tag]) for tag in _MAIN_TAGS if tag in found})
    camera = {tag: found[tag] for tag in _CAMERA_TAGS if tag in found} | found.get_ifd(ExifTags.IFD.Exif)
    if dates := {int(tag): camera[tag] for tag in _CAMERA_TAGS if tag in camera}:
        # libtiff cannot write an Exif directory. TIFF/EP has these tags in the main one.
        kept.update(dates if image.format == "TIFF" else {ExifTags.IFD.Exif: dates})
    return kept


def upright_xmp(image: Image.Image) -> bytes | None:
    xmp = image.info.get("xmp")
    return _XMP_ORIENTATION.sub(rb"\g<1>1", xmp) if isinstance(xmp, bytes) else None
