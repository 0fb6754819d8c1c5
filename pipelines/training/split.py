"""Divides examples into those to train on and those held out, reading only the latter."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..errors import LimnerError

_MOST_TRIES = 1000


def pick[T](items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]


class Split[T]:
    def __init__(self, items: Sequence[T | None], needs: str, most_held: int) -> None:
        """Holds out a tenth, evenly spread. An item that is None is unusable; `needs` says what is not."""
        self._items, self._lack = items, f"training needs {needs}, and found too few"
        every = max(10, len(items) // max(most_held, 1))
        with ThreadPoolExecutor(16) as threads:
            groups = [range(start, min(start + every, len(items))) for start in range(0, len(items), every)]
            self._held = dict(filter(None, threads.map(self._first_usable, groups[:most_held])))
        if most_held and not self._held:
            raise LimnerError(self._lack)
        self.held = list(self._held.values())

    def _first_usable(self, group: range) -> tuple[int, T] | None:
        return next(((index, item) for index in group if (item := self._items[index]) is not None), None)

    def pick(self, rng: np.random.Generator) -> T:
        """One to train on."""
        for _ in range(_MOST_TRIES):
            index = int(rng.integers(len(self._items)))
            if index not in self._held and (item := self._items[index]) is not None:
                return item
        raise LimnerError(self._lack)
