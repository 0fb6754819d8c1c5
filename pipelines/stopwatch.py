"""Times the stages of a photo's way."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

STAGES = ("read", "decode", "find", "sketch", "upscale", "encode", "write")
Seconds = dict[str, float]


@contextmanager
def timed(stage: str, *accounts: Seconds, shares: Sequence[float] = (1,)) -> Iterator[None]:
    """Add the block's wall time to `stage`. A batch's time is split among its photos by `shares`."""
    started = time.perf_counter()
    yield
    each = (time.perf_counter() - started) / (sum(shares) or 1)
    for account, share in zip(accounts, shares, strict=True):
        account[stage] = account.get(stage, 0) + each * share
