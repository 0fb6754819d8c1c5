"""Where things go in a destination."""

import re

from .options import FORMATS

UPSCALED, SKETCHES, MANIFEST = FOLDERS = ("upscaled", "sketches", "manifest")
WORKINGS = ".limner"
CLAIMS, JOURNAL = f"{WORKINGS}/claims", f"{WORKINGS}/journal"
REPORT = "report.html"
APPENDED = tuple(FORMATS.values())  # To an enlargement's name, if its format is not the source's.
_SKETCH_KEY = re.compile(rf"{SKETCHES}/(.*)\.\d+\.png", re.DOTALL)
MANIFEST_PART = re.compile(rf"(|.*/){MANIFEST}/[0-9a-f]{{32}}\.parquet")

# Bytes that are not UTF-8, which S3 and Parquet cannot hold, and path parts that would leave the folder.
_UNSAFE = re.compile(r"[\udc80-\udcff]|(?<![^/])(?:\.\.?(?=/)|/)")


def safe_name(key: str) -> str:
    """The name of a photo's outputs and row: its key, with percent-escapes for the above."""
    if key.isascii() and "./" not in key and "//" not in key and not key.startswith("/"):
        return key  # As nearly all are, and the pattern is slow.
    return _UNSAFE.sub(lambda found: "".join(f"%{ord(char) & 0xFF:02X}" for char in found[0]), key)


def as_text(text: str) -> str:
    """A path or message that Parquet can hold, whatever bytes the file system gave."""
    return text.encode(errors="backslashreplace").decode()


def upscaled_key(name: str, appended: str) -> str:
    return f"{UPSCALED}/{name}{appended}"


def sketch_key(name: str, index: int) -> str:
    return f"{SKETCHES}/{name}.{index}.png"


def possible_names(key: str) -> list[str]:
    """The photos that could have an output at `key`."""
    if sketch := _SKETCH_KEY.fullmatch(key):
        return [sketch[1]]
    folder, _, name = key.partition("/")
    if folder != UPSCALED:
        return []
    return [name, name.rpartition(".")[0]] if name.endswith(APPENDED) else [name]
