"""Counters that outlive the worker that raised them, so a new worker can see where the last one died."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from ray.experimental import internal_kv


class Tally:
    """Picklable. It lives in the cluster's key-value store, so it needs no process of its own."""

    def __init__(self) -> None:
        self._prefix = f"limner/{uuid.uuid4().hex}/"

    @contextmanager
    def attempt(self, key: str) -> Iterator[int]:
        """Gives the number of earlier attempts at `key` that never ended."""
        key = self._prefix + key
        unfinished = int(internal_kv._internal_kv_get(key) or 0)
        internal_kv._internal_kv_put(key, str(unfinished + 1))
        yield unfinished
        internal_kv._internal_kv_put(key, str(unfinished))

    def clear(self) -> None:
        internal_kv._internal_kv_del(self._prefix, del_by_prefix=True)
