"""One holder at a time for a folder in a store. A dead holder's claim expires by itself.

A claim is a file of its own that its holder keeps rewriting. Nothing rests on two machines' clocks
agreeing, nor on conditional writes: only on a listing showing what has been written.
"""

import json
import logging
import os
import random
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

from .errors import FileError, StorageError
from .storage import Store

EXPIRY_SECONDS = 90.0  # Longer than NFS clients keep a file's old attributes.
_RENEWAL_SECONDS = 3.0
_STRAGGLER_SECONDS = 3.0  # Workers outlive their driver by a moment.

_log = logging.getLogger(__name__)


def _process(pid: int | str) -> list[str] | None:
    """What tells this process from any other on any machine, while it lives."""
    try:
        state, *stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return None if state == "Z" else [boot, str(Path("/proc/self/ns/pid").readlink()), stat[18]]
    except OSError:
        return None


def _has_ended_here(claim: dict) -> bool:
    """Whether the holder ran on this machine and is gone. Another user's process may merely be hidden."""
    theirs, own = claim["process"], _process("self")
    is_visible = theirs and own and theirs[:2] == own[:2] and claim["user"] == os.getuid()
    return bool(is_visible) and _process(claim["pid"]) != theirs


class Lease:
    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self._key = f"{folder}/{uuid.uuid4().hex}.json"
        self._ended, self._is_lost = threading.Event(), False
        self._renewer = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        while True:
            self._outwait()
            try:
                self._write()
            except StorageError:
                if not self._claims():
                    raise
                continue  # One who came just before took this half-written claim for a leftover.
            if set(self._claims()) == {self._key}:
                self._store.sweep(self._folder)
                self._renewer.start()
                return self
            # Two came at once. Both step back, for different times.
            self._store.delete(self._key)
            time.sleep(random.uniform(0, 1))

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._renewer.join()
        with suppress(StorageError):  # It will expire.
            self._store.delete(self._key)

    def check(self) -> None:
        if self._is_lost:
            raise StorageError(f"this run stalled for so long that another took over {self._store.root}")

    def _claims(self) -> list[str]:
        return [entry.key for entry in self._store.walk(self._folder) if entry.key.endswith(".json")]

    def _write(self) -> None:
        claim = {"host": socket.gethostname(), "user": os.getuid(), "pid": os.getpid()}
        claim |= {"process": _process("self"), "renewed": time.time()}
        self._store.write(self._key, json.dumps(claim).encode())

    def _read(self, key: str) -> dict | None:
        try:
            return json.loads(self._store.read(key))
        except FileError:
            if key in self._claims():
                raise
            return None
        except ValueError as error:
            raise StorageError(f"{self._store.uri(key)} is damaged; if no run is going, delete it") from error

    def _outwait(self) -> None:
        """Returns when every claim is given up or dead. Raises if one is being renewed."""
        for key in self._claims():
            if (claim := self._read(key)) and _has_ended_here(claim):
                time.sleep(_STRAGGLER_SECONDS)
            elif claim:
                self._watch(key, claim)
            self._store.delete(key)

    def _watch(self, key: str, claim: dict) -> None:
        holder, started, has_warned = f"process {claim['pid']} on {claim['host']}", time.monotonic(), False
        while (waited := time.monotonic() - started) < EXPIRY_SECONDS:
            time.sleep(0.5)
            if (now := self._read(key)) is None:
                return
            if now != claim:
                raise StorageError(f"another run is using {self._store.root}: {holder}; let it finish first")
            if waited > 2 * _RENEWAL_SECONDS and not has_warned:
                _log.warning("waiting up to %.0f s for the claim of %s to expire", EXPIRY_SECONDS, holder)
                has_warned = True

    def _keep(self) -> None:
        while not self._is_lost and not self._ended.wait(_RENEWAL_SECONDS):
            with suppress(StorageError):  # The store may come back, and then it shows who holds it.
                self._is_lost = self._key not in self._claims()
                if not self._is_lost:
                    self._write()
