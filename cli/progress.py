"""Shows a run's progress on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

if TYPE_CHECKING:
    from ..pipelines import Progress

_SECONDS_BETWEEN_LINES = 10


class _Pace:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._first: tuple[float, int] | None = None

    def describe(self, progress: "Progress") -> str:
        parts = [f"{progress.finished:,}/{progress.total:,} photos"]
        if progress.failed:
            parts.append(f"{progress.failed:,} failed")
        if not progress.finished:
            return f"{parts[0]}, starting workers"
        now = time.monotonic()
        self._first = self._first or (now, progress.finished)
        # Start-up would drag the rate down, so it is left out once enough has happened since.
        since, before = self._first if progress.finished > 4 * self._first[1] else (self._started, 0)
        rate = (progress.finished - before) / (now - since)
        left = timedelta(seconds=round((progress.total - progress.finished) / rate))
        return ", ".join([*parts, f"{rate:.{1 if rate >= 1 else 2}f} a second", f"{left} left"])


@contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    pace, next_line = _Pace(), 0.0

    def print_line(progress: "Progress") -> None:
        nonlocal next_line
        text = pace.describe(progress)
        if time.monotonic() >= next_line or progress.finished == progress.total:
            print(text, file=sys.stderr, flush=True)
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    if not sys.stderr.isatty():
        yield print_line
        return
    columns = bars.SpinnerColumn(), bars.BarColumn(), bars.TextColumn("{task.description}")
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("listing photos", total=None)
        yield lambda now: bar.update(
            task, total=now.total, completed=now.finished, description=pace.describe(now)
        )
