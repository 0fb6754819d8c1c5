"""Times whole programs, start-up included, beside the baseline. Run it with nothing else running.

python throughput.py SOURCE [SOURCE ...]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

HERE = Path(__file__).parent
LIMNER = Path(sys.executable).with_name("limner")


def measure(command: list[str | Path]) -> tuple[float, int]:
    """Seconds, and the peak memory of all its processes together (PSS, sampled every two seconds)."""
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    root = psutil.Process(process.pid)
    while process.returncode is None:
        with contextlib.suppress(psutil.Error):
            peak = max(
                peak, sum(one.memory_full_info().pss for one in [root, *root.children(recursive=True)])
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, peak


def compare(source: Path, scratch: Path) -> None:
    programs: dict[str, list[str | Path]] = {
        "Baseline, enlarging only": [sys.executable, HERE / "baseline.py", source, scratch / "baseline"],
        "`limner run`, both tasks": [LIMNER, "run", source, scratch / "limner"],
        "`Processor`, both tasks": [sys.executable, HERE / "in_memory.py", source],
    }
    results = {name: measure(command) for name, command in programs.items()}
    baseline_seconds, baseline_bytes = next(iter(results.values()))
    print(f"\n{source}\n\n| Program | Seconds | Speed | Peak GB | Memory |\n| --- | --- | --- | --- | --- |")
    for name, (seconds, peak) in results.items():
        speed, memory = baseline_seconds / seconds, peak / baseline_bytes
        print(f"| {name} | {seconds:.1f} | {speed:.1f}x | {peak / 1e9:.1f} | {memory:.1f}x |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="A folder or one photo.")
    for source in parser.parse_args().sources:
        with tempfile.TemporaryDirectory() as scratch:
            compare(source, Path(scratch))
