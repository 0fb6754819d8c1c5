"""Does one shard at a time: reads ahead, runs the networks, and writes behind."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from ..cluster.errors import FileError
from ..cluster.storage import Store
from ..cluster.tally import Tally
from ..index.columns import Pair
from . import layout, manifest
from .capacity import Capacity
from .engine import Engine, Result, Work
from .errors import PhotoError
from .listing import UNSUPPORTED_SUFFIXES, suffix
from .manifest import Row
from .plan import Order
from .reader import MAX_FILE_BYTES, read_photo
from .settings import Settings
from .stopwatch import timed
from .writer import encode_enlargement, encode_sketch, enlarged_format

_MOST_DEATHS = 2  # One can be bad luck, such as a lost node.
_THREADS = 8  # Each for reading and for writing. They mostly wait for the store.


@dataclass(kw_only=True)
class _OrderWork(Work):
    order: Order


@contextmanager
def _failing_alone(row: Row) -> Iterator[None]:
    """One photo's trouble goes into its row. A store's trouble is raised, and ends the run."""
    try:
        yield
    except (PhotoError, FileError) as error:
        row.status, row.reason = "failed", layout.as_text(str(error))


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
        self._source, self._dest, self._tally = source, dest, tally
        self._engine = Engine(settings, pairs=pairs, capacity=capacity)
        self._fingerprints, self._format = settings.fingerprints(), settings.format
        self._readers, self._writers = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_THREADS)
        self._decoder = ThreadPoolExecutor(1)

    def __call__(self, shard: Sequence[Order]) -> list[Row]:
        with self._tally.attempt(f"shard/{shard[0].row.name}") as deaths:
            if deaths:
                for order in shard:
                    self._process_alone(order)
            else:
                self._process(shard)
        rows = [replace(order.row, finished_at=datetime.now(UTC)) for order in shard]
        # Last, so that a row always means whole files.
        manifest.append(self._dest, manifest.to_table(rows))
        return rows

    def _process_alone(self, order: Order) -> None:
        """Ray hands out a dead worker's shard again without end, so a photo that kills must be found."""
        with self._tally.attempt(f"photo/{order.row.name}") as deaths, _failing_alone(order.row):
            if deaths >= _MOST_DEATHS:
                raise PhotoError(f"its worker died {deaths} times: out of memory, or a decoder crashed")
            self._process([order])

    def _process(self, shard: Sequence[Order]) -> None:
        # At most three batches are in memory: one decoding, one in the networks, one being written.
        batches = self._engine.batches(self._decoded(shard))
        upcoming = self._decoder.submit(lambda: next(batches, None))
        writing: list[Future[None]] = []
        while batch := upcoming.result():
            upcoming = self._decoder.submit(lambda: next(batches, None))
            batch = self._through_engine(batch)
            _finish(writing)
            writing = [self._writers.submit(self._write, work) for work in batch]
        _finish(writing)

    def _through_engine(self, batch: list[_OrderWork]) -> list[_OrderWork]:
        """Those that got through. A device's trouble is a RuntimeError, and ends the run."""
        try:
            self._engine(batch)
        except (ArithmeticError, LookupError, ValueError) as error:
            if len(batch) > 1:
                return [work for one in batch for work in self._through_engine([one])]
            with _failing_alone(batch[0].order.row):
                raise PhotoError(f"cannot be processed: {error!r}") from error
            return []
        return batch

    def _read(self, order: Order) -> bytes:
        if (extension := suffix(order.entry.key)) in UNSUPPORTED_SUFFIXES:
            raise PhotoError(f"{extension} files are not supported; export it as TIFF or JPEG")
        if order.entry.size > MAX_FILE_BYTES:
            raise PhotoError(f"the file is over the limit of {MAX_FILE_BYTES // 10**9} GB")
        with timed("read", order.row.seconds):
            return self._source.read(order.entry.key)

    def _decoded(self, shard: Sequence[Order]) -> Iterator[_OrderWork]:
        reads = [self._readers.submit(self._read, order) for order in shard]
        for order, read in zip(shard, reads, strict=True):
            row = order.row
            with _failing_alone(row):
                data = read.result()
                with timed("decode", row.seconds):
                    photo = read_photo(data)
                row.width, row.height, row.notes = photo.width, photo.height, photo.notes
                yield _OrderWork(photo, order.tasks, Result(seconds=row.seconds), order=order)

    def _write(self, work: _OrderWork) -> None:
        with _failing_alone(work.order.row):
            if "sketch" in work.tasks:
                self._write_sketches(work, work.order.row)
            if "upscale" in work.tasks:
                self._write_enlargement(work, work.order.row)
        work.result = Result()  # Frees the pictures now, not when the next batch is done.

    def _write_sketches(self, work: _OrderWork, row: Row) -> None:
        keys = []
        for index, sketch in enumerate(work.result.sketches):
            with timed("encode", row.seconds):
                data = encode_sketch(sketch)
            keys.append(self._put(row, layout.sketch_key(row.name, index), data))
        self._delete_stale(row.sketches, keys)
        row.faces, row.sketches = [asdict(face) for face in work.result.faces], keys
        row.sketch_fingerprint = self._fingerprints["sketch"]

    def _write_enlargement(self, work: _OrderWork, row: Row) -> None:
        key = None
        if work.result.upscaled:
            _, appended = enlarged_format(work.photo, self._format)
            if appended and work.order.name_is_contested:
                raise PhotoError(
                    f"its enlargement, {row.name}{appended}, could overwrite another's; rename it"
                )
            with timed("encode", row.seconds):
                data = encode_enlargement(work.result.upscaled, work.photo, self._format)
            key = self._put(row, layout.upscaled_key(row.name, appended), data)
        self._delete_stale(row.outputs("upscale"), [key])
        row.upscaled, row.reason = key, work.result.not_upscaled
        row.upscale_fingerprint = self._fingerprints["upscale"]

    def _put(self, row: Row, key: str, data: bytes) -> str:
        with timed("write", row.seconds):
            self._dest.write(key, data)
        return key

    def _delete_stale(self, earlier: Sequence[str], written: Sequence[str | None]) -> None:
        for key in earlier:
            if key not in written:
                self._dest.delete(key)


def _finish(futures: Sequence[Future[None]]) -> None:
    for future in futures:
        future.result()
