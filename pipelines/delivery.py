"""Writes a photo's outputs and enters them in its row."""

from dataclasses import asdict

from ..cluster.errors import FileError
from ..cluster.storage import Store
from . import layout
from .engine import Result
from .orders import Order
from .reader import Photo
from .settings import Settings
from .stopwatch import timed
from .writer import encode_enlargement, encode_sketch, enlarged_format


class Delivery:
    def __init__(self, dest: Store, settings: Settings) -> None:
        self._dest, self._settings, self._fingerprints = dest, settings, settings.fingerprints()

    def __call__(self, order: Order, photo: Photo, result: Result, own: set[str]) -> None:
        """Each file that is written joins `own`."""
        row = order.row
        if "sketch" in order.tasks:
            with timed("encode", row.seconds):
                sketches = map(encode_sketch, result.sketches)
                files = {layout.sketch_key(row.name, index): data for index, data in enumerate(sketches)}
            self._put(order, files, own)
            row.sketches, row.sketch_bytes = list(files), [len(data) for data in files.values()]
            row.faces = [asdict(face) for face in result.faces]
            row.sketch_fingerprint = self._fingerprints["sketch"]
        if "upscale" in order.tasks:
            files = self._enlargement(order, photo, result)
            self._put(order, files, own)
            row.upscaled, row.upscaled_bytes = next(
                ((key, len(data)) for key, data in files.items()), (None, None)
            )
            row.reason, row.upscale_fingerprint = result.not_upscaled, self._fingerprints["upscale"]
            row.limits = self._settings.limits.digest if result.not_upscaled else None

    def _enlargement(self, order: Order, photo: Photo, result: Result) -> dict[str, bytes]:
        if not result.upscaled_pages:
            return {}
        name, (_, appended) = order.row.name, enlarged_format(photo, self._settings.format)
        if appended and order.name_is_contested:
            raise FileError(f"its enlargement, {name}{appended}, could overwrite another's; rename it")
        with timed("encode", order.row.seconds):
            data = encode_enlargement(result.upscaled_pages, photo, self._settings.format)
        return {layout.upscaled_key(name, appended): data}

    def _put(self, order: Order, files: dict[str, bytes], own: set[str]) -> None:
        with timed("write", order.row.seconds):
            # A file with just these bytes is Limner's after all, and only its row was lost.
            for key in order.foreign & files.keys():
                if self._dest.read(key) != files[key]:
                    raise FileError(
                        f"cannot write {self._dest.uri(key)}: a file that is not Limner's is there; move it"
                    )
            for key in files.keys() - order.foreign:
                self._dest.write(key, files[key])
                own.add(key)
