"""Carries a photo's captions, dates and colour profile over to its enlargement."""

import re
import struct
from dataclasses import dataclass, field
from typing import Any

from PIL import ExifTags, Image, ImageFile, IptcImagePlugin, PngImagePlugin, TiffImagePlugin, TiffTags

_Tag = ExifTags.Base
# Tags that stay true of an enlargement. The others describe the source's pixels or its file layout.
_MAIN_TAGS = (
    *(_Tag.ImageDescription, _Tag.Artist, _Tag.Copyright, _Tag.DateTime, _Tag.Make, _Tag.Model),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
)
_CAMERA_TAGS = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized, _Tag.OffsetTimeOriginal, _Tag.UserComment)
# A PNG's names for texts, and where EXIF and IPTC have them. Through EXIF they reach every format.
_TEXTS = {
    "Description": (_Tag.ImageDescription, (2, 120)),
    "Author": (_Tag.Artist, (2, 80)),
    "Copyright": (_Tag.Copyright, (2, 116)),
}
_OTHER_TEXTS = ("Title", "Comment", "Creation Time", "Source")
_IPTC_RESOURCE = 0x0404  # Photoshop's number for it, by which JPEG holds it.
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))\d""")


@dataclass
class Metadata:
    exif: Image.Exif | None = None
    xmp: bytes | None = None
    icc_profile: bytes | None = None
    iptc: bytes | None = None
    texts: dict[str, str] = field(default_factory=dict)

    def for_saving(self, kind: str) -> dict[str, Any]:
        """Keywords for Pillow's `save`, each of whose formats takes these its own way."""
        options: dict[str, Any] = {"icc_profile": self.icc_profile}
        if kind == "TIFF":
            blocks = {_Tag.XMLPacket: self.xmp, _Tag.IPTCNAA: self.iptc}
            options["tiffinfo"] = {**(self.exif or {}), **{tag: data for tag, data in blocks.items() if data}}
        else:
            options |= {"exif": self.exif and self.exif.tobytes(), "xmp": self.xmp}
        if kind == "JPEG":
            options |= {"comment": self.texts.get("Comment"), "extra": _iptc_segment(self.iptc)}
        if kind == "PNG":
            options["pnginfo"] = PngImagePlugin.PngInfo()
            for name, text in self.texts.items():
                options["pnginfo"].add_text(name, text)
            if self.xmp:
                options["pnginfo"].add_itxt("XML:com.adobe.xmp", self.xmp.decode(errors="replace"))
        return {name: value for name, value in options.items() if value}


def _iptc_segment(iptc: bytes | None) -> bytes | None:
    if not iptc or len(iptc) > 65_000:
        return None
    body = (
        b"Photoshop 3.0\08BIM"
        + struct.pack(">HHI", _IPTC_RESOURCE, 0, len(iptc))
        + iptc
        + bytes(len(iptc) % 2)
    )
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body


def lasting_iptc(image: Image.Image) -> bytes | None:
    if isinstance(image, TiffImagePlugin.TiffImageFile) and _Tag.IPTCNAA in image.tag_v2:
        image.tag_v2.tagtype[_Tag.IPTCNAA] = TiffTags.UNDEFINED  # Photoshop declares these bytes as numbers.
        return image.tag_v2[_Tag.IPTCNAA]
    return image.info.get("photoshop", {}).get(_IPTC_RESOURCE)


def _decoded(text: str | bytes | list[bytes]) -> str:
    if isinstance(text, str):
        return text
    data = b"; ".join(text) if isinstance(text, list) else text
    try:
        return data.decode()
    except UnicodeDecodeError:  # Older programs wrote their system's code page, and did not say so.
        return data.decode("cp1252", errors="replace")


def lasting_texts(image: Image.Image) -> dict[str, str]:
    """From a PNG's text, IPTC and a JPEG's comment."""
    iptc = IptcImagePlugin.getiptcinfo(image) if isinstance(image, ImageFile.ImageFile) else None
    texts = {name: image.info.get(name) or (iptc or {}).get(record) for name, (_, record) in _TEXTS.items()}
    texts |= {name: image.info.get(name) for name in _OTHER_TEXTS}
    if image.format in ("JPEG", "MPO"):
        texts["Comment"] = image.info.get("comment")
    return {name: _decoded(text) for name, text in texts.items() if text}


def _as_stored(value: Any) -> Any:
    # Pillow reads text as Latin-1, whatever it is, and would write all but ASCII as question marks.
    return value.encode("latin-1") if isinstance(value, str) else value


def lasting_exif(image: Image.Image, texts: dict[str, str]) -> Image.Exif | None:
    found, kept = image.getexif(), Image.Exif()
    kept.update({tag: texts[name].encode() for name, (tag, _) in _TEXTS.items() if name in texts})
    kept.update({tag: _as_stored(found[tag]) for tag in _MAIN_TAGS if tag in found})
    camera = {tag: found[tag] for tag in _CAMERA_TAGS if tag in found} | found.get_ifd(ExifTags.IFD.Exif)
    if dates := {int(tag): camera[tag] for tag in _CAMERA_TAGS if tag in camera}:
        # libtiff cannot write an Exif directory. TIFF/EP has these tags in the main one.
        kept.update(dates if image.format == "TIFF" else {ExifTags.IFD.Exif: dates})
    return kept or None


def upright_xmp(image: Image.Image) -> bytes | None:
    xmp = image.info.get("xmp")
    return _XMP_ORIENTATION.sub(rb"\g<1>1", xmp) if isinstance(xmp, bytes) else None
