"""Training files, read when they are asked for, so that they need not fit in memory."""

from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from ...cluster.errors import FileError
from ...cluster.storage import Store
from ..errors import PhotoError
from ..reader import read_image

Files = list[tuple[Store, str]]  # One example's files.

_KEPT_BYTES = 2**30


def _bytes_held(item: object) -> int:
    if isinstance(item, Image.Image):
        return item.width * item.height * (1 if item.mode == "L" else 4)
    return sum(map(_bytes_held, getattr(item, "__dict__", {}).values()))


class Shelf[T](Sequence[T | None]):
    """An item is `prepare` of its files' images, or None if that or the reading fails."""

    def __init__(
        self,
        examples: Sequence[Files],
        prepare: Callable[..., T],
        on_skip: Callable[[str], None],
        room: int = _KEPT_BYTES,
    ) -> None:
        self._examples, self._prepare, self._on_skip, self._room = examples, prepare, on_skip, room
        self._kept: dict[int, T | None] = {}

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: Any) -> Any:
        if index in self._kept:
            return self._kept[index]
        item = self._read(self._examples[index])
        # Items are picked at random, so the first that came are as good to keep as any.
        if (size := _bytes_held(item)) <= max(self._room, 0):
            self._kept[index] = item
            self._room -= size
        return item

    def _read(self, files: Files) -> T | None:
        images = []
        try:
            for store, key in files:
                images.append(read_image(store.read(key)))
            store, key = files[0]
            return self._prepare(*images)
        except (PhotoError, FileError) as error:
            self._on_skip(f"{store.uri(key)}: {error}")
            return None
