"""Times whole programs, and prints tables."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).parent
LIMNER = (sys.executable, "-m", "limner.cli")

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # The peak of all its processes together (PSS, sampled every two seconds).
    largest_gigabytes: float  # Of its largest process, by the kernel's own high-water mark.


def _high_water_mark(process: psutil.Process) -> int:
    marks = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * sum(map(int, marks))


def run_seconds(
    command: Command,
    environment: Mapping[str, str] = {},
    watch: Callable[[psutil.Process], None] = lambda _: None,
) -> float:
    """`watch` is called with the process every two seconds."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=log, stderr=log, env={**os.environ, **environment})
        while (status := process.poll()) is None:
            watch(process)
            with suppress(psutil.TimeoutExpired):
                process.wait(2)
        if status:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
    return time.perf_counter() - started


def cost(command: Command) -> Cost:
    """Weighing its memory takes some CPU from a program, which shows in a short run."""
    together, largest = [0], [0]

    def weigh(process: psutil.Process) -> None:
        with suppress(psutil.Error, OSError):
            members = [process, *process.children(recursive=True)]
            together.append(sum(member.memory_full_info().pss for member in members))
            largest.extend(map(_high_water_mark, members))

    return Cost(run_seconds(command, watch=weigh), max(together) / 1e9, max(largest) / 1e9)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (heads, ["---"] * len(heads), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)
