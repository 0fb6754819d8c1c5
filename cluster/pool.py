"""Sizes pools of workers from the nodes that a cluster has."""

from dataclasses import dataclass
from typing import Any

from .errors import ClusterError

Nodes = list[dict[str, Any]]  # As `ray.nodes()` gives them.


@dataclass(frozen=True)
class Pool:
    workers: int
    cpus: int  # For each worker; also its number of threads.
    gpus: int  # For each worker.


def _capacities(nodes: Nodes) -> list[tuple[int, int]]:
    """CPUs and GPUs of the nodes to use: those with a GPU, if any has one."""
    alive = [node["Resources"] for node in nodes if node["Alive"]]
    usable = [(int(has["CPU"]), int(has.get("GPU", 0))) for has in alive if has.get("CPU", 0) >= 1]
    if not usable:
        raise ClusterError("the Ray cluster has no CPUs to give; start a worker node first")
    return [node for node in usable if node[1]] or usable


def _places(capacities: list[tuple[int, int]], cpus_each: int) -> int:
    return sum(min(cpus // cpus_each, gpus or cpus) for cpus, gpus in capacities)


def _cpus_each(capacities: list[tuple[int, int]], workers: int) -> int:
    """The most CPUs that each of `workers` can have."""
    largest = max(cpus for cpus, _ in capacities)
    return next((cpus for cpus in range(largest, 0, -1) if _places(capacities, cpus) >= workers), 1)


def size_job(nodes: Nodes, items: int) -> Pool:
    """An actor for each GPU, or else for each core: one-thread processes waste the least.

    With fewer items of work than that, the spare cores become threads.
    """
    capacities = _capacities(nodes)
    workers = min(items, _places(capacities, 1))
    return Pool(workers, _cpus_each(capacities, workers), min(1, capacities[0][1]))


def size_training(nodes: Nodes, batch_size: int, workers: int | None, threads: int | None) -> Pool:
    """By default a worker for each GPU, as far as they share the batch evenly, or else one CPU worker."""
    capacities = _capacities(nodes)
    gpus = sum(gpus for _, gpus in capacities)
    workers = workers or max(count for count in range(1, max(gpus, 1) + 1) if batch_size % count == 0)
    threads = threads or _cpus_each(capacities, workers)
    if (places := _places(capacities, threads)) < workers:
        raise ClusterError(f"the Ray cluster has room for {places} workers of {threads} CPUs, not {workers}")
    return Pool(workers, threads, min(1, gpus))
