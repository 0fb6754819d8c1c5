"""Sizes pools of workers from the nodes that a cluster has."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .errors import ClusterError

Nodes = list[dict[str, Any]]  # As `ray.nodes()` gives them.

_USABLE_MEMORY = 0.85  # Ray kills workers when a node is nearly full.


@dataclass(frozen=True)
class Pool:
    workers: int
    cpus: int  # For each worker; also its number of threads.
    gpus: int  # For each worker.


class _Room(NamedTuple):
    """What one node has."""

    cpus: int
    gpus: int
    most_workers: int  # That its GPUs and its memory allow.


def _rooms(nodes: Nodes, bytes_each: int = 1) -> list[_Room]:
    """The nodes to use: those with a GPU, if any has one."""
    rooms = []
    for has in (node["Resources"] for node in nodes if node["Alive"]):
        cpus, gpus = int(has.get("CPU", 0)), int(has.get("GPU", 0))
        # No pixels pass through Ray, so the share that it sets aside for objects stays free too.
        memory = _USABLE_MEMORY * (has.get("memory", 0) + has.get("object_store_memory", 0))
        if cpus:
            rooms.append(_Room(cpus, gpus, min(gpus or cpus, max(1, int(memory / bytes_each)))))
    if not rooms:
        raise ClusterError("the Ray cluster has no CPUs to give; start a worker node first")
    return [room for room in rooms if room.gpus] or rooms


def _places(rooms: list[_Room], cpus_each: int) -> int:
    return sum(min(room.cpus // cpus_each, room.most_workers) for room in rooms)


def _cpus_each(rooms: list[_Room], workers: int) -> int:
    """The most CPUs that each of `workers` can have."""
    largest = max(room.cpus for room in rooms)
    return next((cpus for cpus in range(largest, 0, -1) if _places(rooms, cpus) >= workers), 1)


def size_job(nodes: Nodes, items: int, bytes_each: int) -> Pool:
    """An actor for each GPU, or else for each core: one-thread processes waste the least.

    With too few items or too little memory for that, the spare cores become threads.
    """
    rooms = _rooms(nodes, bytes_each)
    workers = min(items, _places(rooms, 1))
    return Pool(workers, _cpus_each(rooms, workers), min(1, rooms[0].gpus))


def size_training(nodes: Nodes, batch_size: int, workers: int | None, threads: int | None) -> Pool:
    """By default a worker for each GPU, as far as they share the batch evenly, or else one CPU worker."""
    rooms = _rooms(nodes)
    gpus = sum(room.gpus for room in rooms)
    workers = workers or max(count for count in range(1, max(gpus, 1) + 1) if batch_size % count == 0)
    threads = threads or _cpus_each(rooms, workers)
    if (places := _places(rooms, threads)) < workers:
        raise ClusterError(f"the Ray cluster has room for {places} workers of {threads} CPUs, not {workers}")
    return Pool(workers, threads, min(1, gpus))
