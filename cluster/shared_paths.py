"""Refuses a local path that a worker's node does not share with the driver's."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .errors import ClusterError, root_cause
from .pool import Pool, rooms_of
from .storage import Store


@dataclass(frozen=True)
class SharedPaths:
    """For each local folder, some paths inside it. The folder itself may be a bare mount point."""

    landmarks: dict[str, list[str]]

    @classmethod
    def of(cls, *places: tuple[Store, Iterable[str]]) -> "SharedPaths":
        """Each place is a store and a few of its keys. One of them is enough, as files may come and go."""
        local = [(store, keys) for store, keys in places if store.root.startswith("/")]
        return cls({store.root: [store.uri(key) for key in keys] for store, keys in local})

    def check_here(self) -> None:
        for root, paths in self.landmarks.items():
            if not any(map(os.path.lexists, paths)):
                raise ClusterError(
                    f"the node {ray.util.get_node_ip_address()} cannot see {root}; "
                    "on a cluster, use S3 or a folder that every node mounts"
                )

    def check_nodes(self, pool: Pool) -> None:
        """On each other node that `pool` may use."""
        others = {room.node_id for room in rooms_of(ray.nodes(), pool.gpus > 0)}
        others.discard(ray.get_runtime_context().get_node_id())
        if not (others and self.landmarks):
            return
        check = ray.remote(num_cpus=0)(_check)
        # Soft, or a node that is lost meanwhile would fail the check.
        places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in others]
        try:
            ray.get([check.options(scheduling_strategy=place).remote(self) for place in places])
        except ray.exceptions.RayError as error:
            raise ClusterError(root_cause(error)) from error


def _check(paths: SharedPaths) -> None:
    paths.check_here()
