"""Does one shard at a time: reads ahead, runs the networks, and writes behind."""

import faulthandler
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ..cluster.errors import FileError
from ..cluster.memory import return_freed_memory
from ..cluster.storage import Store
from ..cluster.tally import Tally
from ..index.columns import Pair
from . import journal, layout, manifest
from .capacity import Capacity
from .delivery import Delivery
from .engine import Engine, Result, Work
from .errors import PhotoError
from .fetch import fetch_photo
from .manifest import Row
from .orders import Order
from .reader import read_photo
from .settings import Settings
from .stopwatch import timed

_MOST_DEATHS = 2  # One can be bad luck, such as a lost node.
_THREADS = 8  # Each for reading and for writing. They mostly wait for the store.
_LARGE_PIXELS = 4 * 10**6  # Such a photo's enlargement is written before the next is begun.
_UNTIDY_PIXELS = 2**18  # After smaller photos, the next shard would only take the same memory back.


@dataclass(kw_only=True)
class _OrderWork(Work):
    order: Order


@contextmanager
def _failing_alone(row: Row, fingerprint: str) -> Iterator[None]:
    """One photo's trouble goes into its row. A store's trouble is raised, and ends the run."""
    try:
        yield
    except (PhotoError, FileError) as error:
        row.status, row.reason = "failed", layout.as_text(str(error))
        row.failure_fingerprint = fingerprint if isinstance(error, PhotoError) else None


class ShardWorker:
    def __init__(
        self,
        source: Store,
        dest: Store,
        settings: Settings,
        capacity: Capacity,
        pairs: Sequence[Pair],
        tally: Tally,
    ) -> None:
        self._source, self._dest, self._tally, self._limits = source, dest, tally, settings.limits
        self._engine, self._deliver = (
            Engine(settings, pairs=pairs, capacity=capacity),
            Delivery(dest, settings),
        )
        self._unreadable, self._unworkable = settings.failure_fingerprints()
        self._stall_seconds = settings.stall_seconds
        self._readers, self._writers = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_THREADS)
        self._decoder = ThreadPoolExecutor(1)
        self._own: set[str] = set()  # The shard's files, from earlier runs and from this one.
        self._is_untidy = False

    def __call__(self, shard: Sequence[Order]) -> list[Row]:
        self._own = {key for order in shard for key in order.row.files() if key not in order.foreign}
        self._is_untidy = False
        note = self._writers.submit(journal.begin, self._dest, shard)  # While the first photos are read.
        with self._tally.attempt(f"shard/{shard[0].row.name}") as deaths:
            if deaths:
                for order in shard:
                    self._process_alone(order, note)
            else:
                self._process(shard, note)
            note_key = note.result()
            rows = [replace(order.row, finished_at=datetime.now(UTC)) for order in shard]
            # After the new files and before the stale ones go, so that a row always means whole files.
            manifest.append(self._dest, manifest.to_table(rows))
            stale = self._own - {key for row in rows for key in row.files()}
            list(self._writers.map(self._dest.delete, stale))
            if not deaths:  # Otherwise the driver looks for what the dead worker left.
                self._dest.delete(note_key)
        if self._is_untidy:
            return_freed_memory()
        return rows

    def _process_alone(self, order: Order, note: Future[str]) -> None:
        """Ray hands out a dead worker's shard again without end, so a photo that kills must be found."""
        with (
            self._tally.attempt(f"photo/{order.row.name}") as deaths,
            _failing_alone(order.row, self._unworkable),
        ):
            if deaths >= _MOST_DEATHS:
                raise PhotoError(
                    f"its worker died {deaths} times: out of memory, a decoder crashed, "
                    f"or it hung for {self._stall_seconds:g} s"
                )
            self._process([order], note)

    def _watch(self) -> None:
        """Ends this process unless it is called again in time. It works while a decoder holds the GIL."""
        faulthandler.dump_traceback_later(self._stall_seconds, file=sys.__stderr__ or 2, exit=True)

    def _process(self, shard: Sequence[Order], note: Future[str]) -> None:
        # At most three batches are in memory: one decoding, one in the networks, one being written.
        batches = self._engine.batches(self._decoded(shard))
        writing: list[Future[None]] = []
        try:
            self._watch()
            upcoming = self._decoder.submit(lambda: next(batches, None))
            while batch := upcoming.result():
                upcoming = self._decoder.submit(lambda: next(batches, None))
                self._is_untidy |= any(work.pixel_count > _UNTIDY_PIXELS for work in batch)
                batch = self._through_engine(batch)
                note.result()  # No output may be there before it.
                _finish(writing)
                writing = [self._writers.submit(self._write, work) for work in batch]
                if any(work.pixel_count > _LARGE_PIXELS for work in batch):
                    _finish(writing)
                self._watch()
            _finish(writing)
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _through_engine(self, batch: list[_OrderWork]) -> list[_OrderWork]:
        """Those that got through. A device's trouble is a RuntimeError, and ends the run."""
        try:
            self._engine(batch)
        except (ArithmeticError, LookupError, MemoryError, ValueError) as error:
            if len(batch) > 1:
                return [work for one in batch for work in self._through_engine([one])]
            with _failing_alone(batch[0].order.row, self._unworkable):
                raise PhotoError(f"cannot be processed: {error!r}") from error
            return []
        return batch

    def _read(self, order: Order) -> bytes:
        with timed("read", order.row.seconds):
            return fetch_photo(self._source, order.entry, self._limits)

    def _decoded(self, shard: Sequence[Order]) -> Iterator[_OrderWork]:
        reads = deque(self._readers.submit(self._read, order) for order in shard)
        for order in shard:
            row = order.row
            with _failing_alone(row, self._unreadable):
                data = reads.popleft().result()
                with timed("decode", row.seconds):
                    photo = read_photo(data, self._limits)
                row.width, row.height, row.notes = photo.width, photo.height, photo.notes
                yield _OrderWork(photo, order.tasks, Result(seconds=row.seconds), order=order)

    def _write(self, work: _OrderWork) -> None:
        with _failing_alone(work.order.row, self._unworkable):
            self._deliver(work.order, work.photo, work.result, self._own)
        work.result = Result()  # Frees the pictures now, not when the next batch is done.


def _finish(futures: Sequence[Future[None]]) -> None:
    for future in futures:
        future.result()
