"""Times planning against a manifest as large as the source, at two sizes.

    python benchmarks/planning.py [PHOTOS]

The listings are made up, so their cost is known and left out. One photo in a hundred has changed.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path

from limner.cluster.folder import FolderStore
from limner.cluster.storage import Entry
from limner.pipelines import Selection, manifest
from limner.pipelines.layout import MANIFEST, SKETCHES, UPSCALED, sketch_key, upscaled_key
from limner.pipelines.listing import list_photos
from limner.pipelines.plan import plan
from limner.pipelines.settings import Settings
from limner.pipelines.stopwatch import STAGES

FACE = {
    "box": [1, 2, 3, 4],
    "left_eye": [1, 2],
    "right_eye": [1, 2],
    "mouth": [1, 2],
    "confidence": 1,
    "page": 0,
}


def photos(count: int) -> Iterator[Entry]:
    for number in range(count):
        yield Entry(f"collection-{number // 1000:04}/IMG_{number:08}.jpg", 250_000, f"{number:032x}")


class MadeUp(FolderStore):
    """A real manifest, beside files that exist only in the listing."""

    def __init__(self, path: Path, count: int) -> None:
        super().__init__(path)
        self._count = count

    def walk(self, folder: str = "") -> Iterator[Entry]:
        if folder == MANIFEST:
            yield from super().walk(folder)
            return
        for number, (key, size, version) in enumerate(photos(self._count)):
            key = {SKETCHES: sketch_key(key, 0), UPSCALED: upscaled_key(key, "")}.get(folder, key)
            yield Entry(key, size, version if number % 100 else "changed")


def record(folder: Path, count: int) -> None:
    dest, fingerprints = FolderStore(folder), Settings.from_options().fingerprints()
    for part in batched(photos(count), 50_000):
        rows = [
            manifest.Row(
                *(key, dest.uri(key), version, 1),
                faces=[FACE],
                sketches=[sketch_key(key, 0)],
                sketch_bytes=[size],
                upscaled=upscaled_key(key, ""),
                upscaled_bytes=size,
                finished_at=datetime.now(UTC),
                seconds=dict.fromkeys(STAGES, 0.1),
                **{f"{task}_fingerprint": value for task, value in fingerprints.items()},
            )
            for key, size, version in part
        ]
        manifest.append(dest, manifest.to_table(rows))
    manifest.Manifest(dest).compact()


def measure(folder: Path, count: int) -> tuple[float, float]:
    store, started = MadeUp(folder, count), time.perf_counter()
    for listed in ("", SKETCHES, UPSCALED):
        assert sum(1 for _ in store.walk(listed)) == count
    listing_ended = time.perf_counter()
    work = plan(list_photos(store), Selection(), Settings.from_options(), manifest.Manifest(store), store)
    seconds = time.perf_counter() - 2 * listing_ended + started
    assert len(work.orders) == count // 100
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print("| Photos | Seconds | Peak GB |\n| --- | --- | --- |")
    for count in (most // 10, most):
        # A process for each step, so that each peak is its own.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            pool.submit(record, Path(folder), count).result()
            seconds, gigabytes = pool.submit(measure, Path(folder), count).result()
        print(f"| {count:,} | {seconds:.1f} | {gigabytes:.2f} |")
