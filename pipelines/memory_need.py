"""Estimates a worker's memory before the pool is sized: one worker a core is too many for large photos."""

from collections.abc import Sequence
from contextlib import suppress

from ..cluster.errors import FileError
from ..cluster.storage import Store
from .errors import PhotoError
from .fetch import pixels_by_header
from .listing import UNSUPPORTED_SUFFIXES, suffix
from .options import Limits
from .orders import Order

_IDLE_BYTES, _PCF_BYTES = 7 * 10**8, 5 * 10**8
_BYTES_PER_PIXEL, _BYTES_PER_ENLARGED_PIXEL = 16, 8


def worker_bytes(
    orders: Sequence[Order], source: Store, is_pcf: bool = False, limits: Limits | None = None
) -> int:
    """Judged by the largest file of each type, because a listing gives no dimensions."""
    limits = limits or Limits()
    largest: dict[str, Order] = {}
    for order in orders:
        if order.entry.size <= limits.max_file_mb * 10**6:
            extension = suffix(order.entry.key)
            if order.entry.size >= largest.get(extension, order).entry.size:
                largest[extension] = order
    most = 0
    for extension in largest.keys() - UNSUPPORTED_SUFFIXES:
        order = largest[extension]
        with suppress(FileError, PhotoError):  # Its worker will record that.
            pixels = pixels_by_header(source, order.entry, limits)
            enlarged = (
                min(16 * pixels, int(limits.max_enlarged_megapixels * 10**6))
                if "upscale" in order.tasks
                else 0
            )
            most = max(most, pixels * _BYTES_PER_PIXEL + enlarged * _BYTES_PER_ENLARGED_PIXEL)
    return _IDLE_BYTES + is_pcf * _PCF_BYTES + most
