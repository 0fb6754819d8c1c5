"""Gives the peak memory of a run's largest worker as the run goes on, and times a rerun with nothing to do.

python benchmarks/worker_memory.py SOURCE DEST [OPTIONS]
"""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

command = [Path(sys.executable).with_name("limner"), "run", *sys.argv[1:]]


def peak_gigabytes(root: psutil.Process) -> float:
    """By the kernel's own high-water mark, so no peak falls between two looks."""
    peaks = [0.0]
    for child in root.children(recursive=True):
        with suppress(psutil.Error, OSError, IndexError):
            if child.cmdline()[0].startswith("ray::"):
                status = Path(f"/proc/{child.pid}/status").read_text()
                peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9)
    return max(peaks)


started = time.perf_counter()
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
    for line in process.stderr or ():
        print(f"{peak_gigabytes(psutil.Process(process.pid)):.2f} GB at {line}", end="", flush=True)
ended = time.perf_counter()
subprocess.run(command, check=True)
print(f"The run took {ended - started:.1f} s, and the rerun {time.perf_counter() - ended:.1f} s")
