"""What storage and Ray can refuse."""

import re

Bundles = list[dict[str, float]]  # What each of some workers reserves.

_RAISED = re.compile(r"(?!ray\.exceptions\.UserCode)[\w.]+(?:Error|Exception): (.+)")


class StorageError(OSError):
    """A location could not be listed, read or written. The message names it and the cause."""


class FileError(StorageError):
    """The trouble is with one file, not with the store: other files may well work."""


class ClusterError(RuntimeError):
    """Ray could not be reached, or cannot give what the work needs."""


class NoRoomError(ClusterError):
    """The nodes that are up cannot hold a pool."""

    def __init__(self, message: str, bundles: Bundles) -> None:
        super().__init__(message)
        self.bundles = bundles  # What to ask an autoscaler for.


def root_cause(error: BaseException) -> str:
    """The line that matters in an error from Ray, which wraps a worker's whole traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    raised = [match[1] for line in lines if (match := _RAISED.match(line))]
    return raised[-1] if raised else lines[0]
