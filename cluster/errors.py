"""What storage and Ray can refuse."""


class StorageError(OSError):
    """A location could not be listed, read or written. The message names it and the cause."""


class ClusterError(RuntimeError):
    """Ray could not be reached, or cannot give what the work needs."""
