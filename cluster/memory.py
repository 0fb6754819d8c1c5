"""Tunes a worker process's memory allocator and garbage collector."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
# glibc reads these only as a process starts. Its thread cache keeps the slivers beside each aligned block, so
# freed feature maps never join up and the heap grows by half a gigabyte. Huge pages save page faults.
WORKER_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.hugetlb=1"}


def keep_freed_memory() -> None:
    """By default glibc returns each freed feature map to the kernel, and faults in the next one afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_ARENA_MAX, 1)  # Or each thread would keep that much for itself.


@contextmanager
def kept_for_good() -> Iterator[None]:
    """Spares the garbage collector what is made inside. It would slow torch's import by a third."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def return_freed_memory() -> None:
    """Now and then, so that the gaps left by one large photo are not kept for good."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
