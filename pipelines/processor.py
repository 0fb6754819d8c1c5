"""Sketches and enlargements in memory, without Ray."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from PIL import Image

from ..cluster.storage import Location, read_file
from .engine import Engine, Result, Work
from .errors import PhotoError, UsageError, as_limner_errors
from .options import Limits, Options
from .reader import Photo, read_photo, to_image
from .settings import Settings
from .writer import encode_enlargement, encode_sketch

Input = Image.Image | np.ndarray | bytes | Location

_COLUMNS = pa.schema({"upscaled": pa.large_binary(), "sketches": pa.list_(pa.binary()), "error": pa.string()})


@dataclass(kw_only=True)
class _RowWork(Work):
    row: dict[str, Any]


@contextmanager
def _recorded(row: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        row["error"] = str(error)


@as_limner_errors()
def _to_photo(given: Input, limits: Limits) -> Photo:
    if isinstance(given, str | os.PathLike):
        given = read_file(given)
    elif isinstance(given, np.ndarray):
        pixels = np.atleast_3d(given)
        if given.dtype != np.uint8 or given.ndim not in (2, 3) or not 1 <= pixels.shape[2] <= 4:
            raise PhotoError(f"an array must be uint8 (H, W) or (H, W, C), not {given.dtype} {given.shape}")
        given = to_image(pixels)
    elif not isinstance(given, bytes | Image.Image):
        raise PhotoError(
            f"a photo must be an image, an array, bytes or a location, not {type(given).__name__}"
        )
    return read_photo(given, limits)


class Processor:
    """Loads the networks once, then processes any number of photos.

    The options are those of `run`. `device` is a torch device; by default CUDA if there is one.
    """

    def __init__(self, *, device: str | None = None, **options: Unpack[Options]) -> None:
        settings = Settings.from_options(**options)
        self._tasks, self._format, self._limits = tuple(settings.weights), settings.format, settings.limits
        self._engine = Engine(settings, device)

    def process(self, photo: Input) -> Result:
        """One photo: a Pillow image, a uint8 array, a file's bytes, a path or an S3 URI."""
        return self.process_many([photo])[0]

    def process_many(self, photos: Iterable[Input]) -> list[Result]:
        """Several photos, in batches. Raises `PhotoError` at the first that cannot be read."""
        results = []
        for batch in self._engine.batches(
            Work(_to_photo(photo, self._limits), self._tasks) for photo in photos
        ):
            self._engine(batch)
            results += [work.result for work in batch]
        return results

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        """For Ray Data's `map_batches`: replaces the "bytes" or "image" column by encoded results.

        The new columns are "upscaled", "sketches" and "error". A bad photo sets "error" and raises nothing.
        """
        column = next((name for name in ("bytes", "image") if name in batch), None)
        if column is None:
            raise UsageError(f"a batch needs a 'bytes' or 'image' column; this one has {', '.join(batch)}")
        rows: list[dict[str, Any]] = [{"sketches": []} for _ in batch[column]]

        def readable() -> Iterator[_RowWork]:
            for row, given in zip(rows, batch[column], strict=True):
                with _recorded(row):
                    yield _RowWork(_to_photo(given, self._limits), self._tasks, row=row)

        for group in self._engine.batches(readable()):
            self._engine(group)
            for work in group:
                with _recorded(work.row):
                    result = work.result
                    work.row["error"] = result.not_upscaled
                    work.row["sketches"] = [encode_sketch(sketch) for sketch in result.sketches]
                    if result.upscaled:
                        work.row["upscaled"] = encode_enlargement(
                            result.upscaled_pages, work.photo, self._format
                        )
        results = pa.Table.from_pylist(rows, _COLUMNS)
        kept = {name: values for name, values in batch.items() if name != column}
        return kept | {name: results[name].combine_chunks() for name in _COLUMNS.names}
