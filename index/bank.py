"""The files of a bank: JSON, PNG and safetensors, each with a checksum. docs/pcf.md lists them."""

import hashlib
import io
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import safetensors.numpy
from PIL import Image

from .columns import Layer, Pair
from .grid import squared

FORMAT_VERSION = 1
CONTENTS_FILE, VGG_FILE = "bank.json", "vgg.safetensors"
_VERSION_KEY = "limner_bank_format"


class BankError(ValueError):
    """A file of the bank cannot be used. The message begins with its name."""


def _keys(name: str) -> tuple[str, str, str]:
    return f"photos/{name}.png", f"sketches/{name}.png", f"columns/{name}.safetensors"


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


class BankWriter:
    """Until `finish`, the bank is marked as unfinished."""

    def __init__(self, write: Callable[[str, bytes], None], vgg: bytes) -> None:
        self._write = write
        self._checksums: dict[str, int] = {}
        self._write_contents([])
        self._put(VGG_FILE, vgg)

    def add(self, name: str, photo: Image.Image, sketch: Image.Image, layers: Sequence[Layer]) -> None:
        arrays = {
            f"relu{depth}_1.{part}": values
            for depth, layer in enumerate(layers, 2)
            for part, values in vars(layer).items()
        }
        for key, data in zip(
            _keys(name), (_png(photo), _png(sketch), safetensors.numpy.save(arrays)), strict=True
        ):
            self._put(key, data)

    def finish(self, names: Sequence[str]) -> None:
        self._write_contents(names)

    def _put(self, key: str, data: bytes) -> None:
        self._write(key, data)
        self._checksums[key] = zlib.crc32(data)

    def _write_contents(self, names: Sequence[str]) -> None:
        contents = {_VERSION_KEY: FORMAT_VERSION, "pairs": names, "crc32": self._checksums}
        self._write(CONTENTS_FILE, json.dumps(contents, indent=1, sort_keys=True).encode())


@dataclass(frozen=True)
class Bank:
    """A bank's table of contents, which reads the rest on demand."""

    read: Callable[[str], bytes]
    names: list[str]  # None at all if its build did not finish.
    checksums: dict[str, int]
    digest: str

    @classmethod
    def open(cls, read: Callable[[str], bytes]) -> "Bank":
        data = read(CONTENTS_FILE)
        try:
            contents = json.loads(data)
            if (version := int(contents[_VERSION_KEY])) <= FORMAT_VERSION:
                names, checksums = list(contents["pairs"]), dict(contents["crc32"])
                return cls(read, names, checksums, hashlib.sha256(data).hexdigest())
        except (ValueError, KeyError, TypeError) as error:
            raise BankError(f"{CONTENTS_FILE} is damaged or is not Limner's") from error
        raise BankError(f"{CONTENTS_FILE} has bank format {version}, which needs a newer Limner")

    def vgg(self) -> bytes:
        return self._checked(VGG_FILE, "is damaged, or is not the VGG that this bank was made with")

    def pair(self, name: str) -> Pair:
        photo, sketch, columns = (self._checked(key, "is damaged or was changed") for key in _keys(name))
        arrays = safetensors.numpy.load(columns)
        layers = [
            Layer(arrays[f"relu{depth}_1.levels"], arrays[f"relu{depth}_1.steps"]) for depth in range(2, 6)
        ]
        return Pair(squared(Image.open(io.BytesIO(photo))), squared(Image.open(io.BytesIO(sketch))), layers)

    def _checked(self, key: str, otherwise: str) -> bytes:
        data = self.read(key)
        if zlib.crc32(data) != self.checksums.get(key):
            raise BankError(f"{key} {otherwise}; build the bank again")
        return data
