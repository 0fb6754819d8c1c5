"""Sizes pools of workers from the nodes that a cluster has."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from .errors import NoRoomError

Nodes = list[dict[str, Any]]  # As `ray.nodes()` gives them.

# One process cannot keep a GPU busy: it also decodes, finds faces and encodes. Each costs GPU memory,
# of which Ray tells nothing. So only the kinds of GPU that have 24 GB or more get the most.
MOST_PER_GPU, _MOST_PER_SMALL_GPU = 16, 4
_LARGE_GPUS = {f"accelerator_type:{kind}" for kind in "A10 A10G A100 B200 H100 H200 L4 L40S".split()}


@dataclass(frozen=True)
class Pool:
    workers: int
    # What each worker reserves:
    cpus: float
    gpus: float
    memory: int = 0  # Only where memory is the limit: an autoscaler may not know its nodes' memory.

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    @property
    def bundle(self) -> dict[str, float]:
        amounts = {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory}
        return {name: amount for name, amount in amounts.items() if amount}


class Room(NamedTuple):
    """What one node has."""

    node_id: str
    cpus: int
    gpus: int
    memory: int
    has_large_gpus: bool

    def places(self, cpus: float, gpus: float = 0, memory: int = 0) -> int:
        """For workers that each reserve this much. A worker's share cannot span two GPUs."""
        by_cpus = _times(self.cpus, cpus)
        by_gpus = self.gpus * _times(1, gpus) if gpus else by_cpus
        return min(by_cpus, by_gpus, self.memory // memory if memory else by_cpus)


def _times(whole: float, part: float) -> int:
    return int(whole / part + 1e-9)


def _part(whole: float, parts: int) -> float:
    """As Ray takes amounts: whole above one, and otherwise to four decimals."""
    return int(whole // parts) or math.floor(whole / parts * 10**4) / 10**4


def _room(node: dict[str, Any]) -> Room:
    cpus, gpus, memory = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU", "memory"))
    return Room(node["NodeID"], cpus, gpus, memory, not _LARGE_GPUS.isdisjoint(node["Resources"]))


def rooms_of(nodes: Nodes, gpus: bool | None = None) -> list[Room]:
    """The nodes to use. With `gpus` those that have one, and by default too if any has."""
    rooms = [_room(node) for node in nodes if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    with_gpus = [room for room in rooms if room.gpus]
    return with_gpus if gpus or (gpus is None and with_gpus) else rooms


def _places(rooms: list[Room], cpus: float, gpus: float = 0, memory: int = 0) -> int:
    return sum(room.places(cpus, gpus, memory) for room in rooms)


def _cpus_each(rooms: list[Room], workers: int, gpus: float = 0, memory: int = 0) -> int:
    """The most CPUs that each of `workers` can have."""
    largest = max(room.cpus for room in rooms)
    return next((cpus for cpus in range(largest, 0, -1) if _places(rooms, cpus, gpus, memory) >= workers), 1)


def _require_rooms(nodes: Nodes, workers: int | None, gpu_share: float | None = None) -> list[Room]:
    if rooms := rooms_of(nodes, None if gpu_share is None else gpu_share > 0):
        return rooms
    if gpu_share:
        raise NoRoomError("the Ray cluster has no GPU to give", [{"GPU": gpu_share}] * (workers or 1))
    raise NoRoomError("the Ray cluster has no CPUs to give", [{"CPU": 1}])


def _checked(pool: Pool, rooms: list[Room]) -> Pool:
    if (places := _places(rooms, pool.cpus, pool.gpus, pool.memory)) < pool.workers:
        each = " and ".join(f"{amount:g} {name}" for name, amount in pool.bundle.items())
        raise NoRoomError(
            f"the Ray cluster has room for {places} workers of {each}, not {pool.workers}",
            [pool.bundle] * pool.workers,
        )
    return pool


def size_job(
    nodes: Nodes,
    items: int,
    bytes_each: int,
    workers: int | None = None,
    gpu_share: float | None = None,
    most_per_gpu: int = MOST_PER_GPU,
) -> Pool:
    """An actor for each core, as far as its GPU has room: one-thread processes waste the least.

    With too few items or too little memory for that, the spare cores become threads. Asking for a number
    of `workers` overrides the estimate of their memory.
    """
    rooms = _require_rooms(nodes, workers, gpu_share)
    memory = 0 if workers else min(bytes_each, max(room.memory for room in rooms))
    if gpu_share != 0 and rooms[0].gpus:
        cores = min(room.cpus / room.gpus for room in rooms)  # For each GPU.
        # Ray fills one GPU before it starts on the next, so few workers must take large shares.
        needed = math.ceil((workers or items) / sum(room.gpus for room in rooms))
        fit = min(room.memory // memory // room.gpus for room in rooms) if memory else needed
        if not all(room.has_large_gpus for room in rooms):
            most_per_gpu = min(most_per_gpu, _MOST_PER_SMALL_GPU)
        share = gpu_share or _part(1, max(1, min(most_per_gpu, int(cores), needed, fit)))
        cpus = _part(cores, min(_times(1, share), needed))
    else:
        share, cpus = 0, _cpus_each(rooms, workers or min(items, _places(rooms, 1, 0, memory)), 0, memory)
    places = _places(rooms, cpus, share, memory)
    if places == _places(rooms, cpus, share):
        memory = 0
    return _checked(Pool(workers or min(items, places), cpus, share, memory), rooms)


def size_training(nodes: Nodes, batch_size: int, workers: int | None, threads: int | None) -> Pool:
    """By default a worker for each GPU, as far as they share the batch evenly, or else one CPU worker."""
    rooms = _require_rooms(nodes, workers)
    gpus = min(1, rooms[0].gpus)
    most = max(1, _places(rooms, threads or 1, 1))
    workers = workers or max(count for count in range(1, most + 1) if batch_size % count == 0)
    return _checked(Pool(workers, threads or _cpus_each(rooms, workers, gpus), gpus), rooms)
