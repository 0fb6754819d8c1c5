"""Colour profiles for files that name their colour space by number, as HEIF can."""

import struct

import numpy as np
from PIL import ImageCms

# Red, green and blue in XYZ, adapted to D50 as ICC profiles have them, by their number in ITU-T H.273.
_P3 = ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407))
_BT2020 = ((0.67348, 0.27904, -0.00194), (0.16566, 0.67534, 0.02998), (0.12505, 0.04562, 0.79684))
_PRIMARIES = {9: _BT2020, 11: _P3, 12: _P3}


def profile_for(primaries: int | None) -> bytes | None:
    """sRGB's tone curve with wider primaries. Pillow can make only sRGB's own profile, so that is edited."""
    if primaries not in _PRIMARIES:
        return None
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile[24:36] = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # Its date, or no two runs' files would match.
    for tag, colour in zip((b"rXYZ", b"gXYZ", b"bXYZ"), _PRIMARIES[primaries], strict=True):
        (start,) = struct.unpack_from(">I", profile, profile.index(tag, 132) + 4)
        struct.pack_into(">3i", profile, start + 8, *np.multiply(colour, 2**16).round().astype(int))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
